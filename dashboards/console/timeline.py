"""Chooses the steps that a session's page shows, and folds the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

from pydantic import BaseModel, Field

from stallwatch.dashboards.console.laps import Dot, Loop

FIRST, LAST = 2, 6  # steps that are always shown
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
    """
    >>> Wishes(show=["7-9", "100-9000"], keep=[42]).steps
    [range(7, 10), range(100, 300), range(42, 43)]
    """

    show: list[Annotated[str, Field(pattern=r"^[0-9]{1,9}-[0-9]{1,9}$")]] = []
    """What was unfolded."""
    keep: list[int] = []
    """The steps that the reader has open, which must not fold as the session goes on."""

    @property
    def steps(self) -> list[range]:
        bounds = (map(int, wish.split("-")) for wish in self.show[-UNFOLDINGS:])
        return [range(a, b + 1)[:UNFOLDED] for a, b in bounds] + [range(n, n + 1) for n in self.keep[-UNFOLDED:]]


def fold(dots: Sequence[Dot], loops: Sequence[Loop], marked: Iterable[int], asked: Iterable[range]) -> list[Stretch]:
    """`marked` are the steps at which something happened, such as an alert."""
    last = len(dots)
    shown = {*range(1, (last if last <= WHOLE_UP_TO else FIRST) + 1), *range(last - LAST + 1, last + 1)}
    shown.update(sorted(marked)[-MARKS_SHOWN:], *asked)
    for loop in loops[-LOOPS_SHOWN:]:
        shown.update(range(loop.start - 1, loop.alert.step + 1), loop.steps[-1:])
        shown.update(loop.laps[-1][:LAP_SHOWN] if loop.laps else ())
        if lap := loop.lap_of(loop.alert.step):
            shown.update(loop.laps[lap - 1][:LAP_SHOWN])
    inside = {number: index for index, loop in enumerate(loops) for number in loop.steps}
    stretches = []
    for (index, is_shown), group in groupby(dots, lambda dot: (inside.get(dot.number), dot.number in shown)):
        some = list(group)
        is_folded = not is_shown and len(some) >= SHORTEST_FOLD
        stretches.append(Stretch(some, None if index is None else loops[index], is_folded))
    return stretches
