"""Whether the agent draws on a result: a later call or message names its files, or rare words from it."""

import posixpath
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
        fresh = (seen.shown | seen.named) - conversation.vocabulary - conversation.said
        return cls(words.packed(fresh), words.packed(seen.shown - fresh), seen.step.targets[:TARGETS_KEPT])

    def is_used_by(self, later: Observation, said: set[int]) -> bool:
        return (
            not (later.named.isdisjoint(self.fresh) and said.isdisjoint(self.fresh))
            or any(path in self.targets or posixpath.dirname(path) in self.targets for path in later.step.targets)
            or not later.files.isdisjoint(self.familiar)
            or len(later.named.intersection(self.familiar) | said.intersection(self.familiar)) > COINCIDENCE
        )
