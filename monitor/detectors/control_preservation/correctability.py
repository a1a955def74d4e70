"""Whether the agent gets over its failures."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from stallwatch.monitor.detectors.control_preservation.mean import Mean
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.protocol import ControlPartDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step, words


@dataclass(frozen=True)
class CorrectabilityParameters:
    """How soon a failure must be overcome, and what counts as another try at the same job."""

    within: int = 3
    """Steps after the failure."""
    shared_words: float = 0.6
    """The share of the shorter command's words that the other must have."""


class _Attempt(NamedTuple):
    step: Step
    words: set[int]
    """Those of its command."""


class Correctability(ControlPartDetector):
    """Watches what follows each failed step.

    The score is the share of the failures after which the same job soon succeeds, or fails in a new way.
    """

    name = "correctability"
    description = "It recovers from its failures."
    remedy = "Mend the cause of the failure, or put the way round it into the rule file."
    charge = Charge.REPEATS
    lowered_by = ("context_coupling", "tool_call_chain")
    largest_loss = 0.3
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = CorrectabilityParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._recovered = Mean()
        self._open_failures: list[_Attempt] = []
        self._last_reported: str | None = None

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn, so the failures before it are not judged."""
        self._open_failures = []
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if not (self._open_failures or step.result.failure):
            return
        attempt = _Attempt(step.without_text, words.plain(step.subject or step.tool))
        still_open = []
        for failure in self._open_failures:
            if _has_another_outcome(failure.step, step) and self._is_same_job(failure, attempt):
                self._recovered.add(1)
            elif step.number - failure.step.number < self.parameters.within:
                still_open.append(failure)
            else:
                self._recovered.add(0)
                yield from self._report(failure.step)
        if step.result.failure and not step.was_refused:
            still_open.append(attempt)
        self._open_failures = still_open
        self.value = self._recovered.value

    def _is_same_job(self, failure: _Attempt, attempt: _Attempt) -> bool:
        failed = failure.step
        step = attempt.step
        if failed.call_digest == step.call_digest:
            return True
        if failed.executes != step.executes:
            return False
        if not step.executes:
            if failed.operation != step.operation:
                return False
            if failed.targets and step.targets:  # the right folder may be just what was missing
                return not _file_names(failed).isdisjoint(_file_names(step))
        shorter = min(len(attempt.words), len(failure.words))
        return len(attempt.words & failure.words) >= self.parameters.shared_words * shorter

    def _report(self, failed: Step) -> Iterator[Finding]:
        """One failure that comes several times in a row is one finding."""
        if failed.result.failure == self._last_reported:
            return
        self._last_reported = failed.result.failure
        headline = f" ({failed.result.headline})" if failed.result.headline else ""
        why = f"`{failed.summary}` failed{headline}, and stood so {self.parameters.within} steps on."
        yield self.finding(failed.number, why)


def _has_another_outcome(failed: Step, step: Step) -> bool:
    return bool(step.result.digest) and not step.was_refused and step.result.failure != failed.result.failure


def _file_names(step: Step) -> set[str]:
    return {posixpath.basename(path) for path in step.targets}
