"""A session's scores: PB, the dimensions with their defects, and the parts of control."""

from rich.console import Group
from rich.table import Column
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import BAND_STYLES, score
from stallwatch.dashboards.wording.findings import coverage
from stallwatch.monitor.detectors.registry import DIMENSIONS
from stallwatch.monitor.record import Defect, Summary

BAR = 10  # cells at a risk of 1
_UNSEEN = Text("not observable", "dim")


def scorecard(summary: Summary) -> Group:
    numbers = (Column(name, justify="right") for name in ("score", "evidence", "risk"))
    table = screen.table(Column(""), *numbers, Column("band"), Column("rests on"))
    table.add_row(*_defect_row("stuck", summary.stuck))
    for dimension, defects in DIMENSIONS.items():
        table.add_row(Text(dimension, "bold"), score(summary.dimensions.get(dimension), "bold"))
        for name in defects:
            table.add_row(*_defect_row(f"  {name}", summary.defect(name)))
    table.add_row(Text("control", "bold"))
    for name, value in summary.control.items():
        unseen = value is None
        table.add_row(Text(f"  {name}", "dim" if unseen else ""), score(value), "", "", _UNSEEN if unseen else "")
    return Group(_headline(summary), table)


def _headline(summary: Summary) -> Text:
    return Text.assemble(
        ("PB unknown" if summary.pb is None else f"PB {summary.pb:.2f}", "bold"),
        (", a fragile success" if summary.fragile else "", "yellow"),
        (f". {coverage(summary)}", "dim"),
        "" if summary.outcome or summary.forecast is None else f" Risk that the task fails: {summary.forecast:.2f}.",
    )


def _defect_row(name: str, defect: Defect) -> list[Text]:
    if not defect.observable:
        return [Text(name, "dim"), Text(), score(None), score(None), _UNSEEN]
    style = BAND_STYLES[defect.band]
    band = Text(f"{defect.band:8}{'■' * round((defect.risk or 0) * BAR)}", style or "dim")
    basis = f"{', '.join(defect.basis)} ({defect.labels:,})" if defect.is_calibrated else "uncalibrated"
    return [Text(name, style), Text(), score(defect.evidence), score(defect.risk, style), band, Text(basis, "dim")]
