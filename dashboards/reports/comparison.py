"""The report of a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from stallwatch.batch.compare import Comparison
from stallwatch.batch.compare.result import ShareChange
from stallwatch.dashboards.look.plots import meter
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.wording import comparison as wording
from stallwatch.dashboards.wording.tables import Table

_TONES = {"regression": "error", "no_regression": "good", "inconclusive": "warning"}


def comparison_page(title: str, comparison: Comparison, opening: str = "", console: str | None = None) -> str:
    document = wording.document(comparison)
    shares = {"Procedures": comparison.procedures, "Habits": comparison.habits}  # by the title of their table
    tables = [_with_bars(table, shares[table.title]) if table.title in shares else table for table in document.tables]
    conclusions = [opening, *document.conclusions] if opening else document.conclusions
    return render(
        "document.html",
        Page("Comparison", title, console),
        document=replace(document, conclusions=conclusions, tables=tables),
        tone=_TONES[comparison.verdict],
    )


def _with_bars(table: Table, changes: Sequence[ShareChange]) -> Table:
    longest = max(max(change.a, change.b) for change in changes) or 1
    bars = Markup('{}<span class="pair">{}{}</span>')
    rows = [
        (bars.format(name, meter(change.a / longest, "run"), meter(change.b / longest, "edit")), *figures)
        for (name, *figures), change in zip(table.rows, changes, strict=True)
    ]
    return replace(table, rows=rows, note=f"{table.note} The grey bar is A, and the blue one B.")
