"""The SQLite databases that this process has open, whose files nothing else in it may open.

POSIX takes all of a process's locks on a file away when it closes any descriptor of that file. The next process that
leaves the database then believes that it was the last, and deletes the write-ahead log with what was acknowledged.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

_SUFFIXES = ("", "-wal", "-shm", "-journal")

_lock = threading.RLock()
_in_use: WeakSet["InUse"] = WeakSet()


class InUse:
    """A mark on a database, which lasts until it is released or no longer referred to. Set it before connecting."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(os.path.realpath(path))  # SQLite keeps its other files beside a link's target
        with _lock:
            _in_use.add(self)

    def close(self) -> None:
        with _lock:
            _in_use.discard(self)


def database_using(file: Path) -> Path | None:
    """The open database that this file is a part of, under whichever name, link or mount it was found."""
    with _lock:
        databases = {mark.path for mark in _in_use}
    if not databases:
        return None
    identity = _identity(file)
    if identity is None:
        return None
    for database in databases:
        if any(_identity(f"{database}{suffix}") == identity for suffix in _SUFFIXES):
            return database
    return None


@contextmanager
def no_new_connections() -> Iterator[None]:
    """Lets a thread ask `database_using` and then glance at the file, without another one connecting in between."""
    with _lock:
        yield


def _identity(file: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
