"""Keeps two `watch` processes on one store from following the same logs.

Each would store every other piece of a session, and so have to rebuild the session for each piece.
"""

import fcntl
import logging
import os
from pathlib import Path
from typing import TextIO

from stallwatch.monitor.text import digest, excerpt

log = logging.getLogger(__name__)


class OtherWatches:
    """The locks that this process holds against the others. The system frees them when it ends, however it does."""

    def __init__(self, data: Path, store: str, address: str) -> None:
        self._folder = data / "locks"
        self._store = store
        self._own_name = f"{address}, process {os.getpid()}"
        self._held: dict[str, TextIO] = {}
        self._left_to_others: set[Path] = set()

    def warn_if_any(self) -> None:
        if other := self._take(""):
            log.warning(
                "Another `watch` uses this store (%s). The settings of this one now hold for both. "
                "A session whose events reach both costs several times the CPU; give one of them its own --data.",
                other,
            )

    def leave_to_us(self, root: Path) -> bool:
        """Whether this process is the one to follow the file or folder."""
        other = self._take(os.path.realpath(root))
        if other and root not in self._left_to_others:
            self._left_to_others.add(root)
            log.info("Another `watch` follows %s (%s). This one takes over when that ends.", root, other)
        return other is None

    def _take(self, name: str) -> str | None:
        """Gives the name of the process that has the lock, or None if that is this one."""
        if name in self._held:
            return None
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = (self._folder / digest(ascii(self._store), ascii(name))).open("a+", errors="replace")
        except OSError:
            return None  # it is better to read a log twice than not at all
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.truncate(0)
            print(self._own_name, file=file, flush=True)
        except BlockingIOError:
            with file:
                file.seek(0)
                return excerpt(file.read(), 200) or "it is just starting"
        except OSError:
            pass  # a file system without locks, or a full one
        self._held[name] = file
        return None
