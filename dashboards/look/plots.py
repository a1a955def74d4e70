"""Plots as SVG.

A plot is as wide as its place, and its height is fixed. Only the data is stretched, so labels keep their size on a
phone. A mark's `kind` is a class of base.css, which gives it its colour in either theme: `look`, `run`, `edit`,
`failure` or `good`.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count

from markupsafe import Markup

MOST_TICKS = 5  # besides the first
# In pixels.
CHARACTER = 8
ABOVE = 8
BELOW = 22


@dataclass(frozen=True)
class Axis:
    """A range of values, with the labels of some."""

    low: float
    high: float
    ticks: Mapping[float, str]
    title: str = ""

    @classmethod
    def up_to(
        cls, highest: float, title: str = "", label: Callable[[float], str] = "{:,g}".format, is_whole: bool = False
    ) -> "Axis":
        """From 0 to the first round number that is not below `highest`.

        >>> Axis.up_to(0.7).ticks
        {0.0: '0', 0.2: '0.2', 0.4: '0.4', 0.6: '0.6', 0.8: '0.8'}
        """
        highest = highest or 1
        every = _round_size(max(highest / MOST_TICKS, 1 if is_whole else 0))
        values = [round(every * number, 12) for number in range(math.ceil(highest / every) + 1)]
        return cls(0, values[-1], {value: label(value) for value in values}, title)

    @classmethod
    def of_steps(cls, steps: int, room: int = 1) -> "Axis":
        """Step n is drawn from n - 0.5 to n + 0.5. There is room for at least `room` steps.

        >>> list(Axis.of_steps(84).ticks)
        [1, 20, 40, 60, 80]
        """
        every = int(_round_size(max(steps, room, MOST_TICKS) / MOST_TICKS))
        numbers = sorted({1, *range(every, steps + 1, every)})
        return cls(0.5, max(steps, room) + 0.5, {number: f"{number:,}" for number in numbers}, "step")

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Plot:
    """Marks over two axes, in the order in which they were added. A template shows it as it is.

    >>> plot = Plot(Axis.of_steps(3), Axis.up_to(2), "Cost by step")
    >>> plot.dot(2, 1, "failure", "<b>")
    >>> '<circle class="dot failure" cx="50%" cy="68" r="4"><title>&lt;b&gt;</title>' in plot.__html__()
    True
    """

    def __init__(self, x: Axis, y: Axis, description: str, height: int = 120) -> None:
        """`description` is read out in its place. `height` is that of the data, in pixels."""
        self._x = x
        self._y = y
        self._description = description
        self._height = height
        self._marks: list[Markup] = []

    def shade(self, left: float, right: float) -> None:
        """Marks a stretch, such as a stuck episode, from top to bottom."""
        self._marks.append(self._rectangle("episode", left, right, self._y.low, self._y.high, ""))

    def column(self, left: float, right: float, low: float, high: float, kind: str, title: str = "") -> None:
        self._marks.append(self._rectangle(f"column {kind}", left, right, low, high, title))

    def link(self, left: float, right: float, address: str, title: str) -> None:
        """Makes a stretch a link, for a pointer. It is no stop for the keyboard."""
        target = self._rectangle("target", left, right, self._y.low, self._y.high, title)
        self._marks.append(Markup('<a href="{}" tabindex="-1">{}</a>').format(address, target))

    def dot(self, x: float, y: float, kind: str, title: str = "") -> None:
        circle = Markup('<circle class="dot {}" cx="{}" cy="{:g}" r="4">{}</circle>')
        self._marks.append(circle.format(kind, self._across(x), self._down(y), _tooltip(title)))

    def line(self, points: Iterable[tuple[float, float]], kind: str) -> None:
        """Add the class `dashed` to its kind for a line of reference."""
        self._stretched(f"line {kind}", "M" + " ".join(self._point(x, y) for x, y in points))

    def arcs(self, spans: Iterable[tuple[float, float]], top: float, bottom: float, kind: str) -> None:
        """An arc for each span, which hangs from `top`."""
        point = self._point
        arcs = (f"M{point(a, top)}C{point(a, bottom)} {point(b, bottom)} {point(b, top)}" for a, b in spans)
        self._stretched(f"line {kind}", "".join(arcs))

    def __html__(self) -> Markup:
        margin = CHARACTER * max(map(len, self._y.ticks.values()), default=0) + 8
        height = ABOVE + self._height + BELOW
        label = Markup('<text x="{}" y="{:g}" text-anchor="{}">{}</text>')
        rule = Markup('<line class="grid" x2="100%" y1="{0:g}" y2="{0:g}"/>')
        left = [label.format(margin - 6, self._down(y) + 4, "end", text) for y, text in self._y.ticks.items()]
        below = [label.format(self._across(x), height - 5, "middle", text) for x, text in self._x.ticks.items()]
        grid = [rule.format(self._down(y)) for y in self._y.ticks]
        return Markup(
            '<div class="plot" role="img" aria-label="{description}"><span class="y">{y}</span>'
            '<svg width="{margin}" height="{height}">{left}</svg><svg width="100%" height="{height}">{data}</svg>'
            '<span class="x">{x}</span></div>'
        ).format(
            description=self._description,
            x=self._x.title,
            y=self._y.title,
            margin=margin,
            height=height,
            left=Markup().join(left),
            data=Markup().join([*grid, *self._marks, *below]),
        )

    def _rectangle(self, classes: str, left: float, right: float, low: float, high: float, title: str) -> Markup:
        width = _percent(self._x.share(right) - self._x.share(left))
        height = round(self._down(low) - self._down(high), 1)
        rectangle = Markup('<rect class="{}" x="{}" width="{}" y="{:g}" height="{:g}">{}</rect>')
        return rectangle.format(classes, self._across(left), width, self._down(high), height, _tooltip(title))

    def _stretched(self, classes: str, path: str) -> None:
        """A path knows no percentages, so it is drawn in a box that is 100 wide, and that is stretched."""
        box = Markup('<svg height="{0}" viewBox="0 0 100 {0}" preserveAspectRatio="none">').format(ABOVE + self._height)
        self._marks.append(box + Markup('<path class="{}" d="{}"/></svg>').format(classes, path))

    def _point(self, x: float, y: float) -> str:
        return f"{round(100 * self._x.share(x), 2):g},{self._down(y):g}"

    def _across(self, x: float) -> str:
        return _percent(self._x.share(x))

    def _down(self, y: float) -> float:
        return round(ABOVE + self._height * (1 - self._y.share(y)), 1)


def meter(share: float, kind: str = "run", interval: tuple[float, float] | None = None) -> Markup:
    """One bar for a row of a table or a list, with its interval. All three are shares of its whole width."""
    bar = Markup('<rect class="track" width="100%" height="100%"/><rect width="{}" height="100%"/>')
    marks = bar.format(_percent(share))
    if interval:
        marks += Markup('<line x1="{}" x2="{}" y1="50%" y2="50%"/>').format(*map(_percent, interval))
    return Markup('<svg class="meter {}" aria-hidden="true">{}</svg>').format(kind, marks)


def legend(names: Mapping[str, str]) -> Markup:
    """The names of a plot's kinds. The key of a line is given as `line` and its kind."""
    keys = (Markup('<span class="key {}">{}</span>').format(kind, name) for kind, name in names.items())
    return Markup('<p class="legend">{}</p>').format(Markup(" ").join(keys))


def _round_size(least: float) -> float:
    """The smallest of 1, 2, 5, 10 and so on, or of their tenths, that is not below it."""
    sizes = (base * 10.0**power for power in count(math.floor(math.log10(least))) for base in (1, 2, 5))
    return next(size for size in sizes if size >= least)


def _percent(share: float) -> str:
    return f"{round(100 * share, 3):g}%"


def _tooltip(title: str) -> Markup:
    return Markup("<title>{}</title>").format(title) if title else Markup()
