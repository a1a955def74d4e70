"""The cards of a session's alerts."""

from collections.abc import Mapping, Sequence

from stallwatch.dashboards.console.laps import Loop
from stallwatch.monitor.record import Alert
from stallwatch.monitor.text import counted
from stallwatch.streams.store.outline import Dot, StepLine

ALERTS_SHOWN = 20
ALWAYS_UNFOLDED = 2  # the latest
LAP_NAMED = 5  # steps


def latest_alerts(alerts: Sequence[Alert]) -> tuple[list[Alert], list[Alert]]:
    """The latest first: those that are shown, and those that are folded.

    Marking one as wrong changes neither their order nor where the fold begins, or the next click would hit another.
    """
    latest_first = sorted(alerts, key=lambda alert: -alert.step)
    kept = [alert for at, alert in enumerate(latest_first) if at < ALERTS_SHOWN or _is_pinned(alert)]
    pinned = [count for count, alert in enumerate(kept, 1) if _is_pinned(alert)]
    unfolded = min(max([ALWAYS_UNFOLDED, *pinned]), ALERTS_SHOWN)
    return kept[:unfolded], kept[unfolded : 2 * ALERTS_SHOWN]


def typical_lap(loop: Loop) -> range:
    """A short lap that stands for them all: the last before the alert. Empty where they differ too much."""
    whole = [lap for lap in loop.laps[: loop.own_laps - 1] if lap.start <= loop.alert.step]
    if not whole:
        return range(0)
    last = whole[-1]
    alike = [lap for lap in whole if len(lap) == len(last)]
    is_typical = 2 * len(alike) > len(whole)
    return last if is_typical and len(last) <= LAP_NAMED else range(0)


def steps_to_name(loop: Loop) -> list[int]:
    """Those whose lines its card needs."""
    return [*typical_lap(loop), *(lap.start for lap in loop.laps[:1])]


def count_by_now(loop: Loop, lines: Mapping[int, StepLine], dots: Sequence[Dot]) -> str:
    """An alert's own words stay as they were sent. This says how far its episode has gone since, if it has."""
    alert = loop.alert
    laps = loop.laps[: loop.own_laps]
    if laps and laps[-1].start > alert.step:
        others = " Other loops followed." if loop.laps[loop.own_laps :] else ""
        return _count_of_laps(loop, laps, lines, dots) + others
    if alert.cost and loop.steps.start + alert.cost.steps - 1 > alert.step + LAP_NAMED:
        return f"Stayed stuck for {counted(alert.cost.steps, 'step')}."
    return ""


def _count_of_laps(loop: Loop, laps: list[range], lines: Mapping[int, StepLine], dots: Sequence[Dot]) -> str:
    first = lines[laps[0].start]
    starts = [dots[lap.start - 1] for lap in laps]
    is_cycle = len(typical_lap(loop)) > 1
    last = laps[-1][-1] if is_cycle else laps[-1].start  # without a cycle, only a lap's first step is a repeat
    times = f"{len(laps):,} times, from step {first.number:,} to step {last:,}"
    same_result = f"the same failure ({first.gist})" if first.kind == "failure" else "the same result"
    has_one_result = len({dot.result for dot in starts}) == 1
    if is_cycle:
        return f"Went round the same loop {times}."
    if len({dot.call for dot in starts}) == 1:
        return f"Ran `{first.summary}` {times}" + (f", with {same_result}." if has_one_result else ".")
    return f"Got {same_result} {times}." if has_one_result else f"Tried {times}."


def _is_pinned(alert: Alert) -> bool:
    return alert.resolved_step is None or alert.label is False
