"""Whether the agent gets over its failures."""

from collections.abc import Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.control_preservation.mean import Mean
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import ControlPartDetector
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step, words

WITHIN = 3  # steps
ALIKE = 0.6  # of the shorter command's words


class _Failure(NamedTuple):
    step: Step
    wording: set[int]


class Correctability(ControlPartDetector):
    """The share of failures after which, within 3 steps, the same job succeeds or fails in a new way."""

    name = "correctability"
    description = "It recovers from its failures."
    lowered_by = ("context_coupling", "tool_call_chain")
    largest_loss = 0.3

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._recovered = Mean()
        self._open: list[_Failure] = []
        self._turn = 0
        self._reported: str | None = None

    def on_step(self, step: Step) -> Iterator[Finding]:
        waiting = self._open if self._turn == self.conversation.turn else []
        self._open, self._turn = [], self.conversation.turn
        wording = words.plain(step.subject or step.tool) if waiting or step.result.failure else set()
        for failure in waiting:
            failed = failure.step
            moved = step.result.digest and not step.was_refused and step.result.failure != failed.result.failure
            if moved and _is_same_job(failure, step, wording):
                self.value = self._recovered.add(True)
            elif step.number - failed.number < WITHIN:
                self._open.append(failure)
            else:
                self.value = self._recovered.add(False)
                if failed.result.failure != self._reported:
                    self._reported = failed.result.failure
                    gist = f" ({failed.result.headline})" if failed.result.headline else ""
                    yield self.finding(
                        failed.number, f"`{failed.summary}` failed{gist}, and stood so {WITHIN} steps on."
                    )
        if step.result.failure and not step.was_refused:
            self._open.append(_Failure(step.without_text, wording))


def _is_same_job(failure: _Failure, step: Step, wording: set[int]) -> bool:
    failed = failure.step
    if failed.call_digest == step.call_digest:
        return True
    if failed.executes != step.executes or (failed.operation != step.operation and not step.executes):
        return False
    if failed.targets and step.targets and not step.executes:  # the right folder may be just what was missing
        return not _names(failed).isdisjoint(_names(step))
    return len(wording & failure.wording) >= ALIKE * min(len(wording), len(failure.wording))


def _names(step: Step) -> set[str]:
    return {path.rpartition("/")[2] for path in step.targets}
