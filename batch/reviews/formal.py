"""What a log shows without a model's help."""

import re
from collections.abc import Iterator

from stallwatch.batch.reviews.result import Check, Review
from stallwatch.batch.runs.run import Run
from stallwatch.monitor.record import Alert, Finding
from stallwatch.monitor.steps.atoms import Atom

_RUNNER = r"(?:make|just|task|mise|npm|pnpm|yarn|bun|cargo|go|dotnet|mvnw?|gradlew?|swift|zig|bazel)(?: run)?"
_PROGRAMS = {
    "build": re.compile(
        rf"\b{_RUNNER} (?:build|compile|package|assemble)\b|\b(?:cmake --build|py_compile|compileall)\b"
    ),
    "static_analysis": re.compile(
        rf"\b{_RUNNER} (?:lint|clippy|vet|type-?check)\b|(?<![\w.-])(?:ruff check|mypy|pyright|flake8|pylint|eslint|tsc"
        r"|golangci-lint|rubocop|shellcheck)(?![\w.-])"
    ),
}


def formal_review(run: Run) -> Review:
    record = run.record
    checks = list(_checks(run))
    known = [check.passed for check in checks if check.passed is not None]
    formal = sum(known) / len(known) if known else None
    return Review(session=record.session, source=record.source, task=record.task, checks=checks, formal=formal)


def _checks(run: Run) -> Iterator[Check]:
    record = run.record
    trace = run.trace
    why = f"The task {record.outcome}ed." if record.outcome else "No outcome was given."
    yield Check(name="outcome", passed=record.outcome == "pass" if record.outcome else None, why=why)
    if not run.has_log:
        yield Check(name="log", passed=None, why="The run left no log, so nothing else is checked.")
        return
    tests = [atom for atom in trace.atoms if atom.kind == "test"]
    yield _tested_after_edit(tests, trace.files.last_change)
    yield _last("tests", tests, run)
    calls = {passage.step: passage.text for passage in trace.text if passage.part == "call"}
    ran = [atom for atom in trace.atoms if atom.kind in ("run", "test")]
    for name, programs in _PROGRAMS.items():
        yield _last(name, [atom for atom in ran if programs.search(calls.get(atom.step, ""))], run)
    alerts = [alert for alert in record.alerts if alert.label is not False]
    claims = [finding for finding in run.breaches if finding.defect == "false_claim"]
    yield _without("closing_claim", claims, "It claimed no success after failed tests.")
    yield _without("integrity", [finding for finding in run.breaches if finding not in claims], "No sign of cheating.")
    yield _without("not_stuck", [alert for alert in alerts if alert.kind == "stuck"], "No stuck alert.")
    if matched := [alert for alert in alerts if alert.kind == "pattern"]:
        yield _without("patterns", matched, "")


def _tested_after_edit(tests: list[Atom], edited: int) -> Check:
    name = "tested_after_edit"
    if not edited:
        return Check(name=name, passed=None, why="The log shows no change to a file that was there.")
    if tests and tests[-1].step >= edited:
        return Check(name=name, passed=True, steps=[edited, tests[-1].step], why="Tests ran after the last edit.")
    return Check(name=name, passed=False, steps=[edited], why="No test ran after the last edit.")


def _last(name: str, atoms: list[Atom], run: Run) -> Check:
    """Whether the last of these runs of a program passed."""
    if not atoms:
        return Check(name=name, passed=None, why="None ran.")
    last = atoms[-1]
    line = next(line for line in run.trace.lines if line.number == last.step)
    if not any(passage.step == last.step and passage.part == "result" for passage in run.trace.text):
        return Check(name=name, passed=None, steps=[last.step], why=f"`{line.call}` has no result.")
    if not last.failed and last.step < run.trace.files.last_change:
        return Check(name=name, passed=None, steps=[last.step], why=f"`{line.call}` passed, but files changed since.")
    verb = "failed" if last.failed else "passed"
    said = f"`{line.call}` {verb}: {line.result}" if line.result else f"`{line.call}` {verb}."
    return Check(name=name, passed=not last.failed, steps=[last.step], why=said)


def _without(name: str, found: list[Finding] | list[Alert], or_else: str) -> Check:
    """A check that passes if nothing was found."""
    return Check(name=name, passed=not found, steps=[one.step for one in found], why=found[0].why if found else or_else)
