"""The style of the reports' plots, and their way into a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#2f6fde"
RED = "#d1453b"
GREY = "#8a919c"

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stallwatch",  # the same data gives the same file
    "text.parse_math": False,  # a `$` in a log is a dollar sign
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, RED, "#1a936f", "#e09f3e", "#8e5bd0", GREY]),
    "legend.frameon": False,
}


@contextmanager
def drawing(width: float = 8, height: float = 3) -> Iterator[Axes]:
    """Call `svg` inside it, where the reports' style holds. Sizes are in inches.

    >>> with drawing() as axes:
    ...     _ = axes.set_title("<b>$1 or $2")
    ...     "&lt;b&gt;$1 or $2" in svg(axes)
    True
    """
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained").add_subplot()


def svg(axes: Axes) -> Markup:
    text = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    _prologue, tag, rest = text.getvalue().partition("<svg")
    return Markup(tag + rest)
