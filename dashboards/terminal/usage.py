"""Tokens and cost by day."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Column

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import cost_of, token_counts
from stallwatch.monitor.record import Tokens, Total
from stallwatch.monitor.text import counted


def usage_report(totals: Sequence[Total]) -> Group:
    names = ("requests", *(name.replace("_", " ") for name in Tokens.model_fields), "cost")
    table = screen.table(Column("day"), *(Column(name, justify="right") for name in names))
    for total in totals:
        counts = token_counts(total).values()
        style = None if total.day else "bold"
        table.add_row(total.day or "total", f"{total.requests:,}", *counts, cost_of(total), style=style)
    notes = []
    if any(total.output_is_lower_bound for total in totals):
        notes.append("≥ is a lower bound: the logs state fewer output tokens than the model's text must have taken.")
    if unpriced := totals[-1].unpriced:
        left_out = f"{counted(unpriced, 'request')} to models of unknown price"
        notes.append(f"The cost leaves out {left_out}; add them to the setting `prices`.")
    return Group(table, *notes)
