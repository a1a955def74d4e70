"""The reports' plots. `dashboards/look` draws them, as it does the console's."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from markupsafe import Markup

from stallwatch.batch.attribution.result import Attribution
from stallwatch.batch.formats import abbreviated
from stallwatch.batch.runs.run import Run
from stallwatch.dashboards.look.plots import Axis, Plot, legend
from stallwatch.dashboards.reports.postmortem import PostMortem
from stallwatch.dashboards.wording.tables import step_range
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.steps.atoms import KINDS
from stallwatch.monitor.text import counted

ROW = 20  # pixels
MOST_COLUMNS = 160
FEWEST_COLUMNS = 12  # for which there is room, so that a few are not drawn as slabs
MOST_BINS = 25
DATES = 3  # labels, which is what a phone has room for
GAP = 0.1  # of a column's width, on each side
HOUR = 3600
DAY = 24 * HOUR
SHORTEST_PERIOD = 2 * HOUR  # over which runs are plotted
_SLOTS = {"hour": (HOUR, 3 * DAY), "day": (DAY, 120 * DAY), "week": (7 * DAY, math.inf)}  # length, longest period
_ROW_NAMES = {"vcs": "git", "spawn": "delegate"}
_EDITS = ("edit", "create", "delete", "revert")


class Figure(NamedTuple):
    """A plot, with the names of its colours."""

    plot: Plot
    legend: Markup = Markup()


def timeline(run: Run, episodes: Sequence[PostMortem], address: Callable[[int], str | None]) -> Figure | None:
    """A row for each kind of step. In a long session, several steps share a column."""
    atoms = run.trace.atoms
    if not atoms:
        return None
    kinds = [kind for kind in KINDS if any(atom.kind == kind for atom in atoms)]
    middles = {kind: len(kinds) - row - 0.5 for row, kind in enumerate(kinds)}
    rows = Axis(0, len(kinds), {middle: _ROW_NAMES.get(kind, kind) for kind, middle in middles.items()})
    plot = Plot(_steps_of(run), rows, "The kind of each step", ROW * len(kinds))
    _shade(plot, episodes)
    size = math.ceil(run.record.steps / MOST_COLUMNS)
    cells = defaultdict(list)
    for atom in atoms:
        cells[(atom.step - 1) // size, atom.kind].append(atom.failed)
    for (column, kind), failures in cells.items():
        colour = "failure" if 2 * sum(failures) >= len(failures) else "edit" if kind in _EDITS else "run"
        left = column * size + 0.5
        right = min(left + size, run.record.steps + 0.5)
        plot.column(left + GAP, right - GAP, middles[kind] - 0.3, middles[kind] + 0.3, colour)
    for first in range(1, run.record.steps + 1, size):
        last = min(first + size - 1, run.record.steps)
        if target := address(first):
            plot.link(first - 0.5, last + 0.5, target, step_range(first, last).capitalize())
    names = {"run": "step", "edit": "change to a file", "failure": "failed step"}
    return Figure(plot, legend(names | {"episode": "stuck"} if episodes else names))


def spending(run: Run, episodes: Sequence[PostMortem]) -> Figure | None:
    priced = [(line.number, line.usd_before) for line in run.trace.lines if line.usd_before]
    points = priced or [(line.number, line.tokens_before) for line in run.trace.lines if line.tokens_before]
    amounts = {amount for _, amount in points}
    if len(amounts) < 2:
        return None
    if priced:
        axis = Axis.up_to(max(amounts), "cost so far", _dollar_tick)
    else:
        axis = Axis.up_to(max(amounts), "tokens so far", lambda count: abbreviated(round(count)), is_whole=True)
    plot = Plot(_steps_of(run), axis, "What the session had spent before each step", height=90)
    _shade(plot, episodes)
    plot.line([*points[:: math.ceil(len(points) / MOST_COLUMNS)], points[-1]], "edit")
    return Figure(plot)


def activity(runs: Sequence[Run]) -> Figure | None:
    """Runs by the hour, day or week of their start."""
    dated = [(in_utc(run.record.started).timestamp(), run.was_stuck) for run in runs if run.record.started]
    starts = [time for time, _ in dated]
    if not starts or (period := max(starts) - min(starts)) < SHORTEST_PERIOD:
        return None
    unit, length = next((unit, length) for unit, (length, longest) in _SLOTS.items() if period < longest)
    counts = Counter((int(time // length), "failure" if was_stuck else "run") for time, was_stuck in dated)
    first = int(min(starts) // length)
    slots = int(max(starts) // length) - first + 1
    form = {"hour": "%a %H:00", "day": "%d %b", "week": "%b %Y"}[unit]
    labelled = {first + int(slots * (place + 0.5) / DATES) for place in range(DATES)}
    ticks = {slot + 0.5: format(datetime.fromtimestamp(slot * length, UTC), form) for slot in labelled}
    plot = _stacked(counts, 1, Axis(first, first + slots, ticks, "start (UTC)"), f"runs each {unit}")
    return Figure(plot, legend({"run": "never stuck", "failure": "got stuck"}))


def lengths(runs: Sequence[Run]) -> Figure | None:
    if not runs:
        return None
    kinds = {"pass": "good", "fail": "failure", None: "run"}
    steps = Axis.up_to(max(run.record.steps for run in runs) + 1, "steps in the run", is_whole=True)
    size = math.ceil(steps.high / MOST_BINS)
    counts = Counter((run.record.steps // size, kinds[run.record.outcome]) for run in runs)
    names = {"good": "passed", "failure": "failed", "run": "no outcome"}
    shown = {kind for _, kind in counts}
    return Figure(_stacked(counts, size, steps, "runs"), legend({kind: names[kind] for kind in names if kind in shown}))


def values(result: Attribution) -> Figure | None:
    """The outcome to expect after each step that was replayed."""
    curve = result.curve
    if not curve:
        return None
    first = curve[0].prefix
    last = curve[-1].prefix
    ticks = {tick: label for tick, label in Axis.up_to(last, is_whole=True).ticks.items() if first <= tick <= last}
    across = Axis(first - 0.5, last + 0.5, ticks or {first: str(first)}, "logged steps kept")
    up = Axis(0, 1, {0: "0", 0.5: "0.5", 1: "1"}, "outcome to expect")
    plot = Plot(across, up, "The outcome to expect after each step", height=150)
    for step in result.findings:
        plot.shade(step.step - 1, step.step)
    for value in curve:
        low, high = value.band or (0, 1)
        plot.column(value.prefix - 0.5, value.prefix + 0.5, low, high, "band")
    plot.line([(value.prefix, value.fitted or 0) for value in curve], "edit")
    for value in curve:
        if value.mean is not None:
            about = f"After step {value.prefix}: {value.mean:.2f} in {counted(len(value.outcomes), 'replay')}"
            plot.dot(value.prefix, value.mean, "run", about)
    names = {"line edit": "fitted", "band": "95% interval", "run": "mean of the replays"}
    for step in result.findings:
        names["episode"] = "confirmed step"
        if step.theta and step.theta.significant and step.theta.test:
            plot.dot(step.step, step.theta.test.means[1], "good", f"With {step.theta.action.summary} instead")
            names["good"] = "with another action"
    return Figure(plot, legend(names))


def _dollar_tick(usd: float) -> str:
    return f"${usd:,.0f}" if usd == int(usd) else f"${usd:,.2f}" if usd == round(usd, 2) else f"${usd:g}"


def _steps_of(run: Run) -> Axis:
    return Axis.of_steps(run.record.steps, FEWEST_COLUMNS)


def _shade(plot: Plot, episodes: Sequence[PostMortem]) -> None:
    for episode in episodes:
        if episode.steps:
            plot.shade(episode.first_step - 0.5, episode.last_step + 0.5)
        else:
            plot.shade(episode.last_step + 0.5 - 2 * GAP, episode.last_step + 0.5 + 2 * GAP)


def _stacked(counts: Counter[tuple[int, str]], size: int, across: Axis, what: str) -> Plot:
    """`counts` are by column and kind, and a column is `size` wide."""
    totals: Counter[int] = Counter()
    for (column, _), count in counts.items():
        totals[column] += count
    plot = Plot(across, Axis.up_to(max(totals.values()), what, is_whole=True), f"{what}, by {across.title}")
    for (column, kind), count in sorted(counts.items()):
        top = totals[column]
        totals[column] -= count
        right = min((column + 1 - GAP) * size, across.high)
        plot.column((column + GAP) * size, right, top - count, top, kind, counted(count, "run"))
    return plot
