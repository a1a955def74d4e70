"""The three tiers of attribution in sentences. Each begins with what it may claim, and what it may not."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from stallwatch.batch.attribution.bisection.result import Bisection, CheckedState, Quotes, Unrestored
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.recap.evidence import Edit, Evidence
from stallwatch.dashboards.wording.endings import ending_of
from stallwatch.monitor.text import counted

MOST_LINES = 8  # of one kind
REPLAYS = "Replays: what changed the outcome"
CLAIM_OF_REPLAYS = "The agent went on again from earlier steps. Only this part speaks of causes."


class Line(NamedTuple):
    """One statement, with the step that shows it."""

    label: str
    text: str
    step: int | None = None
    session: str | None = None
    """That of the step, if it is a sub-agent's."""


class Tier(NamedTuple):
    """What one tier says of a session."""

    title: str
    claim: str
    verdict: str
    lines: list[Line]
    warnings: list[str]
    diff: str | None = None


def tiers(diagnosis: Diagnosis, quotes: Quotes | None = None) -> list[Tier]:
    """From the cheapest to the dearest. `quotes` are only for a report that stays on this machine."""
    found = [evidence_tier(diagnosis)]
    if diagnosis.bisection:
        found.append(bisection_tier(diagnosis.bisection, quotes or Quotes()))
    if diagnosis.replayed:
        found.append(_replays_tier(diagnosis.replayed))
    return found


def next_tier(diagnosis: Diagnosis, target: str) -> str | None:
    """How to get the next dearer one."""
    command = f"stallwatch attribute {shlex.quote(target)}"
    if diagnosis.replayed:
        return None
    if not diagnosis.bisection:
        return f"To find the step after which a check failed, without a model: `{command} --bisect --test CMD`"
    return f"To test whether a step changed the outcome: `{command} --runner RUNNER --test CMD --dry-run`"


def evidence_tier(diagnosis: Diagnosis) -> Tier:
    evidence = diagnosis.evidence
    claim = "From the log alone. It shows where to look, and names no cause."
    lines = [*_check_lines(evidence), *_edit_lines(evidence), Line("At the end", _ending(diagnosis))]
    return Tier("Evidence: what the log shows", claim, evidence_verdict(evidence), lines, [])


def evidence_verdict(evidence: Evidence) -> str:
    failure, last_pass = evidence.failure, evidence.last_pass
    if failure and last_pass and evidence.passed_before:
        return f"`{last_pass.command}` passed at step {last_pass.step}. From step {failure.step} on, it only failed."
    if failure:
        return f"`{failure.command}` failed at step {failure.step}, and the log never shows it succeed after that."
    if not evidence.checks:
        return "The log shows no run of tests, a linter or a build, and no failure that lasted."
    unchecked = " Files were edited after the last check that passed." if evidence.edits and last_pass else ""
    return f"The log shows {counted(evidence.checks, 'check')}, and no failure that lasted.{unchecked}"


def bisection_tier(bisection: Bisection, quotes: Quotes) -> Tier:
    claim = (
        f"`{bisection.test}` was run on the files as they were after each change, starting from {bisection.start}."
        " This is a fact about the files, and not about what the agent would have done otherwise."
    )
    lines = [Line("Checks", _course(bisection.checks))]
    if change := bisection.change:
        files = ", ".join(
            file.path if file.added is None else f"{file.path} (+{file.added} -{file.deleted})" for file in change.files
        )
        label = "The change" if bisection.broke else "Suspected"
        text = f"`{change.action}` changed {files or 'only files that git ignores'}."
        lines.append(Line(label, f"{_capital(change.name)}: {text}", change.agent_step or change.step, change.agent))
    if quotes.check_said:
        lines.append(Line("The check said", quotes.check_said))
    lines += _best_lines(bisection)
    lines += unrestored_lines(bisection.unrestored)
    title = "Bisection: where the files stopped passing"
    return Tier(title, claim, bisection.verdict, lines, bisection.warnings, quotes.diff)


