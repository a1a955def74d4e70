"""Tokens and cost by day."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Column

from stallwatch.batch.scanning.usage import TaggedTotal
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import cost_of, text, token_counts
from stallwatch.monitor.record import Tokens, Total
from stallwatch.monitor.text import counted


def usage_report(totals: Sequence[Total]) -> Group:
    names = ("requests", *(name.replace("_", " ") for name in Tokens.model_fields), "cost")
    table = screen.table(
        *(Column(text(tag)) for tag in _tags_of(totals[0])),
        Column("day"),
        *(Column(name, justify="right") for name in names),
    )
    for total in totals:
        counts = token_counts(total).values()
        style = None if total.day else "bold"
        values = (text(value or "(none)") for value in _tags_of(total).values())
        table.add_row(*values, total.day or "total", f"{total.requests:,}", *counts, cost_of(total), style=style)
    notes = []
    if any(total.output_is_lower_bound for total in totals):
        notes.append("≥ is a lower bound: the logs state fewer output tokens than the model's text must have taken.")
    if unpriced := sum(total.unpriced for total in totals if total.day is None):
        left_out = f"{counted(unpriced, 'request')} to models of unknown price"
        notes.append(f"The cost leaves out {left_out}; add them to the setting `prices`.")
    return Group(table, *notes)


def _tags_of(total: Total) -> dict[str, str | None]:
    return total.tags if isinstance(total, TaggedTotal) else {}
