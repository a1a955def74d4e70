"""Finds a pattern in finished sessions."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.estimates import Estimate, share
from stallwatch.batch.runs import Run, roots
from stallwatch.monitor.patterns import Pattern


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
    found = [
        (run, Hit(**run.record.model_dump(include=set(Hit.model_fields)), matches=spans))
        for run in runs
        if (spans := pattern.spans(run.trace.atoms))
    ]
    matching = {id(run) for run, _ in found}

    def pass_rate(matched: bool) -> Estimate:
        judged = (run for run in roots(runs) if run.record.outcome and (id(run) in matching) == matched)
        return share((run.task, run.record.outcome == "pass") for run in judged)

    return found, Tally(
        sessions=len(runs),
        matching=len(found),
        matches=sum(len(hit.matches) for _, hit in found),
        pass_rate_with=pass_rate(True),
        pass_rate_without=pass_rate(False),
    )
