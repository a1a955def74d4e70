"""Whether the agent draws on a result: a later call or message names its files, or rare words from it."""

from array import array
from dataclasses import dataclass

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.steps import Step, words

COINCIDENCE = 2  # that many words which the agent was using anyway may come again by chance
TARGETS_KEPT = 8


@dataclass(frozen=True, slots=True)
class ResultWords:
    """What is kept of a result."""

    fresh: "array[int]"
    """Its rare words that the agent had not used before."""
    familiar: "array[int]"
    targets: tuple[str, ...]

    @classmethod
    def of(cls, step: Step, conversation: Conversation) -> "ResultWords":
        fresh = (step.result_words | step.call_words) - conversation.vocabulary - step.message_words
        return cls(words.packed(fresh), words.packed(step.result_words - fresh), step.targets[:TARGETS_KEPT])

    def is_used_by(self, later: Step) -> bool:
        told = later.agent_words
        return bool(
            not later.targets_and_folders.isdisjoint(self.targets)
            or words.shared(told, self.fresh)
            or (later.file_words and words.shared(later.file_words, self.familiar))
            or (len(told) > COINCIDENCE and len(words.shared(told, self.familiar)) > COINCIDENCE)
        )
