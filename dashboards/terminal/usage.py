"""Tokens and cost by day."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Column

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import UNKNOWN, cost
from stallwatch.monitor.record import Tokens, Total


def usage_report(totals: Sequence[Total]) -> Group:
    names = ("requests", *(name.replace("_", " ") for name in Tokens.model_fields), "cost")
    table = screen.table(Column("day"), *(Column(name, justify="right") for name in names))
    for total in totals:
        counts = (UNKNOWN if count is None else f"{count:,}" for _, count in total.tokens)
        style = None if total.day else "bold"
        table.add_row(total.day or "total", f"{total.requests:,}", *counts, cost(total.cost_usd), style=style)
    unpriced = totals[-1].unpriced
    note = f"The cost leaves out {unpriced:,} requests to models of unknown price; add them to the setting `prices`."
    return Group(table, *[note] * bool(unpriced))
