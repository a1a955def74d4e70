"""Where the money goes, by procedure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.fingerprints.vocabulary import DESCRIBING_SIZE, Vocabulary, spelled
from stallwatch.batch.fingerprints.words import in_words
from stallwatch.batch.runs.run import Run, roots
from stallwatch.dashboards.wording.tables import UNKNOWN, Table, dollars, whole

LISTED = 12


class ProcedureCost(BaseModel):
    procedure: str = ""
    times: int = 0
    usd: float = 0
    usd_with_outcome: float = 0
    """The part that was spent in runs with an outcome."""
    added_tokens: float = 0
    """Late steps pay for a longer context. This is what the procedure itself put there."""


class Costs(BaseModel):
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
    helpers = sorted((run for run in sessions if run.record.parent), key=lambda run: run.record.steps)
    everyone = [*runs, *{run.record.session: run for run in helpers}.values()]
    judged = {run.record.session for run in runs if run.record.outcome}
    vocabulary = Vocabulary.induce([spelled(run.trace.atoms) for run in everyone], DESCRIBING_SIZE)
    found, unassigned = defaultdict[int, ProcedureCost](ProcedureCost), ProcedureCost(procedure="unassigned")
    for run in everyone:
        spans, (usd, rest) = list(vocabulary.spans(run.trace.atoms)), _cost_of_steps(run)
        has_outcome = (run.record.parent or run.record.session) in judged
        unassigned.usd += rest
        unassigned.usd_with_outcome += rest * has_outcome
        added = {line.number: line.added_tokens for line in run.trace.lines}
        sharers = Counter(step for _, (first, last) in spans for step in range(first, last + 1))
        for procedure, (first, last) in spans:
            bill = found[procedure]
            spent = sum(usd.get(step, 0) / sharers[step] for step in range(first, last + 1))
            bill.times += 1
            bill.usd += spent
            bill.usd_with_outcome += spent * has_outcome
            bill.added_tokens += sum(added.get(step, 0) / sharers[step] for step in range(first, last + 1))
    for number, bill in found.items():
        bill.procedure = in_words(vocabulary.procedures[number])
    known = [run.record.cost_usd for run in everyone if run.record.cost_usd is not None]
    return Costs(
        cost_usd=sum(known) if known else None,
        cost_is_lower_bound=any(run.record.cost_is_lower_bound for run in everyone),
        passes=sum(run.record.outcome == "pass" and run.record.cost_usd is not None for run in runs),
        procedures=sorted(found.values(), key=lambda bill: (-bill.usd, -bill.times)),
        unassigned=unassigned,
    )


def table(costs: Costs) -> Table:
    is_low = costs.cost_is_lower_bound

    def row(name: str, bills: list[ProcedureCost]) -> tuple[str, ...]:
        times = sum(bill.times for bill in bills)
        return (
            name,
            whole(times or None),
            whole(sum(bill.added_tokens for bill in bills) / times) if times else UNKNOWN,
            dollars(None if costs.cost_usd is None else sum(bill.usd for bill in bills), is_low),
            dollars(sum(bill.usd_with_outcome for bill in bills) / costs.passes if costs.passes else None, is_low),
        )

    bills = costs.procedures
    rows = [row(bill.procedure, [bill]) for bill in bills[:LISTED]]
    rows += [row("all others", bills[LISTED:])] * (len(bills) > LISTED)
    rows += [row("unassigned", [costs.unassigned])] * (costs.unassigned.usd > 0)
    rows += [row("total", [*bills, costs.unassigned])] * bool(rows)
    note = "A late step pays for all the context before it, so see also the tokens that each adds."
    headings = "the agent", "times", "tokens added each time", "cost", "cost a pass"
    return Table("Procedures", headings, rows, range(1, 5), note)


def _cost_of_steps(run: Run) -> tuple[dict[int, float], float]:
    """A request's cost is split among the calls that it made. Then what no step accounts for."""
    batches = [list(lines) for _, lines in groupby(run.trace.lines, lambda line: line.batch)]
    marks, total = [batch[0].usd_before or 0 for batch in batches], run.record.cost_usd or 0
    if not any(marks):
        return {}, total
    shares = {
        line.number: (after - before) / len(batch)
        for batch, (before, after) in zip(batches, pairwise([*marks, total]), strict=True)
        for line in batch
    }
    return shares, marks[0]
