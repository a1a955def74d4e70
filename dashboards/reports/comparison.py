"""The report of a comparison."""

from stallwatch.batch.compare import Comparison
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.wording import comparison as wording


def comparison_page(title: str, comparison: Comparison, opening: str = "") -> str:
    shares = {"Procedures": comparison.procedures, "Habits": comparison.habits}
    return render(
        "comparison.html",
        title=title,
        verdicts=list(filter(None, (opening, *wording.conclusions(comparison)))),
        sides=wording.sides(comparison),
        warnings=wording.warnings(comparison),
        tables=list(wording.tables(comparison)),
        plots={
            name: plots.side_by_side([c.name for c in some], [c.a for c in some], [c.b for c in some], "mean share")
            for name, some in shares.items()
            if some
        },
    )
