"""The reports' plots, as SVG."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import Estimate
from stallwatch.dashboards.reports.pages.drawing import BLUE, GREY, RED, drawing, svg
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.steps.atoms import KINDS
from stallwatch.monitor.text import excerpt

ROW = 0.3  # inches
SHORTEST_PERIOD = timedelta(hours=2)  # over which runs are plotted
HOURS_UP_TO = timedelta(days=3)
DAYS_UP_TO = timedelta(days=120)
LENGTH_BINS = 30
DARK = 0.6  # the shade above which a cell's text is white
Spans = Sequence[tuple[int, int]]


def timeline(run: Run, stuck: Spans) -> Markup:
    atoms = run.trace.atoms
    kinds = [kind for kind in KINDS if any(atom.kind == kind for atom in atoms)]
    with drawing(height=1.1 + 0.22 * len(kinds)) as axes:
        for failed, colour, label in ((False, BLUE, "step"), (True, RED, "failed step")):
            if some := [atom for atom in atoms if atom.failed == failed]:
                places = [atom.step for atom in some], [kinds.index(atom.kind) for atom in some]
                axes.plot(*places, "x" if failed else "o", color=colour, markersize=4, label=label)
        axes.set_yticks(range(len(kinds)), kinds)
        axes.set_ylim(len(kinds) - 0.5, -0.5)
        _along_steps(axes, stuck)
        _legend(axes)
        return svg(axes)


def spending(run: Run, stuck: Spans) -> Markup | None:
    priced = [(line.number, line.usd_before) for line in run.trace.lines if line.usd_before]
    points = priced or [(line.number, line.tokens_before) for line in run.trace.lines if line.tokens_before]
    if len({amount for _, amount in points}) < 2:
        return None
    with drawing(height=2.2) as axes:
        axes.plot(*np.array(points).T)
        axes.set_ylabel("dollars so far" if priced else "tokens so far")
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter("{x:,g}" if priced else "{x:,.0f}")
        _along_steps(axes, stuck)
        return svg(axes)


def activity(runs: Sequence[Run]) -> Markup | None:
    """Runs by the hour, day or week of their start."""
    dated = [(in_utc(run.record.started), run.was_stuck) for run in runs if run.record.started]
    starts = [time for time, _ in dated]
    if not starts or max(starts) - min(starts) < SHORTEST_PERIOD:
        return None
    unit, days = _slot_for(max(starts) - min(starts))
    counts = Counter((int(date2num(time) // days), stuck) for time, stuck in dated)  # type: ignore[no-untyped-call]
    slots = sorted({slot for slot, _ in counts})
    fine = [counts[slot, False] for slot in slots]
    stuck = [counts[slot, True] for slot in slots]
    with drawing(height=2.4) as axes:
        axes.bar(np.multiply(slots, days), fine, days * 0.9, align="edge", color=BLUE, label="runs")
        axes.bar(np.multiply(slots, days), stuck, days * 0.9, fine, align="edge", color=RED, label="got stuck")
        dates = AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(dates)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))  # type: ignore[no-untyped-call]
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_ylabel(f"runs each {unit} (UTC)")
        _legend(axes)
        return svg(axes)


def _slot_for(period: timedelta) -> tuple[str, float]:
    """The name of what one bar covers, and its length in days."""
    if period < HOURS_UP_TO:
        return "hour", 1 / 24
    if period < DAYS_UP_TO:
        return "day", 1
    return "week", 7


def lengths(runs: Sequence[Run]) -> Markup:
    labels = []
    colours = []
    steps = []
    for outcome, label, colour in (("pass", "passed", BLUE), ("fail", "failed", RED), (None, "no outcome", GREY)):
        if own := [run.record.steps for run in runs if run.record.outcome == outcome]:
            labels.append(label)
            colours.append(colour)
            steps.append(own)
    with drawing(height=2.4) as axes:
        axes.hist(steps, LENGTH_BINS, stacked=True, color=colours, label=labels)
        axes.set(xlabel="steps", ylabel="runs")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        _legend(axes)
        return svg(axes)


def rates(estimates: Mapping[str, Estimate], meaning: str) -> Markup:
    with drawing(height=0.8 + ROW * len(estimates)) as axes:
        axes.barh(range(len(estimates)), [estimate.value or 0 for estimate in estimates.values()], 0.6)
        for row, estimate in enumerate(estimates.values()):
            if estimate.interval:
                axes.plot(estimate.interval, (row, row), color="black", linewidth=1)
        _by_rows(axes, list(estimates), meaning)
        return svg(axes)


def side_by_side(names: Sequence[str], a: Sequence[float], b: Sequence[float], meaning: str) -> Markup:
    with drawing(height=1.1 + 1.3 * ROW * len(names)) as axes:
        axes.barh(np.arange(len(names)) - 0.19, a, 0.36, color=GREY, label="A")
        axes.barh(np.arange(len(names)) + 0.19, b, 0.36, color=BLUE, label="B")
        _by_rows(axes, names, meaning)
        _legend(axes)
        return svg(axes)


def matrix(names: Sequence[str], values: Sequence[Sequence[float]], style: str, by_row: bool = False) -> Markup:
    """`by_row` shades each cell by its share of the row."""
    table = np.array(values, dtype=float)
    shades = table / np.maximum(1e-9, table.sum(axis=1, keepdims=True) if by_row else table.max())
    with drawing(width=max(8, 4 + 0.45 * len(names)), height=0.7 + 0.36 * len(names)) as axes:
        axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1)
        for (row, column), value in np.ndenumerate(table):
            colour = "white" if shades[row, column] > DARK else "black"
            axes.text(column + 0.5, row + 0.5, format(value, style), ha="center", va="center", color=colour, size=9)
        middles = np.arange(len(names)) + 0.5
        axes.set_xticks(middles, [str(number + 1) for number in range(len(names))])
        axes.set_yticks(middles, [f"{excerpt(name, 48)} ({number + 1})" for number, name in enumerate(names)])
        axes.invert_yaxis()
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        return svg(axes)


def _along_steps(axes: Axes, stuck: Spans) -> None:
    for number, (first, last) in enumerate(stuck):
        axes.axvspan(first - 0.5, last + 0.5, color=RED, alpha=0.12, linewidth=0, label=None if number else "stuck")
    axes.set_xlabel("step")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _by_rows(axes: Axes, names: Sequence[str], meaning: str) -> None:
    axes.set_yticks(range(len(names)), [textwrap.fill(excerpt(name, 90), 48) for name in names])
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    axes.set_xlabel(meaning)
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)
