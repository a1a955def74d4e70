"""One function over many items, in several processes."""

import gc
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # of this process, so that it is sent once and not with each item


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], processes: int) -> Iterator[Result]:
    """In the order of the items."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Not forked: a progress bar's thread may hold a lock.
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _begin, (work,))
    try:
        yield from pool.map(_do, items)
    finally:
        pool.shutdown(cancel_futures=True)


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
