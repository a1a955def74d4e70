"""Chooses the turns and the steps that a session's page shows, and folds the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

from pydantic import BaseModel, Field

from stallwatch.dashboards.console.laps import Loop
from stallwatch.dashboards.console.turns import Turn
from stallwatch.streams.store.outline import Dot

# Steps that are always shown.
FIRST = 2
LAST = 6
WHOLE_UP_TO = 20
SHORTEST_FOLD = 4
LOOPS_SHOWN = 4  # the latest
LAP_SHOWN = 12  # steps of a loop's last lap
MARKS_SHOWN = 40  # the latest
NEIGHBOURS = 3  # steps that are unfolded on either side of one that is asked for
UNFOLDED = 200  # steps for one click
UNFOLDINGS = 5  # the latest
# Turns.
FIRST_TURNS = 10
LAST_TURNS = 50
UNFOLDED_TURNS = 50

Span = Annotated[str, Field(pattern=r"^[0-9]{1,9}-[0-9]{1,9}$")]


@dataclass(frozen=True)
class Stretch:
    """Steps in a row of one turn that are all shown or all folded, and all in one loop or in none."""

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


@dataclass(frozen=True)
class Part:
    """One turn with its steps, or several turns that are folded."""

    turns: list[Turn]
    stretches: list[Stretch]
    is_folded: bool


class Wishes(BaseModel):
    """What the reader has asked to see, from a page's query.

    >>> Wishes(show=["7-9", "100-9000"], keep=[42], step=20).steps
    [range(7, 10), range(100, 300), range(42, 43), range(17, 24)]
    """

    show: list[Span] = []
    """The steps that were unfolded."""
    turns: list[Span] = []
    keep: list[int] = []
    """The steps that the reader has open, which must not fold as the session goes on."""
    step: int | None = None
    """The step to open."""
    said: str = ""
    """The id of a prompt or an answer to open."""

    @property
    def steps(self) -> list[range]:
        steps = _ranges(self.show, UNFOLDED) + [range(number, number + 1) for number in self.keep[-UNFOLDED:]]
        if self.step is not None:
            steps.append(range(self.step - NEIGHBOURS, self.step + NEIGHBOURS + 1))
        return steps

    @property
    def turn_numbers(self) -> set[int]:
        return {number for numbers in _ranges(self.turns, UNFOLDED_TURNS) for number in numbers}


def fold(
    dots: Sequence[Dot], turns: Sequence[Turn], loops: Sequence[Loop], marked: Iterable[int], wishes: Wishes
) -> list[Part]:
    """`marked` are the steps at which something happened, such as an alert."""
    shown = _ends(len(dots))
    shown.update(sorted(marked)[-MARKS_SHOWN:], *wishes.steps)
    for loop in loops[-LOOPS_SHOWN:]:
        shown |= _telling_steps(loop)
    loop_at = {number: index for index, loop in enumerate(loops) for number in loop.steps}
    numbers = wishes.turn_numbers | {turn.number for turn in (*turns[:FIRST_TURNS], *turns[-LAST_TURNS:])}

    def stretches_of(turn: Turn) -> list[Stretch]:
        own = dots[turn.steps.start - 1 : turn.steps.stop - 1]
        stretches = []
        for (index, is_shown), group in groupby(own, lambda dot: (loop_at.get(dot.number), dot.number in shown)):
            some = list(group)
            is_folded = not is_shown and len(some) >= SHORTEST_FOLD
            stretches.append(Stretch(some, None if index is None else loops[index], is_folded))
        return stretches

    parts = []
    for is_wanted, group in groupby(turns, lambda turn: turn.number in numbers or not shown.isdisjoint(turn.steps)):
        if is_wanted:
            parts += [Part([turn], stretches_of(turn), is_folded=False) for turn in group]
        else:
            parts.append(Part(list(group), [], is_folded=True))
    return parts


def _ranges(spans: Sequence[str], longest: int) -> list[range]:
    ends = (map(int, span.split("-")) for span in spans[-UNFOLDINGS:])
    return [range(first, last + 1)[:longest] for first, last in ends]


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
