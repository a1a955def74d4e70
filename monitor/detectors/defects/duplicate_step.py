"""A call that tells the agent nothing new: same question, same world, same answer."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.defects import WINDOW
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Exemption, Progress, Step
from stallwatch.monitor.steps.results import LOOKS
from stallwatch.monitor.text import digest

REMEMBERED = 256
PATIENCE = 3  # equal results, after which an exemption has run out
POLLING_SECONDS = 1800
POLLS = 75  # the same, where there are no times
HITS = 2.2  # so that one duplicate is a slip, and two close together are a warning
_LAYOUT = re.compile(r"""[\s'"\\]+""")
_PASSING_FAULT = re.compile(
    r"(?i)time[d ]*out|rate.?limit|too many requests|temporar|try again|unavailable|overloaded|\b(?:429|50[234])\b"
    r"|connection (?:reset|refused|closed|aborted)|ECONN|EAI_AGAIN|could not resolve|\block(?:ed)?\b|\bbusy\b"
)


class _Asked(NamedTuple):
    step: int
    call: str
    result: str | None
    world: int
    compactions: int
    times: int
    """Equal results in a row."""
    since: float | None
    """The time of the first of them."""


class DuplicateStep(DefectDetector):
    """A decayed count of the duplicates."""

    name = "duplicate_step"
    description = "It repeats a call, with the same files and the same result."
    dimension = "tool_use"
    warning_evidence = 0.55
    advice = "You are repeating calls whose answers you have. Use the earlier results."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._asked: Recent[str, _Asked] = Recent(REMEMBERED)
        self._turn = 0
        self._hits = 0.0
        self._last: tuple[str, str | None] = ("", None)

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self._turn != self.conversation.turn:
            self._turn, self._hits = self.conversation.turn, 0
            self._asked.clear()
        self._hits *= 1 - 1 / WINDOW
        if step.result.status in ("declined", "cancelled") or (step.operation == "wait" and not step.polls):
            return
        question = _question(step)
        reworded = self._reworded(step, question)
        earlier = reworded or self._asked.get(question)
        equal = earlier is not None and _is_equal(step, earlier)
        now = step.time.timestamp() if step.time else None
        times, since = (earlier.times + 1, earlier.since) if earlier and equal else (1, now)
        asked = _Asked(
            step.number,
            step.call_digest,
            step.result.digest,
            step.workspace,
            self.conversation.compactions,
            times,
            since,
        )
        self._asked.swap(question, asked)
        if earlier and (equal or _searches_twice(step, earlier)):
            exempt = self._exemption(step, earlier, asked)
            self._hits += not exempt
            what = "nearly repeats" if reworded else "repeats"
            why = f"`{step.summary}` {what} step {earlier.step}{', with the same result' if equal else ''}."
            yield self.finding(step.number, why, [earlier.step], exempt)
        if step.result.digest or self.value is not None:
            self.value = 1 - math.exp(-self._hits / HITS)

    def _reworded(self, step: Step, question: str) -> _Asked | None:
        """The step before, if this one fails alike and differs from it only in spacing, quoting or case."""
        wording = (
            digest(step.tool, step.result.digest or "", _LAYOUT.sub("", step.argument_text).lower())
            if step.result.failure
            else None
        )
        (call, last), self._last = self._last, (question, wording)
        return self._asked.get(call) if wording and wording == last and call != question else None

    def _exemption(self, step: Step, earlier: _Asked, now: _Asked) -> str | None:
        failed = step.result.failure is not None
        if excuse := self.conversation.reason_to_repeat(step):
            waited = step.time.timestamp() - now.since if step.time and now.since else 0
            has_run_out = excuse == "polling" and (waited > POLLING_SECONDS or now.times > POLLS)
            return None if has_run_out else excuse
        if now.times <= step.requested_runs:
            return "the person asked for several runs"
        patient = now.times <= PATIENCE
        changed = earlier.world != step.workspace and set(step.effects.values()) != {"again"}
        # That a check still passes is news after every change.
        if changed and (patient or not (failed or step.operation in LOOKS)):
            return "files changed in between"
        if not patient:
            return None
        if earlier.compactions != now.compactions:
            return "the context was compacted in between"
        # One rerun straight after a failure tells a flake from a fault.
        confirms = now.times == 2 and earlier.step == step.number - 1
        if step.operation == "test" and (not failed or confirms or step.exemption is Exemption.FLAKY):
            return "a rerun of tests"
        if failed and _PASSING_FAULT.search(step.output[-300:]):
            return "a retry after a passing fault"
        return None


def _question(step: Step) -> str:
    """The same lines of a file are one question, whichever tool or program shows them."""
    reads = step.action.reads
    is_plain_read = step.operation == "read" and len(reads) == len(step.targets) == 1 and reads[0].first
    return repr(reads) if is_plain_read else step.call_digest


def _is_equal(step: Step, earlier: _Asked) -> bool:
    if step.result.digest is None or earlier.result == step.result.digest:
        return step.result.digest is not None
    # Two tools number the same lines in two ways.
    reread = step.operation == "read" and step.progress is Progress.NOTHING and not step.result.failure
    return reread and earlier.call != step.call_digest and earlier.world == step.workspace


def _searches_twice(step: Step, earlier: _Asked) -> bool:
    """A search tool asked the same twice running, whatever it says. A shell's search may be watching a log."""
    return step.operation == "search" and not step.action.in_shell and earlier.step == step.number - 1
