"""One function over many items, in several processes."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # of this process, so that it is sent once and not with each item


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], processes: int) -> Iterator[Result]:
    """Gives the results in the order of the items. The processes start at once."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # A fork need not import everything again. It is unsafe on macOS, and where another thread may hold a lock.
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    pool = ProcessPoolExecutor(processes, get_context("fork" if may_fork else "spawn"), _begin, (work,))
    results = pool.map(_do, items)

    def until_done() -> Iterator[Result]:
        try:
            yield from results
        finally:
            pool.shutdown(cancel_futures=True)

    return until_done()


def collect_rarely() -> None:
    """Events make many objects and few cycles, so the usual search for cycles is mostly in vain."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    collect_rarely()


def _do(item: object) -> Any:
    return _work(item)
