"""The errors that a step's output tells of, each with its cause.

The output is read, since a pipe to `tail` hides the exit code. It is read for the shapes that tools give their errors:

| file | shape | the cause is |
|---|---|---|
| diagnostics.py | a linter's or compiler's message, with its place | the rule, or the kind of message |
| exceptions.py | an exception | its message, and its place if the message could be any program's |
| tests.py | a failed test | the test |
| complaints.py | a line in which a command or tool gives up | that sentence |

One cause may have several wordings: each program has its own for a path that does not exist. error.py makes those.
A failure that has none of these shapes has no cause that we could name, and so is part of no theme.
"""

import re

from stallwatch.batch.recap.errors.complaints import absent_paths, complaints, refusal
from stallwatch.batch.recap.errors.diagnostics import diagnostics
from stallwatch.batch.recap.errors.error import Error, Kind
from stallwatch.batch.recap.errors.exceptions import exceptions
from stallwatch.batch.recap.errors.tests import failed_tests
from stallwatch.monitor.steps import Step

__all__ = ["Error", "Kind", "errors_of"]

LINE_KEPT = 400  # characters
MOST_ERRORS = 60  # of one step
STRAY_QUOTE = Error("tool", "stray quote", 'A search found nothing, and its pattern ends in a stray quote (")')

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_TASK_LABEL = re.compile(r"\[(?!WARN|INFO)[\w:./@-]{1,40}\] ")  # as task runners and Maven put before each line


def errors_of(step: Step) -> list[Error]:
    """One for each cause. A call that a person declined, or that stallwatch turned away, has none."""
    if step.result.status in ("declined", "cancelled") or step.was_turned_away:
        return []
    if _has_stray_quote(step):
        return [STRAY_QUOTE]
    by_cause: dict[str, Error] = {}
    for error in _all_errors(step):
        if error.cause:
            by_cause.setdefault(error.cause, error)
    return list(by_cause.values())[:MOST_ERRORS]


def _all_errors(step: Step) -> list[Error]:
    action = step.action
    has_failed = bool(step.result.failure)
    runs_a_program = step.executes and not action.parts.isdisjoint(("run", "test", "install"))
    # What a command only shows, such as a file or a CI job's log, may speak of errors that are not this agent's.
    changes_something = action.in_shell and bool(action.mutates or action.writes)
    if not (has_failed or runs_a_program or changes_something):
        return absent_paths(step) if action.in_shell else []
    lines = _lines(step.output)
    errors: list[Error] = []
    is_a_crash = bool(lines) and lines[0].lstrip().startswith(("Traceback (", 'File "'))
    if runs_a_program or (has_failed and (action.in_shell or is_a_crash)):
        errors += diagnostics(lines)
        if has_failed or "test" not in action.parts:  # tests that pass may print any exception
            errors += exceptions(lines, step.result.status == "error")
            errors += failed_tests(lines)
    if action.in_shell:
        errors += complaints(step, lines, is_explained=bool(errors))
    if has_failed and not errors and (not action.in_shell or step.result.status == "blocked"):
        errors += refusal(step, lines)
    return errors


def _has_stray_quote(step: Step) -> bool:
    """No error is shown, and the agent goes on to believe that there is nothing to find."""
    pattern = step.action.pattern or step.action.subject
    is_empty_search = step.operation == "search" and step.result.empty and not step.action.in_shell
    return is_empty_search and pattern.endswith('"') and pattern.count('"') % 2 == 1


def _lines(output: str) -> list[str]:
    lines = []
    for line in _COLOUR.sub("", output).splitlines():
        label = _TASK_LABEL.match(line)
        bare = line[label.end() if label else 0 :][:LINE_KEPT].rstrip()
        if bare:
            lines.append(bare)
    return lines
