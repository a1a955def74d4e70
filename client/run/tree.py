"""Finds and ends the processes below this one.

A harness starts commands in sessions of their own, so no process group holds them all. On Linux this process adopts
the orphans among its descendants, and so loses none. Elsewhere a process is missed if its parent has ended before.
"""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from stallwatch.client.ancestry import describe

GRACE = 5.0  # seconds between the request to end and the kill
LOOK_EVERY = 0.05  # seconds
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

Spares = Callable[[list[str]], bool]
"""Says by its command line whether a process, with all below it, is ours and not the command's."""


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    """A kill cannot be passed on otherwise."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def descendants(spares: Spares, known: frozenset[int] = frozenset()) -> list[int]:
    """The living ones, each before its children. Those that are `known` count even if they have lost their parent."""
    children = defaultdict(list)
    living = set()
    for process, parent in _living():
        children[parent].append(process)
        living.add(process)
    found: dict[int, None] = {}
    waiting = [*children[os.getpid()], *(known & living)]
    for process in waiting:
        with suppress(OSError, ValueError, IndexError):  # it has just ended
            if process not in found and not spares(describe(process)[1]):
                found[process] = None
                waiting += children[process]
    return list(found)


def has_descendant(is_wanted: Spares) -> bool:
    for process in descendants(lambda _: False):
        with suppress(OSError, ValueError, IndexError):
            if is_wanted(describe(process)[1]):
                return True
    return False


def end_all(spares: Spares) -> None:
    """Asks them to end, so that a harness can finish its log, and kills those that do not."""
    left = descendants(spares)
    _signal(left, signal.SIGTERM)
    _signal(left, signal.SIGCONT)
    kill_from = time.monotonic() + GRACE
    while (left := descendants(spares, frozenset(left))) and time.monotonic() < kill_from + GRACE:
        if time.monotonic() > kill_from:
            _signal(left, signal.SIGKILL)
        time.sleep(LOOK_EVERY)


def _signal(processes: list[int], number: int) -> None:
    for process in processes:
        with suppress(OSError):  # it has ended, or is another user's
            os.kill(process, number)


def _living() -> Iterator[tuple[int, int]]:
    """Each process with its parent."""
    if not os.path.exists("/proc/self/stat"):
        listing = subprocess.run(["/bin/ps", "-ax", "-o", "pid=,ppid=,stat="], capture_output=True, check=False)
        rows = (line.split() for line in listing.stdout.splitlines())
        yield from ((int(row[0]), int(row[1])) for row in rows if not row[2].startswith(b"Z"))
        return
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, *_ = file.read().rpartition(b")")[2].split()
            if state != b"Z":
                yield int(name), int(parent)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # a Python that was built without ctypes
            import ctypes

            ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