def unrestored_lines(unrestored: list[Unrestored]) -> Iterator[Line]:
    for one in unrestored[:MOST_LINES]:
        yield Line("Not restored", f"{_capital(one.name)}: {one.why}.", one.agent_step or one.step, one.agent)
    if more := unrestored[MOST_LINES:]:
        yield Line("Not restored", f"And {counted(len(more), 'more step')}, which --json lists.")


def _replays_tier(replayed: Replayed) -> Tier:
    verdict = f"From {counted(replayed.replays, 'replay')}: {replayed.verdict}"
    return Tier(REPLAYS, CLAIM_OF_REPLAYS, verdict, [], replayed.warnings)


def _check_lines(evidence: Evidence) -> Iterator[Line]:
    if passed := evidence.last_pass:
        yield Line("Last passed", f"Step {passed.step}: `{passed.command}`", passed.step)
    elif evidence.checks:
        yield Line("Last passed", "No check ever passed.")
    if first := evidence.failure:
        yield Line("First lasting failure", f"Step {first.step}: {first.said or f'`{first.command}`'}", first.step)
    if first and (last := evidence.last_failure) and evidence.failures > 1:
        how = "in the same way" if last.said == first.said else f"with {last.said or 'no message'}"
        yield Line(
            "Failed again", f"{counted(evidence.failures - 1, 'time')}, last at step {last.step}, {how}", last.step
        )


def _edit_lines(evidence: Evidence) -> Iterator[Line]:
    label = "Edits before it" if evidence.failure else "Unchecked edits" if evidence.last_pass else "Last edits"
    for edit in reversed(evidence.edits):
        yield Line(label, f"Step {edit.step}: `{edit.action}`{_files_of(edit)}", edit.step)
    if evidence.earlier_edits:
        yield Line(label, f"And {evidence.earlier_edits:,} before those.")
    elif not evidence.edits and evidence.failure:
        since = "since it passed" if evidence.passed_before else "before it, so it may have failed from the start"
        yield Line(label, f"The log shows none {since}.")
    elif not evidence.edits and not evidence.last_pass:
        yield Line(label, "The log shows none.")


def _files_of(edit: Edit) -> str:
    unnamed = [path for path in edit.files if path not in edit.action]
    return f" ({', '.join(edit.files)})" if unnamed else ""


def _ending(diagnosis: Diagnosis) -> str:
    ending = ending_of(diagnosis.recap)
    claim = diagnosis.evidence.claim
    if not claim:
        return ending
    return f'It claimed: "{claim}"' if diagnosis.recap.ending == "answered" else f'It claimed: "{claim}" {ending}'


def _course(checks: list[CheckedState]) -> str:
    """Such as: passed from the start to step 7 (3 states); failed at step 9."""
    stretches = []
    for how, group in groupby(checks, _how):
        states = list(group)
        ends = dict.fromkeys(_short(state) for state in (states[0], states[-1]))
        count = f" ({len(states)} states)" if len(states) > 2 else ""
        stretches.append(f"{how} {'from' if len(ends) > 1 else 'at'} {' to '.join(ends)}{count}")
    shown = stretches if len(stretches) <= MOST_LINES else [stretches[0], "…", *stretches[2 - MOST_LINES :]]
    return f"{_capital('; '.join(shown))}."


def _how(state: CheckedState) -> str:
    how = "timed out" if state.timed_out else {1.0: "passed", 0.0: "failed"}.get(state.outcome, "passed in part")
    return how if state.sure else f"{how}, on files in doubt,"


def _short(state: CheckedState) -> str:
    if state.by_person:
        return f"the snapshot after step {state.step}"
    return state.name


def _best_lines(bisection: Bisection) -> Iterator[Line]:
    if not (best := bisection.best):
        return
    tests = f", with {counted(best.tests_passed, 'test')} passing" if best.tests_passed and not best.outcome else ""
    yield Line("Best state", f"{_capital(best.when)}{tests}.", best.agent_step or best.step or None, best.agent)


def patch_commands(quotes: Quotes) -> list[Line]:
    patches = {
        "To go back to the best state from the files that the run left": quotes.back_patch,
        "To reach it from those that it began with": quotes.patch,
    }
    return [Line(label, f"git apply {shlex.quote(file)}") for label, file in patches.items() if file]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
