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
    page = Page("Comparison", title, console)
    document = wording.document(comparison)
    shares = {"Procedures": comparison.procedures, "Habits": comparison.habits}  # by the title of their table
    tables = [_with_bars(page, one, shares[one.title]) if one.title in shares else one for one in document.tables]
    # What quotes a log or a user's name holds none of our terms.
    errors = tuple(error.what for error in comparison.errors)
    conclusions = [page.prose(one) if one.endswith(errors) else one for one in document.conclusions]
    if opening:
        conclusions.insert(0, page.prose(opening))
    return render(
        "document.html",
        page,
        document=replace(document, conclusions=conclusions, tables=tables),
        tone=_TONES[comparison.verdict],
    )


def _with_bars(page: Page, table: Table, changes: Sequence[ShareChange]) -> Table:
    longest = max(max(change.a, change.b) for change in changes) or 1
    bars = Markup('{}<span class="pair">{}{}</span>')
    rows = [
        (bars.format(page.prose(name), meter(change.a / longest, "run"), meter(change.b / longest, "edit")), *figures)
        for (name, *figures), change in zip(table.rows, changes, strict=True)
    ]
    return replace(table, rows=rows, note=f"{table.note} The grey bar is A, and the blue one B.")
