"""The report of a comparison."""

from collections.abc import Sequence

from markupsafe import Markup

from stallwatch.batch.compare import Comparison
from stallwatch.batch.compare.result import ShareChange
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.wording import comparison as wording


def comparison_page(title: str, comparison: Comparison, opening: str = "") -> str:
    document = wording.document(comparison)
    shares = {"Procedures": comparison.procedures, "Habits": comparison.habits}  # by the title of their table
    return render(
        "comparison.html",
        title=title,
        conclusions=[opening, *document.conclusions] if opening else document.conclusions,
        sides=document.notes,
        warnings=document.warnings,
        tables=document.tables,
        plots={name: _plot(changes) for name, changes in shares.items() if changes},
    )


def _plot(changes: Sequence[ShareChange]) -> Markup:
    names = [change.name for change in changes]
    return plots.side_by_side(names, [change.a for change in changes], [change.b for change in changes], "mean share")
