"""The sessions whose logs are sent. Each has a folder in the spool, which says how far it has come."""

from __future__ import annotations

import binascii
import fcntl
import os

from stallwatch.client import quick
from stallwatch.client.spool import Spool
from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

_NOTE = "session.json"


class NotedSession:
    """A session, and the log that its hooks name. Whoever holds its lock sends its logs."""

    def __init__(self, folder: str, id: str, log: str | None) -> None:
        self.folder = folder
        self.id = id
        self.log = log
        self._lock: int | None = None

    @classmethod
    def at(cls, folder: str) -> NotedSession | None:
        try:
            with open(f"{folder}/{_NOTE}", "rb") as file:
                note = json_object(file.read()) or {}
        except OSError:
            return None
        log = note.get("log")
        return cls(folder, str(note["id"]), log if isinstance(log, str) else None) if "id" in note else None

    def touch(self) -> None:
        """Says that a hook has been called now."""
        try:
            os.utime(f"{self.folder}/{_NOTE}")
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
            os.makedirs(self.folder, 0o700, exist_ok=True)
            draft = f"{self.folder}/draft-{os.getpid()}"
            with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(quick.dumps({"v": 1, "id": self.id, "log": self.log}))
            os.replace(draft, f"{self.folder}/{_NOTE}")

    def touched(self) -> float:
        """When its last hook was called, in seconds since 1970."""
        try:
            return os.path.getmtime(f"{self.folder}/{_NOTE}")
        except OSError:
            return 0.0

    def lock(self) -> bool:
        """False if another has it."""
        lock = os.open(f"{self.folder}/lock", os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return False
        self._lock = lock
        return True

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def note(connection: Mapping[str, Any], harness: str, session: str, named: object) -> NotedSession:
    """`named` is what a hook's payload gives as the session's log."""
    log = os.path.realpath(named) if named and isinstance(named, str) else None
    name = _checksum(session) + _checksum(f"{session} {log}")
    noted = NotedSession(f"{folder_of_sessions(connection, harness)}/{name}", session, log)
    noted.touch()
    return noted


def noted_sessions(connection: Mapping[str, Any], harness: str) -> Iterator[NotedSession]:
    folder = folder_of_sessions(connection, harness)
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return filter(None, (NotedSession.at(f"{folder}/{name}") for name in names))


def folder_of_sessions(connection: Mapping[str, Any], harness: str) -> str:
    """One for each token, since a session belongs to that."""
    return f"{Spool(connection).folder}/logs-{harness}-{_checksum(connection['token'])}"


def _checksum(text: str) -> str:
    return f"{binascii.crc32(text.encode(errors='replace')):08x}"
