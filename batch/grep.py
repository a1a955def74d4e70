"""Finds a pattern in finished sessions."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.runs.run import Run, pass_rate, roots
from stallwatch.batch.stats import Estimate
from stallwatch.monitor.detectors.patterns import Pattern


class Hit(BaseModel):
    """A session in which the pattern matches."""

    v: Literal[1] = 1
    session: str
    source: str | None
    config: str | None
    task: str | None
    outcome: str | None
    matches: list[tuple[int, int]]
    """The first and last step of each."""


class Tally(BaseModel):
    """The counts over all sessions. The pass rates are of runs, so they leave out sub-agents."""

    v: Literal[1] = 1
    sessions: int
    matching: int
    matches: int
    pass_rate_with: Estimate
    pass_rate_without: Estimate


def grep(pattern: Pattern, runs: Sequence[Run]) -> tuple[list[tuple[Run, Hit]], Tally]:
    runs = [run for run in runs if run.has_log]  # of the others, nobody knows whether they match
    found = []
    for run in runs:
        if matches := pattern.spans(run.trace.atoms):
            about = run.record.model_dump(include=set(Hit.model_fields))
            found.append((run, Hit(**about, matches=matches)))
    matching = {id(run) for run, _ in found}
    return found, Tally(
        sessions=len(runs),
        matching=len(found),
        matches=sum(len(hit.matches) for _, hit in found),
        pass_rate_with=pass_rate(run for run in roots(runs) if id(run) in matching),
        pass_rate_without=pass_rate(run for run in roots(runs) if id(run) not in matching),
    )
