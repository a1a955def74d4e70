"""Where the money goes, by procedure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.fingerprints.vocabulary import DESCRIBING_SIZE, Vocabulary, spelled
from stallwatch.batch.fingerprints.words import in_words
from stallwatch.batch.runs.run import Run, roots


class ProcedureCost(BaseModel):
    """What was spent on one procedure, over all the times that it occurred."""

    procedure: str = ""
    times: int = 0
    usd: float = 0
    usd_with_outcome: float = 0
    """The part that was spent in runs with an outcome."""
    added_tokens: float = 0
    """Late steps pay for a longer context. This is what the procedure itself put there."""


class Costs(BaseModel):
    """The cost of some sessions, split among their procedures."""

    v: Literal[1] = 1
    cost_usd: float | None
    cost_is_lower_bound: bool
    """As the sessions' records have it. The procedures and `unassigned` add up to it."""
    passes: int
    """Of runs with a cost."""
    procedures: list[ProcedureCost]
    unassigned: ProcedureCost
    """Spent before the first step, or in a log that has only a total."""


def costs(sessions: Sequence[Run]) -> Costs:
    """Sub-agents count, and a session that is in two files counts once."""
    runs = roots(sessions)
    everyone = [*runs, *_sub_agents(sessions)]
    with_outcome = {run.record.session for run in runs if run.record.outcome}
    vocabulary = Vocabulary.induce([spelled(run.trace.atoms) for run in everyone], DESCRIBING_SIZE)
    by_procedure = defaultdict[int, ProcedureCost](ProcedureCost)
    unassigned = ProcedureCost(procedure="unassigned")
    for run in everyone:
        has_outcome = (run.record.parent or run.record.session) in with_outcome
        usd_by_step, rest = _cost_of_steps(run)
        _charge(unassigned, rest, has_outcome)
        tokens_by_step = {line.number: line.added_tokens for line in run.trace.lines}
        occurrences = [(number, range(first, last + 1)) for number, (first, last) in vocabulary.spans(run.trace.atoms)]
        # A step that does several things belongs to several procedures, which share its cost.
        sharers = Counter(step for _, steps in occurrences for step in steps)
        for number, steps in occurrences:
            cost = by_procedure[number]
            cost.times += 1
            cost.added_tokens += sum(tokens_by_step.get(step, 0) / sharers[step] for step in steps)
            _charge(cost, sum(usd_by_step.get(step, 0) / sharers[step] for step in steps), has_outcome)
    for number, cost in by_procedure.items():
        cost.procedure = in_words(vocabulary.procedures[number])
    known = [run.record.cost_usd for run in everyone if run.record.cost_usd is not None]
    return Costs(
        cost_usd=sum(known) if known else None,
        cost_is_lower_bound=any(run.record.cost_is_lower_bound for run in everyone),
        passes=sum(run.record.outcome == "pass" and run.record.cost_usd is not None for run in runs),
        procedures=sorted(by_procedure.values(), key=lambda cost: (-cost.usd, -cost.times)),
        unassigned=unassigned,
    )


def _sub_agents(sessions: Sequence[Run]) -> list[Run]:
    """Each of them once, from its longest log."""
    shortest_first = sorted((run for run in sessions if run.record.parent), key=lambda run: run.record.steps)
    return list({run.record.session: run for run in shortest_first}.values())


def _charge(cost: ProcedureCost, usd: float, has_outcome: bool) -> None:
    cost.usd += usd
    if has_outcome:
        cost.usd_with_outcome += usd


def _cost_of_steps(run: Run) -> tuple[dict[int, float], float]:
    """The cost by step, and what no step accounts for. A request's cost is split among the calls that it made."""
    batches = [list(lines) for _, lines in groupby(run.trace.lines, lambda line: line.batch)]
    spent_before = [batch[0].usd_before or 0 for batch in batches]
    total = run.record.cost_usd or 0
    if not any(spent_before):
        return {}, total
    by_step = {}
    for batch, (before, after) in zip(batches, pairwise([*spent_before, total]), strict=True):
        for line in batch:
            by_step[line.number] = (after - before) / len(batch)
    return by_step, spent_before[0]
