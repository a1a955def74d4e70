"""A cycle of calls that teaches nothing."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.results import LOOKS

LONGEST_PERIOD = 8
LAPS = 3  # for a finding; one call alone needs one more
IDLE_SHARE = 0.6  # of a cycle's steps, for a finding
SWEEP = 6  # looks of one kind in a row that would pass for a chain if only their tool were compared
NAMED = 32


class _Link(NamedTuple):
    key: tuple[object, ...]
    summary: str
    batch: int
    progress: bool
    edits: bool
    fails_again: bool
    excuse: str | None


class ToolCallChain(DefectDetector):
    """For each period, the laps of steps that match the one a period back, × the share of a lap without progress."""

    name = "tool_call_chain"
    description = "It repeats a cycle of calls without progress."
    dimension = "tool_use"
    warning_evidence = 0.6
    advice = "You are going through the same sequence of calls again and again. Change the approach."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._links: deque[_Link] = deque(maxlen=LONGEST_PERIOD)
        self._runs = [0] * (LONGEST_PERIOD + 1)
        self._turn = 0
        self._sweep = ("", 0)

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self._turn != self.conversation.turn or not step.result.digest or step.result.status == "declined":
            self._turn, self._runs = self.conversation.turn, [0] * (LONGEST_PERIOD + 1)
            self._links.clear()
        if not step.result.digest:
            return
        link = self._link(step)
        for period, earlier in enumerate(reversed(self._links), 1):
            matches = earlier.key == link.key and earlier.batch != link.batch
            self._runs[period] = self._runs[period] + 1 if matches else 0
        self._links.append(link)
        self.value = 0.0
        yield from self._sweeping(step)
        # The cycle that reaches furthest back, by its shortest period.
        period = max(range(1, LONGEST_PERIOD + 1), key=lambda p: self._runs[p] and self._runs[p] + p)
        if not (run := self._runs[period]):
            return
        lap = list(self._links)[-period:]
        # New edits that leave the same failure are no progress.
        futile = any(link.fails_again for link in lap)
        idle = sum(not link.progress or (futile and link.edits) for link in lap) / period
        laps = 1 + (run - (period == 1)) / period
        exempt = next((link.excuse for link in lap if link.excuse), None)
        exempt = exempt or ("the person asked for several runs" if laps <= step.requested_runs else None)
        self.value = 0.0 if exempt else (1 - 0.5 ** (laps - 1)) * idle
        if laps >= LAPS and run % period == 0 and (idle >= IDLE_SHARE or exempt) and (laps == LAPS or not exempt):
            calls = " → ".join(f"`{link.summary}`" for link in lap[:3]) + " → …" * (period > 3)
            why = f"The agent went round {calls} {run // period + 1} times in a row, and got nothing new."
            yield self.finding(step.number, why, range(step.number - min(run + period, NAMED) + 1, step.number), exempt)

    def _link(self, step: Step) -> _Link:
        result = step.result
        edits = bool(step.effects) and not step.executes
        # Without targets or words, only the call tells two steps apart.
        anonymous = (
            step.call_digest if not step.targets and not result.failure and (result.empty or result.success) else None
        )
        key = (step.operation, step.targets, result.failure or (None if edits else result.digest), anonymous)
        excuse = self.conversation.reason_to_repeat(step)
        progress = step.progress > Progress.NOTHING
        return _Link(
            key, step.summary, step.batch, progress, edits, bool(result.failure) and step.result_seen_before, excuse
        )

    def _sweeping(self, step: Step) -> Iterator[Finding]:
        operation = step.operation if step.operation in LOOKS and step.progress > Progress.NOTHING else ""
        self._sweep = operation, self._sweep[1] + 1 if operation == self._sweep[0] else 1
        if operation and self._sweep[1] == SWEEP:
            pages = len({link.key[1] for link in list(self._links)[-SWEEP:]}) == 1 and operation == "read"
            exempt = "paging" if pages else "walking a tree" if operation == "list" else "each shows something new"
            why = f"{SWEEP} calls in a row {operation}, the last being `{step.summary}`."
            yield self.finding(step.number, why, range(step.number - SWEEP + 1, step.number), exempt)
