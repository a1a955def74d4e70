"""Chooses the steps that a session's page shows, and folds the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

from pydantic import BaseModel, Field

from stallwatch.dashboards.console.laps import Loop
from stallwatch.streams.store.outline import Dot

# Steps that are always shown.
FIRST = 2
LAST = 6
WHOLE_UP_TO = 20
SHORTEST_FOLD = 4
LOOPS_SHOWN = 4  # the latest
LAP_SHOWN = 12  # steps of a loop's last lap
MARKS_SHOWN = 40  # the latest
UNFOLDED = 200  # steps for one click
UNFOLDINGS = 5  # the latest


@dataclass(frozen=True)
class Stretch:
    """Steps in a row that are all shown or all folded, and all in one loop or in none."""

    dots: Sequence[Dot]
    loop: Loop | None
    is_folded: bool

    @property
    def numbers(self) -> range:
        return range(self.dots[0].number, self.dots[-1].number + 1)

    @property
    def kinds(self) -> list[tuple[str, int]]:
        return Counter(dot.kind for dot in self.dots).most_common()

    @property
    def laps(self) -> list[int]:
        """Those that begin in it."""
        numbers = self.numbers
        return [number for number, lap in enumerate(self.loop.laps, 1) if lap.start in numbers] if self.loop else []


class Wishes(BaseModel):
    """The steps that the reader has asked to see, from a page's query.

    >>> Wishes(show=["7-9", "100-9000"], keep=[42]).steps
    [range(7, 10), range(100, 300), range(42, 43)]
    """

    show: list[Annotated[str, Field(pattern=r"^[0-9]{1,9}-[0-9]{1,9}$")]] = []
    """What was unfolded."""
    keep: list[int] = []
    """The steps that the reader has open, which must not fold as the session goes on."""

    @property
    def steps(self) -> list[range]:
        steps = []
        for wish in self.show[-UNFOLDINGS:]:
            first, last = map(int, wish.split("-"))
            steps.append(range(first, last + 1)[:UNFOLDED])
        return steps + [range(number, number + 1) for number in self.keep[-UNFOLDED:]]


def fold(dots: Sequence[Dot], loops: Sequence[Loop], marked: Iterable[int], asked: Iterable[range]) -> list[Stretch]:
    """`marked` are the steps at which something happened, such as an alert."""
    shown = _ends(len(dots))
    shown.update(sorted(marked)[-MARKS_SHOWN:], *asked)
    for loop in loops[-LOOPS_SHOWN:]:
        shown |= _telling_steps(loop)
    inside = {number: index for index, loop in enumerate(loops) for number in loop.steps}
    stretches = []
    for (index, is_shown), group in groupby(dots, lambda dot: (inside.get(dot.number), dot.number in shown)):
        some = list(group)
        is_folded = not is_shown and len(some) >= SHORTEST_FOLD
        stretches.append(Stretch(some, None if index is None else loops[index], is_folded))
    return stretches


def _ends(steps: int) -> set[int]:
    if steps <= WHOLE_UP_TO:
        return set(range(1, steps + 1))
    return {*range(1, FIRST + 1), *range(steps - LAST + 1, steps + 1)}


def _telling_steps(loop: Loop) -> set[int]:
    """The way to its alert, the lap in which that came, its last lap and its last step."""
    steps = {*range(loop.start - 1, loop.alert.step + 1), *loop.steps[-1:]}
    if loop.laps:
        steps.update(loop.laps[-1][:LAP_SHOWN])
    if lap := loop.lap_of(loop.alert.step):
        steps.update(loop.laps[lap - 1][:LAP_SHOWN])
    return steps
