"""Scans logs, with a progress bar on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING

from stallwatch.cli.common import say

if TYPE_CHECKING:
    from stallwatch.batch.runs import TracingScan
    from stallwatch.batch.scan import Scan
    from stallwatch.streams.files import Logs

MANY_FILES = 10


def feed(scanning: Scan | TracingScan, logs: Logs) -> None:
    with progress(logs) as advance:
        for batches in logs:
            scanning.add(chain.from_iterable(batches), time.time())
            advance()
    for fault in scanning.faults:
        say(fault)


@contextmanager
def progress(logs: Logs) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each file. Only a terminal gets a bar, and only for many files."""
    if not sys.stderr.isatty() or (total := logs.count_files()) < MANY_FILES:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    # While the bar is up, rich prints what goes to standard error above it. A soft wrap keeps paths whole.
    console = Console(stderr=True, soft_wrap=True)
    columns = "Scanning", BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn(compact=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.update(task, completed=logs.files_reached)
