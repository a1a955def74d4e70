"""Whether the agent draws on a result: a later call or message names its files, or rare words from it."""

from array import array
from dataclasses import dataclass

from stallwatch.monitor.scorecard import words
from stallwatch.monitor.scorecard.conversation import Conversation
from stallwatch.monitor.scorecard.detector import Observation

COINCIDENCE = 2  # that many words which the agent was using anyway may come again by chance
TARGETS_KEPT = 8


@dataclass(frozen=True, slots=True)
class Trace:
    """What is kept of a result."""

    fresh: "array[int]"
    """Its rare words that the agent had not used before."""
    familiar: "array[int]"
    targets: tuple[str, ...]

    @classmethod
    def of(cls, seen: Observation, conversation: Conversation) -> "Trace":
        fresh = (seen.shown | seen.named) - conversation.vocabulary - seen.said
        return cls(words.packed(fresh), words.packed(seen.shown - fresh), seen.step.targets[:TARGETS_KEPT])

    def is_used_by(self, later: Observation) -> bool:
        told = later.told
        return bool(
            not later.places.isdisjoint(self.targets)
            or words.shared(told, self.fresh)
            or (later.files and words.shared(later.files, self.familiar))
            or (len(told) > COINCIDENCE and len(words.shared(told, self.familiar)) > COINCIDENCE)
        )
