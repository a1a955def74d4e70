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
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step, words

MAX_OPEN_FAILURES = 16


@dataclass(frozen=True)
class CorrectabilityParameters:
    """How soon a failure must be overcome, and what counts as another try at the same job."""

    tries: int = 4
    """Further tries that may meet the same failure. The steps that look into it or edit files do not count."""
    forgotten_after: int = 20
    """Steps without a try. The failure was then an answer, or the agent has found another way."""
    shared_words: float = 0.6
    """The share of the shorter command's words that the other must have."""


class _Attempt(NamedTuple):
    step: Step
    words: set[int]
    """Those of its command."""


@dataclass(slots=True)
class _OpenFailure:
    last_try: _Attempt
    steps: list[int]
    """Those that have met it, until it is reported."""


class Correctability(ControlPartDetector):
    """Watches what follows each failed step.

    The score is the share of the failures after which the same job succeeds, or fails in a new way, within a few tries.
    A failure that is never tried again is not judged.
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
        self._open: Recent[str, _OpenFailure] = Recent(MAX_OPEN_FAILURES)
        """By the kind of failure."""

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn, so the failures before it are not judged."""
        self._open.clear()
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if not (self._open or step.result.failure):
            return
        attempt = _Attempt(step.without_text, words.plain(step.subject or step.tool))
        self._close_failures(attempt)
        if step.result.failure and not (step.was_refused or self.conversation.reason_to_repeat(step)):
            yield from self._on_failure(attempt, _kind_of(step) or "")
        self.value = self._recovered.value

    def _close_failures(self, attempt: _Attempt) -> None:
        for kind, failure in list(self._open.items()):
            failed = failure.last_try.step
            if _has_another_outcome(failed, attempt.step) and self._is_same_job(failure.last_try, attempt):
                del self._open[kind]
                if len(failure.steps) <= self.parameters.tries:
                    self._recovered.add(1)
            elif attempt.step.number - failed.number > self.parameters.forgotten_after:
                del self._open[kind]

    def _on_failure(self, attempt: _Attempt, kind: str) -> Iterator[Finding]:
        step = attempt.step
        failure = self._open.get(kind) or _OpenFailure(attempt, [])
        self._open.swap(kind, failure)
        is_same_reply = failure.steps and failure.last_try.step.batch == step.batch
        failure.last_try = attempt
        if is_same_reply or len(failure.steps) > max(self.parameters.tries, step.requested_runs):
            return
        failure.steps.append(step.number)
        if len(failure.steps) > max(self.parameters.tries, step.requested_runs):
            self._recovered.add(0)
            headline = f" ({step.result.headline})" if step.result.headline else ""
            why = f"`{step.summary}` failed{headline}, as {len(failure.steps) - 1} tries before it had."
            yield self.finding(step.number, why, failure.steps)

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


def _kind_of(step: Step) -> str | None:
    """Equal for failures whose main line differs only in names. None if the step did not fail."""
    return step.result.failure_kind or step.result.failure


def _has_another_outcome(failed: Step, step: Step) -> bool:
    return bool(step.result.digest) and not step.was_refused and _kind_of(step) != _kind_of(failed)


def _file_names(step: Step) -> set[str]:
    return {posixpath.basename(path) for path in step.targets}
