"""The costs of procedures as a table."""

from stallwatch.batch.fingerprints.costs import Costs, ProcedureCost
from stallwatch.batch.formats import dollars, whole
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Table

LISTED = 12  # procedures, the costliest


def document(costs: Costs) -> Document:
    return Document("Costs", tables=[table(costs)])


def table(costs: Costs) -> Table:
    procedures = costs.procedures
    rows = [_row(one.procedure, [one], costs) for one in procedures[:LISTED]]
    if len(procedures) > LISTED:
        rows.append(_row("all others", procedures[LISTED:], costs))
    if costs.unassigned.usd > 0:
        rows.append(_row("unassigned", [costs.unassigned], costs))
    if rows:
        rows.append(_row("total", [*procedures, costs.unassigned], costs))
    note = "A late step pays for all the context before it, so see also the tokens that each adds."
    headings = "the agent", "times", "tokens added each time", "cost", "cost a pass"
    return Table("Procedures", headings, rows, range(1, 5), note)


def _row(name: str, procedures: list[ProcedureCost], costs: Costs) -> tuple[str, ...]:
    times = sum(one.times for one in procedures)
    tokens_each_time = sum(one.added_tokens for one in procedures) / times if times else None
    usd = None if costs.cost_usd is None else sum(one.usd for one in procedures)
    usd_a_pass = sum(one.usd_with_outcome for one in procedures) / costs.passes if costs.passes else None
    return (
        name,
        whole(times or None),
        whole(tokens_each_time),
        dollars(usd, costs.cost_is_lower_bound),
        dollars(usd_a_pass, costs.cost_is_lower_bound),
    )
