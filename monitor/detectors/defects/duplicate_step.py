"""A call that tells the agent nothing new: the same question about the same files gets the same answer."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Exemption, Progress, Step
from stallwatch.monitor.steps.results import LOOKS
from stallwatch.monitor.text import digest

MAX_QUESTIONS = 256
FAULT_WITHIN = 300  # the last characters of a result, in which a passing fault is looked for
GLANCE_TOKENS = 500  # a larger result is more than a glance
_GLANCES = ("list", "vcs", "plan", "noop")
_LAYOUT = re.compile(r"""[\s'"\\]+""")
_PASSING_FAULT = re.compile(
    r"(?i)time[d ]*out|rate.?limit|too many requests|temporar|try again|unavailable|overloaded|\b(?:429|50[234])\b"
    r"|connection (?:reset|refused|closed|aborted)|ECONN|EAI_AGAIN|could not resolve|\block(?:ed)?\b|\bbusy\b"
)


@dataclass(frozen=True)
class DuplicateStepParameters:
    """How duplicates add up, and when their exemptions run out."""

    window: int = 30
    """Steps in which the count of duplicates fades to about a third."""
    scale: float = 2.2
    """The count that gives evidence of 1 − 1/e."""
    glance: float = 0.4
    """What a repeated glance, such as `git status`, counts for while its exemptions have not run out."""
    exempt_results: int = 3
    """Equal results in a row, after which most exemptions have run out."""
    polling_seconds: float = 1800
    """How long polling is exempt while its answer stays the same."""
    polls: int = 75
    """The same in equal answers, which also serves where the log has no times."""


@dataclass(slots=True)
class _Answer:
    """What is kept of the last step that asked a question. Hundreds are kept, so it is less than the step."""

    step: int
    call_digest: str
    result_digest: str | None
    workspace: int
    edits: int
    programs: int
    compactions: int
    since: float | None
    """The time of the first of the equal results in a row."""
    times: int = 1
    """How many there are."""


class DuplicateStep(DefectDetector):
    """Watches for a call that was made before in this turn, and has the same result again.

    It keeps a count of the duplicates that fades with each step. The evidence rises from 0 towards 1 with that count.
    """

    name = "duplicate_step"
    description = "It repeats a call, with the same files and the same result."
    remedy = "See whether the first answer was cut short or unclear. If it was, mend that command or tool."
    dimension = "tool_use"
    warning_evidence = 0.55
    advice = "You are repeating calls whose answers you have. Use the earlier results."
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = DuplicateStepParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._answers: Recent[str, _Answer] = Recent(MAX_QUESTIONS)
        self._duplicates = 0.0
        self._edits = 0
        """Counts the steps that changed files. The workspace alone does not show a change that was undone."""
        self._programs = 0
        """Counts those that may have changed files out of sight, as a script, a formatter or a sub-agent does."""
        self._last_question = ""
        self._last_failed_wording: str | None = None

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn."""
        self._answers.clear()
        self._duplicates = 0.0
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        self._duplicates *= 1 - 1 / self.parameters.window
        if step.result.status in ("declined", "cancelled") or (step.operation == "wait" and not step.polls):
            return
        if _changes_files(step):
            self._edits += 1
        yield from self._compare_with_earlier(step)
        if step.result.digest or self.value is not None:
            self.value = 1 - math.exp(-self._duplicates / self.parameters.scale)

    def _compare_with_earlier(self, step: Step) -> Iterator[Finding]:
        question = _question(step)
        reworded = self._answer_if_reworded(step, question)
        programs_before = self._programs
        if _may_change_files(step):
            self._programs += 1
        answer = self._answer_of(step)
        same_question = self._answers.swap(question, answer)
        earlier = reworded or same_question
        if earlier is None:
            return
        why = f"`{step.summary}` {'nearly repeats' if reworded else 'repeats'} step {earlier.step}"
        if _has_same_result(step, earlier):
            answer.times = earlier.times + 1
            answer.since = earlier.since
            why += ", with the same result"
        elif not _searches_twice(step, earlier):
            return
        exempt = self._exemption(step, earlier, answer, program_ran=programs_before != earlier.programs)
        if not exempt:
            is_glance = _is_glance(step) and answer.times <= self.parameters.exempt_results
            self._duplicates += self.parameters.glance if is_glance else 1
        yield self.finding(step.number, f"{why}.", [earlier.step], exempt)

    def _answer_of(self, step: Step) -> _Answer:
        return _Answer(
            step=step.number,
            call_digest=step.call_digest,
            result_digest=step.result.digest,
            workspace=step.workspace,
            edits=self._edits,
            programs=self._programs,
            compactions=self.conversation.compactions,
            since=step.time.timestamp() if step.time else None,
        )

    def _answer_if_reworded(self, step: Step, question: str) -> _Answer | None:
        """That of the step before, if this one fails alike and differs from it only in spacing, quoting or case."""
        wording = _failed_wording(step)
        is_reworded = wording and wording == self._last_failed_wording and question != self._last_question
        answer = self._answers.get(self._last_question) if is_reworded else None
        self._last_question = question
        self._last_failed_wording = wording
        return answer

    def _exemption(self, step: Step, earlier: _Answer, answer: _Answer, program_ran: bool) -> str | None:
        reason = self.conversation.reason_to_repeat(step)
        if reason == "polling" and self._has_polled_too_long(step, answer):
            return None
        if reason:
            return reason
        if answer.times <= step.requested_runs:
            return "the person asked for several runs"
        failed = step.result.failure is not None
        has_run_out = answer.times > self.parameters.exempt_results
        has_moved = earlier.workspace != step.workspace or earlier.edits != answer.edits
        files_changed = has_moved and set(step.effects.values()) != {"again"}
        is_passing_check = not failed and step.operation not in LOOKS  # that it still passes is news after any change
        if files_changed and (is_passing_check or not has_run_out):
            return "files changed in between"
        if has_run_out:
            return None
        if earlier.compactions != answer.compactions:
            return "the context was compacted in between"
        if program_ran:
            return "a program in between may have changed files"
        # One rerun straight after a failure tells a flake from a fault.
        confirms = answer.times == 2 and earlier.step == step.number - 1
        if step.operation == "test" and (not failed or confirms or step.exemption is Exemption.FLAKY):
            return "a rerun of tests"
        if failed and _PASSING_FAULT.search(step.output[-FAULT_WITHIN:]):
            return "a retry after a passing fault"
        return None

    def _has_polled_too_long(self, step: Step, answer: _Answer) -> bool:
        waited = step.time.timestamp() - answer.since if step.time and answer.since else 0
        return waited > self.parameters.polling_seconds or answer.times > self.parameters.polls


def _question(step: Step) -> str:
    """The same lines of a file are one question, whichever tool or program shows them."""
    reads = step.action.reads
    is_plain_read = step.operation == "read" and len(reads) == len(step.targets) == 1 and reads[0].first
    return repr(reads) if is_plain_read else step.call_digest


def _changes_files(step: Step) -> bool:
    return any(effect != "again" for effect in step.effects.values())


def _may_change_files(step: Step) -> bool:
    return step.result.worked and (step.mutates or (step.executes and step.operation != "test"))


def _is_glance(step: Step) -> bool:
    """It asks where things stand, which costs next to nothing."""
    return step.operation in _GLANCES and not step.result.failure and step.result_tokens < GLANCE_TOKENS


def _failed_wording(step: Step) -> str | None:
    """A digest of a failed call and its result, without the call's spacing, quoting and case."""
    if not step.result.failure:
        return None
    return digest(step.tool, step.result.digest or "", _LAYOUT.sub("", step.argument_text).lower())


def _has_same_result(step: Step, earlier: _Answer) -> bool:
    if step.result.digest is None:
        return False
    if step.result.digest == earlier.result_digest:
        return True
    # Two tools number the same lines in two ways.
    is_reread = step.operation == "read" and step.progress is Progress.NOTHING and not step.result.failure
    return is_reread and earlier.call_digest != step.call_digest and earlier.workspace == step.workspace


def _searches_twice(step: Step, earlier: _Answer) -> bool:
    """A search tool was asked the same twice running, whatever it says. A shell's search may be watching a log."""
    return step.operation == "search" and not step.action.in_shell and earlier.step == step.number - 1
