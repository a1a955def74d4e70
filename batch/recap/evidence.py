"""What a log alone shows of how a run went wrong. It is evidence of where to look, and never a cause.

A *lasting failure* is a call that failed, and did not succeed again before the end. Of these, the evidence names one:
a run of tests goes before another check, that before a script of the agent's own, and that before any other call that
has failed more than once. Among equals it is the first.
"""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum

from pydantic import BaseModel

from stallwatch.batch.recap.checks import Check, is_check
from stallwatch.batch.recap.claims import claim_in
from stallwatch.batch.recap.commands import commands_of, main_command
from stallwatch.batch.recap.errors import Error
from stallwatch.batch.runs.paths import is_scratch, relative
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

MOST_EDITS = 5
_KEEP_THE_FILES = ("git add", "git commit", "git push", "git tag", "git fetch")
MOST_FILES = 5  # of one edit
MOST_OPEN = 256  # failures that have not gone away yet
QUOTED = 160
_READING_HELPERS = ("Explore", "Plan")
_OF_THE_COMMAND = ("missing", "path", "command")  # errors that show a wrong way of running it


class Edit(BaseModel):
    """A step that changed files, or started a sub-agent that may have."""

    step: int
    action: str
    files: list[str] = []
    agent: str | None = None
    """The sub-agent, if the step names it."""


class Ran(BaseModel):
    """One run of a command."""

    step: int
    command: str
    said: str = ""
    """If it failed, the error."""


class Evidence(BaseModel):
    """What the log shows. docs/attribution.md explains the fields."""

    checks: int = 0
    last_pass: Ran | None = None
    """Of the check that `failure` is of, if that ever passed. Otherwise of any."""
    passed_before: bool = False
    """The check that `failure` is of had passed earlier."""
    failure: Ran | None = None
    last_failure: Ran | None = None
    failures: int = 0
    edits: list[Edit] = []
    """The last before `failure`. Without one, the last since any check passed."""
    earlier_edits: int = 0
    """How many more there were in that stretch."""
    claim: str | None = None
    """The sentence in which the agent's last words claim a success."""


class _Rank(IntEnum):
    TESTS = 0
    CHECK = 1
    OWN_SCRIPT = 2
    OTHER = 3


@dataclass
class _Lasting:
    rank: _Rank
    name: str
    operands: frozenset[str]
    evidence: Evidence
    causes: set[str]
    is_of_the_command: bool
    is_of_a_linter: bool
    is_passed_by: bool = False
    """A check has passed since that may or may not cover it."""


