"""Synthetic sessions for the `stuck` alert: loops, and healthy work that looks like them.

The stories and their labels are model-written. No person has checked them and no real session is in them. They show
which shapes the detector covers, not how precise it is in daily use. The `unattended` ones were written with the
detector, and the others without sight of it.

`expected.csv` has the labels. A `stuck` session is due an alert at a step from `onset` to `deadline`, where steps are
tool calls counted from 1. Any such alert in a `quiet` session is false.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .formats import FORMATS
from .stories import (
    healthy_editing,
    healthy_looking,
    healthy_unattended,
    healthy_waiting,
    stuck_editing,
    stuck_looking,
    stuck_retrying,
    stuck_unattended,
)
from .story import Plot, Story


def plots(*modules: ModuleType) -> Iterator[Plot]:
    for module in modules:
        yield from (plot for plot in vars(module).values() if isinstance(plot, Plot))


def stories() -> Iterator[Story]:
    stuck = plots(stuck_editing, stuck_looking, stuck_retrying, stuck_unattended)
    healthy = plots(healthy_editing, healthy_looking, healthy_waiting, healthy_unattended)
    return (plot.play() for plot in (*stuck, *healthy))


def write(out_dir: Path) -> None:
    """Write one log a story, and `expected.csv`. The bytes are the same every time."""
    out_dir.mkdir(parents=True, exist_ok=True)
    with (out_dir / "expected.csv").open("w", newline="", encoding="utf-8") as file:
        labels = csv.writer(file, lineterminator="\n")
        labels.writerow(["path", "expect", "onset", "deadline", "why"])
        for story in stories():
            suffix, render = FORMATS[story.harness]
            path = story.name + suffix
            (out_dir / path).write_text(render(story), encoding="utf-8")
            label = ("stuck", *story.episode) if story.episode else ("quiet", "", "")
            labels.writerow([path, *label, story.why])
