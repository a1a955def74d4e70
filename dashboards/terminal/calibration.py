"""What each risk rests on, and how well it has matched the labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.monitor.detectors.stuck.traits import kind_of
from stallwatch.monitor.risk.calibration import shipped
from stallwatch.monitor.risk.quality import FEWEST_PLOTTED, Bin, Quality
from stallwatch.monitor.text import counted

if TYPE_CHECKING:  # `scan` uses this package, and needs no database
    from stallwatch.streams.store.calibrations import Status, Target

AXIS = 40  # cells from a risk of 0 to 1


def calibration_report(status: Status) -> Group:
    headline = Text.assemble((f"New sessions use calibration {status.version}.", "bold"))
    if status.held:
        headline.append(" It was rolled back to, and stays until `stallwatch calibration resume`.")
    views: list[RenderableType] = [headline, _targets(status)]
    scored = {name: target.quality for name, target in status.targets.items() if target.quality}
    views += [_reliability(name, quality) for name, quality in scored.items() if quality.labels >= FEWEST_PLOTTED]
    if not scored:
        views.append(Text("No labels or outcomes yet. `stallwatch calibration queue` lists what to label."))
    views.append(_weights(status))
    if len(status.versions) > 1:
        views.append(_versions(status))
    return screen.paragraphs(views)


def _targets(status: Status) -> Table:
    numbers = ("labels", "yours", "ECE", "floor", "Brier", "Brier of base rate", "AUROC")
    table = screen.table(Column("risk"), Column("rests on"), *(Column(n, justify="right") for n in numbers), Column())
    for name, target in status.targets.items():
        counts = (f"{target.labels:,}", f"{target.received:,}")
        table.add_row(name, ", ".join(target.basis), *counts, *_scores(target), style=None if target.labels else "dim")
    return table


def _scores(target: Target) -> list[str | Text]:
    quality = target.quality
    if not quality:
        return [UNKNOWN] * 5
    scores = (quality.ece, quality.ece_floor, quality.brier, quality.base_rate_brier)
    auroc = UNKNOWN if quality.auroc is None else f"{quality.auroc:.2f}"
    return [*(f"{score:.3f}" for score in scores), auroc, Text("drifting" if quality.drifting else "", "yellow")]


def _weights(status: Status) -> Text:
    """Calls and answers are known only by digests, so they are counted."""
    as_shipped = shipped().stuck_weights.by_trait
    factors = {trait: weight / as_shipped.get(trait, 1) for trait, weight in status.stuck_weights.items()}
    moved = {trait: factor for trait, factor in factors.items() if factor != 1}
    if not moved:
        return Text("No label has moved the weights of `stuck`.")
    parts = [f"{trait} ×{factor:.2f}" for trait, factor in moved.items() if kind_of(trait) == "pattern"]
    for kind in ("operation", "call", "answer"):
        if some := [factor for trait, factor in moved.items() if kind_of(trait) == kind]:
            span = f"×{min(some):.2f}" if min(some) == max(some) else f"×{min(some):.2f} to ×{max(some):.2f}"
            parts.append(f"{counted(len(some), 'kind')} of {kind} {span}")
    return Text(f"Labels have moved the weights of `stuck`: {'; '.join(parts)}.")


def _reliability(name: str, quality: Quality) -> Group:
    numbers = (Column(heading, justify="right") for heading in ("said │", "was ●", "labels"))
    table = screen.table(*numbers, Column(f"0{'0.5':^{AXIS - 1}}1"))
    for bin in quality.bins:
        table.add_row(f"{bin.risk:.2f}", f"{bin.share:.2f}", str(bin.labels), _axis(bin))
    heading = f", on the last {counted(quality.labels, 'label')}, each forecast before it was learnt"
    return Group(Text.assemble((name, "bold"), heading), screen.indented(table))


def _axis(bin: Bin) -> Text:
    said = round(bin.risk * AXIS)
    was = round(bin.share * AXIS)
    gap = {at: ("─", "") for at in range(min(said, was), max(said, was))}
    marks = gap | {said: ("│", ""), was: ("●", "bold cyan")}
    return Text.assemble(*(marks.get(at, ("·", "dim")) for at in range(AXIS + 1)))


def _versions(status: Status) -> Table:
    table = screen.table(Column("version", justify="right"), Column("published"), Column("changed"))
    for entry in status.versions:
        style = "bold" if entry.version == status.version else None
        table.add_row(str(entry.version), local_moment(entry.published), entry.target or "as shipped", style=style)
    return table
