"""The private folder of snapshots. Each session has a folder of its own in it, so that it can be deleted whole.

SESSION/TIME.json   a snapshot
SESSION/blobs/HASH  the content of a file, shared by that session's snapshots
SESSION/*.patch     what a bisection has made of them
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress

TYPE_CHECKING = False  # a snapshot races the agent's first edit, and `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

MAX_AGE = 14 * 86_400  # seconds since a session's folder was last added to; git keeps lost commits no longer
MAX_BYTES = 2**30
MAX_SESSION_BYTES = 2**28
# Backup programs pass over a folder with this file: https://bford.info/cachedir/
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n"


class SnapshotStore:
    """The snapshots of all sessions. Only their owner can enter the folders or read the files."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)

    def path(self, session: str, *names: str) -> str:
        own = hashlib.sha256(session.encode(errors="replace")).hexdigest()[:32]
        return os.path.join(self.folder, own, *names)

    def prepare(self, session: str) -> None:
        """Makes the session's folder. Nothing else does, so a deletion is not undone by a snapshot under way."""
        for folder in (os.path.dirname(self.folder), self.folder, self.path(session), self.path(session, "blobs")):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.chmod(self.folder, 0o700)
        if not os.path.exists(tag := os.path.join(self.folder, "CACHEDIR.TAG")):
            _write(tag, _CACHE_TAG)

    def add_blob(self, session: str, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not os.path.exists(path := self.path(session, "blobs", digest)):
            _write(path, content)
        return digest

    def add(self, session: str, snapshot: dict[str, Any]) -> None:
        self.write(session, f"{snapshot['began']:017.6f}.json", json.dumps(snapshot).encode())

    def write(self, session: str, name: str, content: bytes) -> str:
        """Gives the file's path."""
        _write(path := self.path(session, name), content)
        return path

    def files(self, session: str) -> list[str]:
        """Those of its snapshots, oldest first."""
        return sorted(entry.path for entry in _entries(self.path(session)) if entry.name.endswith(".json"))

    def room(self, session: str) -> int:
        """The bytes that the session may still add."""
        return MAX_SESSION_BYTES - _size(self.path(session))

    def delete(self, sessions: Iterable[str]) -> None:
        for session in sessions:
            shutil.rmtree(self.path(session), ignore_errors=True)

    def prune(self) -> None:
        """Deletes the folders that are too old, and then the oldest until the rest fit."""
        folders = []
        for entry in _entries(self.folder):
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.stat().st_mtime, entry.path))
        total = 0
        for changed, folder in sorted(folders, reverse=True):
            total += _size(folder)
            if total > MAX_BYTES or changed < time.time() - MAX_AGE:
                shutil.rmtree(folder, ignore_errors=True)


def _write(path: str, content: bytes) -> None:
    """The file appears whole or not at all."""
    draft = f"{path}.{os.urandom(6).hex()}"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _size(folder: str) -> int:
    total = 0
    for entry in _entries(folder):
        with suppress(OSError):
            total += _size(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat().st_size
    return total
