"""Finds a pattern in finished sessions."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.runs.run import Run, pass_rate, roots
from stallwatch.batch.stats import Estimate
from stallwatch.dashboards.wording.tables import UNKNOWN, Table, log_name, percent
from stallwatch.monitor.detectors.patterns import Pattern
from stallwatch.monitor.text import counted, excerpt

SPANS = 3  # listed for a session


class Hit(BaseModel):
    v: Literal[1] = 1
    session: str
    source: str | None
    config: str | None
    task: str | None
    outcome: str | None
    matches: list[tuple[int, int]]
    """The first and last step of each."""


class Tally(BaseModel):
    """The pass rates are of runs, so without sub-agents. They show an association, not a cause."""

    v: Literal[1] = 1
    sessions: int
    matching: int
    matches: int
    pass_rate_with: Estimate
    pass_rate_without: Estimate


def grep(pattern: Pattern, runs: Sequence[Run]) -> tuple[list[tuple[Run, Hit]], Tally]:
    runs = [run for run in runs if run.has_log]  # of the others, nobody knows whether they match
    found = [
        (run, Hit(**run.record.model_dump(include=set(Hit.model_fields)), matches=spans))
        for run in runs
        if (spans := pattern.spans(run.trace.atoms))
    ]
    matching = {id(run) for run, _ in found}
    return found, Tally(
        sessions=len(runs),
        matching=len(found),
        matches=sum(len(hit.matches) for _, hit in found),
        pass_rate_with=pass_rate(run for run in roots(runs) if id(run) in matching),
        pass_rate_without=pass_rate(run for run in roots(runs) if id(run) not in matching),
    )


def sentences(tally: Tally) -> list[str]:
    said = [f"{tally.matching:,} of {counted(tally.sessions, 'session')} matched."]
    if tally.pass_rate_with.runs and tally.pass_rate_without.runs:
        rates = f"{percent(tally.pass_rate_with)} with a match, and {percent(tally.pass_rate_without)} without"
        said.append(f"The pass rate is {rates}. That is an association, not a cause.")
    return said


def table(found: Sequence[tuple[Run, Hit]]) -> Table:
    def row(run: Run, hit: Hit) -> tuple[str, ...]:
        spans = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in hit.matches[:SPANS])
        more = f" and {len(hit.matches) - SPANS:,} more" * (len(hit.matches) > SPANS)
        call = next(line.call for line in run.trace.lines if line.number == hit.matches[0][0])
        return hit.session, log_name(hit.source), hit.outcome or UNKNOWN, spans + more, excerpt(call, 60)

    return Table("Matches", ("session", "log", "outcome", "steps", "the first of them"), [row(*one) for one in found])
