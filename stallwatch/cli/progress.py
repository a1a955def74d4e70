"""Progress bars, on standard error and only if that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from stallwatch.streams.logs.files import Logs

MANY = 10  # files or stored sessions
Item = TypeVar("Item")


@contextmanager
def bar(doing: str, total: int | None = None, unit: str = "", hidden: bool = False) -> Iterator[Callable[[int], None]]:
    """Gives a function to tell how many are done. Without a total, it shows only that the work goes on."""
    if hidden or not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    # While the bar is up, rich prints what goes to standard error above it. A soft wrap keeps paths whole.
    console = Console(stderr=True, soft_wrap=True)
    figures = (MofNCompleteColumn(), unit, TimeRemainingColumn(compact=True)) if total else (TimeElapsedColumn(),)
    with Progress(
        doing, BarColumn(), *figures, console=console, transient=True, redirect_stdout=False, refresh_per_second=4
    ) as display:
        # Ctrl-C can leave a generator suspended in here, and the terminal without its cursor.
        click.get_current_context().call_on_close(display.live.stop)
        task = display.add_task("", total=total)
        yield lambda done: display.update(task, completed=done)


def counting(items: Sequence[Item], doing: str, hidden: bool = False) -> Iterator[Item]:
    with bar(doing, len(items), hidden=hidden) as set_done:
        for done, item in enumerate(items, 1):
            yield item
            set_done(done)


def reading(logs: Logs, items: Iterable[Item], doing: str = "Scanning", writes: bool = False) -> Iterator[Item]:
    """`items` are made as the logs are read. A command that `writes` meanwhile gets no bar among its own lines."""
    total = logs.count_files()
    with bar(doing, total, "files", hidden=total < MANY or (writes and sys.stdout.isatty())) as set_done:
        for item in items:
            yield item
            set_done(logs.files_reached)
