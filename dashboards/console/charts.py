"""The console's plots."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from stallwatch.batch.formats import percent
from stallwatch.dashboards.console.laps import Loop
from stallwatch.dashboards.look.plots import Axis, Plot
from stallwatch.monitor.record import Alert, Record
from stallwatch.monitor.risk.quality import Quality
from stallwatch.monitor.text import counted
from stallwatch.streams.store.outline import Dot

MOST_BARS = 200
MOST_POINTS = 400
MOST_ARCS = 60  # of a loop
FEWEST_STEPS = 20  # for which a plot has room, so that few steps are not drawn as blocks
LOWEST_BAR = 25  # of 100
FILLED = 0.7  # the share of its room that a bar takes
# The steps are drawn below the risks, on the same axis.
BARS_TOP = -0.12
BARS_BASE = -0.5
ARCS_BOTTOM = -0.7
_SHARES = {0: "0%", 0.5: "50%", 1: "100%"}
_LOUDEST_FIRST = ("failure", "edit", "run", "look", "open")


def session_plot(
    record: Record,
    dots: Sequence[Dot],
    loops: Sequence[Loop],
    alerts: Sequence[Alert],
    link: Callable[[int, int | None], str],
) -> Plot:
    """The risks over a bar for each step. Equal calls are equally high, so a loop makes a regular pattern."""
    stuck_risk = record.stuck_risk[: len(dots)]
    description = f"The risk of being stuck peaks at {percent(max(stuck_risk))} and ends at {percent(stuck_risk[-1])}."
    plot = Plot(Axis.of_steps(len(dots), FEWEST_STEPS), Axis(ARCS_BOTTOM, 1, _SHARES), description, height=130)
    for loop in loops:
        if loop.alert.label is not False:
            plot.shade(loop.steps.start - 0.5, loop.steps.start - 0.5 + max(len(loop.steps), len(dots) / MOST_POINTS))
            starts = [lap.start for lap in loop.laps[:: math.ceil(len(loop.laps) / MOST_ARCS) or 1]]
            plot.arcs(pairwise(starts), BARS_BASE - 0.02, ARCS_BOTTOM, "failure")
    if record.is_graded:
        plot.line(_peaks(record.failure_risk[: len(dots)]), "run dashed")
    plot.line(_peaks(stuck_risk), "failure")
    for alert in alerts:
        if alert.label is not False and 1 <= alert.step <= len(dots):
            plot.dot(alert.step, stuck_risk[alert.step - 1], "failure", f"{alert.kind} at step {alert.step}")
    size = math.ceil(len(dots) / MOST_BARS)
    for start in range(0, len(dots), size):
        _add_bar(plot, dots[start : start + size], link)
    return plot


def reliability_plot(quality: Quality) -> Plot:
    said = [
        f"Said {percent(bin.risk)}, was so in {percent(bin.share)} of {counted(bin.labels, 'label')}."
        for bin in quality.bins
    ]
    x = Axis(0, 1, _SHARES, "the risk that it gave")
    plot = Plot(x, Axis(0, 1, _SHARES, "how often it was so"), " ".join(said), height=150)
    plot.line([(0, 0), (1, 1)], "run dashed")
    for bin, title in zip(quality.bins, said, strict=True):
        plot.dot(bin.risk, bin.share, "edit", title)
    return plot


def strip(dots: Sequence[Dot], room: int) -> dict[str, str]:
    """The bars of a few steps, as a path for each kind, set to the right in a box that is `room` wide and 100 high."""
    paths: dict[str, str] = {}
    for at, dot in enumerate(dots, room - len(dots)):
        paths[dot.kind] = paths.get(dot.kind, "") + f"M{at}.5 100v-{_height([dot])}"
    return paths


def _add_bar(plot: Plot, group: Sequence[Dot], link: Callable[[int, int | None], str]) -> None:
    """A bar stands for one step, or for several in a row."""
    first = group[0].number
    last = group[-1].number
    margin = len(group) * (1 - FILLED) / 2
    top = BARS_BASE + (BARS_TOP - BARS_BASE) * _height(group) / 100
    kind = max(_LOUDEST_FIRST, key=[dot.kind for dot in group].count)
    plot.column(first - 0.5 + margin, last + 0.5 - margin, BARS_BASE, top, kind)
    plot.link(first - 0.5, last + 0.5, link(first, last if last > first else None), f"Step {first}")


def _peaks(risks: Sequence[float]) -> list[tuple[float, float]]:
    """Where steps share a point, it has their highest risk.

    >>> _peaks([0.1, 0.9])
    [(0.5, 0.1), (1.0, 0.1), (2.0, 0.9)]
    """
    size = math.ceil(len(risks) / MOST_POINTS)
    groups = ((start, risks[start : start + size]) for start in range(0, len(risks), size))
    return [(0.5, risks[0]), *((start + (len(group) + 1) / 2, max(group)) for start, group in groups)]


def _height(group: Sequence[Dot]) -> int:
    """By one call of the group, which is the same one wherever the group begins within a cycle."""
    last_byte = int(min(dot.call for dot in group)[-2:], 16)  # of the call's digest
    return LOWEST_BAR + last_byte * (100 - LOWEST_BAR) // 255
