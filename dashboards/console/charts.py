"""The geometry of the plots. A step is one unit wide, and a plot 100 high; the templates stretch them."""

import math
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

from stallwatch.dashboards.console.laps import Loop
from stallwatch.streams.store.outline import Dot

MOST_BARS = 200
MOST_POINTS = 400
MOST_ARCS = 60  # of a loop
MOST_TICKS = 6  # besides the one at step 1
LOWEST_BAR = 25
_LOUDEST_FIRST = ("failure", "edit", "run", "look", "open")


class Bar(NamedTuple):
    """A bar of the plot of a session, which stands for one step or for several in a row."""

    first: int
    steps: int
    kind: str
    height: int


def bars(dots: Sequence[Dot]) -> list[Bar]:
    """Equal calls are equally high, so a loop makes a regular pattern and work a ragged one."""
    size = math.ceil(len(dots) / MOST_BARS) or 1
    groups = (dots[start : start + size] for start in range(0, len(dots), size))
    return [Bar(group[0].number, len(group), _typical(group), _height(group)) for group in groups]


def strip(dots: Sequence[Dot], room: int) -> dict[str, str]:
    """The same for a few steps, as a path for each kind, set to the right in a plot that is `room` steps wide."""
    paths: dict[str, str] = {}
    for at, dot in enumerate(dots, room - len(dots)):
        paths[dot.kind] = paths.get(dot.kind, "") + f"M{at}.5 100v-{_height([dot])}"
    return paths


def line(risks: Sequence[float]) -> str:
    """Where steps share a point, it has their highest risk.

    >>> line([0.1, 0.9])
    '0,90 0.5,90 1.5,10 2,10'
    """
    size = math.ceil(len(risks) / MOST_POINTS)
    groups = ((start, risks[start : start + size]) for start in range(0, len(risks), size))
    points = [(start + len(group) / 2, round(100 - 100 * max(group), 1)) for start, group in groups]
    _, first_y = points[0]
    _, last_y = points[-1]
    return " ".join(f"{x:g},{y:g}" for x, y in [(0, first_y), *points, (len(risks), last_y)])


def arcs(loop: Loop) -> str:
    """From each lap's start to the next, hanging below the steps."""
    stride = math.ceil(len(loop.laps) / MOST_ARCS) or 1
    starts = [lap.start for lap in loop.laps[::stride]]
    return "".join(f"M{a - 0.5} 0C{a - 0.5} 120 {b - 0.5} 120 {b - 0.5} 0" for a, b in pairwise(starts))


def ticks(steps: int) -> list[int]:
    """
    >>> ticks(3), ticks(84), ticks(10_000)
    ([1, 2, 3], [1, 20, 40, 60, 80], [1, 2000, 4000, 6000, 8000, 10000])
    """
    round_sizes = (base * 10**power for power in count() for base in (1, 2, 5))
    every = next(size for size in round_sizes if steps / size <= MOST_TICKS)
    return sorted({1, *range(every, steps + 1, every)})


def _typical(group: Sequence[Dot]) -> str:
    kinds = [dot.kind for dot in group]
    return max(_LOUDEST_FIRST, key=kinds.count)


def _height(group: Sequence[Dot]) -> int:
    """By one call of the group, which is the same one wherever the group begins within a cycle."""
    last_byte = int(min(dot.call for dot in group)[-2:], 16)  # of the call's digest
    return LOWEST_BAR + last_byte * (100 - LOWEST_BAR) // 255