class EvidenceTracker:
    """Follows the steps of a session."""

    def __init__(self) -> None:
        self._checks = 0
        self._checked_with: deque[str] = deque(maxlen=MOST_OPEN)
        self._open: dict[object, _Lasting] = {}
        self._passes: deque[tuple[str, frozenset[str], Ran, int]] = deque(maxlen=MOST_OPEN)
        """Each check that passed, with its operands and the number of edits before it."""
        self._edits: deque[Edit] = deque(maxlen=MOST_EDITS)
        self._edit_count = 0
        self._last_words = ""

    def on_words(self, text: str) -> None:
        self._last_words = text

    def on_step(self, step: Step, errors: list[Error], check: Check | None, cwd: str | None, wrote: bool) -> None:
        """`check` is the one that the step has run. `wrote` says that it is known to have changed the project."""
        if step.was_refused or step.was_turned_away or step.runs_on_baseline or not step.result.digest:
            return
        # A check that is run again may clean up first, as it did before. That is no edit.
        if step.call_digest not in self._checked_with:
            self._note_edit(step, cwd, wrote)
        if step.operation == "submit" and isinstance(message := step.exchange.call.args.get("message"), str):
            self._last_words = message
        if check:
            self._on_check(step, errors, check)
        elif step.operation != "spawn" and not step.polls:
            self._on_other(step, errors)

    def finish(self) -> Evidence:
        lasting = [one for one in self._open.values() if self._matters(one)]
        first = min(lasting, key=lambda one: (one.is_passed_by, one.rank), default=None)
        evidence = first.evidence if first else self._since(self._passes[-1][3] if self._passes else 0)
        last_pass = evidence.last_pass or (self._passes[-1][2] if self._passes else None)
        claim = claim_in(self._last_words)
        return evidence.model_copy(
            update={"checks": self._checks, "last_pass": last_pass, "claim": claim and excerpt(claim, QUOTED)}
        )

    def _matters(self, lasting: _Lasting) -> bool:
        """A call that is no check, and that the agent has left behind for other work, says little of the outcome."""
        failures, last = lasting.evidence.failures, lasting.evidence.last_failure
        if lasting.rank <= _Rank.CHECK:
            return failures > 1 or not lasting.is_passed_by
        is_left_behind = any(last and edit.step > last.step for edit in self._edits)
        if is_left_behind:
            return failures > 2
        return failures > 1 or lasting.rank == _Rank.OWN_SCRIPT

    def _note_edit(self, step: Step, cwd: str | None, wrote: bool) -> None:
        paths = [path for path in (relative(path, cwd) for path in step.effects) if not is_scratch(path)]
        delegates = step.operation == "spawn" and step.exchange.call.args.get("subagent_type") not in _READING_HELPERS
        rewrites = step.mutates and step.operation in ("edit", "run") and not step.result.failure
        changing = [command for command in commands_of(step.action) if command.mutates]
        if changing and all(command.name in _KEEP_THE_FILES for command in changing):
            rewrites = False
        if paths or wrote or delegates or rewrites:
            files = [excerpt(path, QUOTED) for path in paths[:MOST_FILES]]
            child = step.exchange.result.child if step.exchange.result else None
            self._edits.append(Edit(step=step.number, action=step.summary, files=files, agent=child))
            self._edit_count += 1

    def _on_check(self, step: Step, errors: list[Error], check: Check) -> None:
        self._checks += 1
        self._checked_with.append(step.call_digest)
        commands = [command for command in commands_of(step.action) if is_check(command)]
        name = " ".join(command.program for command in commands) if "test" in step.action.parts else check.command
        operands = frozenset(word for command in commands for word in command.arguments if not word.startswith("-"))
        causes = {error.cause for error in errors}
        passes_tests = check.passed and "test" in step.action.parts
        names = {name, *(command.name for command in commands)}
        for key, lasting in list(self._open.items()):
            # Tests that pass have been built too, and another program may run the same tests.
            is_related = lasting.name in names or (passes_tests and not lasting.is_of_a_linter)
            is_covered = is_related and _covers(operands, lasting.operands if lasting.name == name else frozenset())
            has_found_the_way = lasting.is_of_the_command and causes.isdisjoint(lasting.causes)
            if lasting.rank <= _Rank.CHECK and ((check.passed and is_covered) or has_found_the_way):
                del self._open[key]
            elif check.passed and is_related and lasting.rank <= _Rank.CHECK:
                lasting.is_passed_by = True
        if check.passed:
            self._passes.append((name, operands, Ran(step=step.number, command=step.summary), self._edit_count))
        else:
            rank = _Rank.TESTS if "test" in step.action.parts else _Rank.CHECK
            self._on_failure((name, operands), rank, name, operands, step, errors)

    def _on_other(self, step: Step, errors: list[Error]) -> None:
        command = main_command(step.action) if step.runs_own_file else None
        key = command.name if command else (step.tool, step.targets) if step.operation == "edit" else step.call_key
        if step.result.failure:
            self._on_failure(key, _Rank.OWN_SCRIPT if command else _Rank.OTHER, "", frozenset(), step, errors)
        else:
            self._open.pop(key, None)

    def _on_failure(
        self, key: object, rank: _Rank, name: str, operands: frozenset[str], step: Step, errors: list[Error]
    ) -> None:
        telling = min(errors, key=lambda error: error.kind != "test", default=None)
        said = excerpt(telling.message if telling else step.result.headline, QUOTED)
        ran = Ran(step=step.number, command=step.summary, said=said)
        if key not in self._open:
            if len(self._open) == MOST_OPEN:
                del self._open[max(self._open, key=lambda other: self._open[other].rank)]
            passes = [one for one in self._passes if name and one[0] == name and _covers(one[1], operands)]
            evidence = self._since(passes[-1][3] if passes else 0)
            evidence.failure = ran
            evidence.last_pass = passes[-1][2] if passes else None
            evidence.passed_before = bool(passes)
            is_of_the_command = not passes and bool(errors) and all(error.kind in _OF_THE_COMMAND for error in errors)
            causes = {error.cause for error in errors}
            is_of_a_linter = rank == _Rank.CHECK and not any(error.kind == "compile" for error in errors)
            self._open[key] = _Lasting(rank, name, operands, evidence, causes, is_of_the_command, is_of_a_linter)
        lasting = self._open[key]
        lasting.is_passed_by = False
        lasting.evidence.last_failure = ran
        lasting.evidence.failures += 1

    def _since(self, edits_before: int) -> Evidence:
        count = self._edit_count - edits_before
        edits = list(self._edits)[-count:] if count else []
        return Evidence(edits=edits, earlier_edits=count - len(edits))


def _covers(wide: frozenset[str], narrow: frozenset[str]) -> bool:
    """Whether a check with the first operands runs all that one with the second does.

    >>> _covers(frozenset(["tests/"]), frozenset(["tests/a.py::b"])), _covers(frozenset(["tests/a.py"]), frozenset())
    (True, False)
    """
    starts = tuple(operand.removesuffix("...").removeprefix("./") for operand in wide)
    return not wide or (bool(narrow) and all(operand.removeprefix("./").startswith(starts) for operand in narrow))
