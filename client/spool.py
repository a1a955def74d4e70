"""Delivers to a monitor in order, and keeps on disk what it cannot take now.

An entry is a file: a line with the route, then the body. Its name gives its place in the queue. Whoever comes by sends
the oldest entry and then deletes it. Two may send the same one, which is harmless, since what is sent has ids.
"""

from __future__ import annotations

import binascii
import fcntl
import json
import os
import time
from contextlib import suppress

from stallwatch.client.transport import HOLD, WAIT, Json, json_object, request

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, BinaryIO

MAX_ENTRIES = 5000
MAX_BYTES = 64 * 2**20
MAX_ENTRY_BYTES = 4 * 2**20  # more could not be redacted within a hook's deadline
BACKLOG_SHARE = 0.3  # of a delivery's time, after which no further old entry is begun

_BAD_BODY = (400, 413, 415, 422)
_NOT_NOW = (401, 403, 408, 429, 502, 503, 504)
_HOOK_IDS = ("session_id", "tool_use_id")  # never redacted, or what waited here would not join what was sent at once


class Spool:
    """The queue for one monitor. `connection` has `url`, `token`, the redaction `key` and the `spool` folder.

    A body is JSON objects, one a line, and losses are counted in lines. OSError means that the folder is unwritable.
    """

    def __init__(self, connection: Mapping[str, Any]) -> None:
        self._url: str = connection["url"].rstrip("/")
        self._token: str = connection["token"]
        self._key: str = connection["key"]
        self.folder = os.path.join(connection["spool"], f"{binascii.crc32(self._url.encode()):08x}")

    def deliver(self, route: str, body: bytes, seconds: float, reports_lost: int = 0, hold: str = "") -> Json | None:
        """Sends some of the backlog, and the body if none is left; otherwise it waits here. Gives the answer, if any.

        `reports_lost` is what the body tells of `take_lost`. It is counted again if the body is lost too. With `hold`,
        the answer is awaited as for `ask`.
        """
        start = time.monotonic()
        with suppress(OSError):
            if self.send_backlog(start + seconds * BACKLOG_SHARE, start + seconds):
                left = start + seconds - time.monotonic()
                answer = self.ask(route, body, left, hold) if hold else self.post(route, body, start + seconds)
                if answer is None and reports_lost:
                    self._add_lost(reports_lost)
                return answer
        if not self.put(route, body) and reports_lost:
            self._add_lost(reports_lost)
        return None

    def put(self, route: str, body: bytes) -> bool:
        """Adds an entry with its secrets replaced, or counts it as lost if there is no room."""
        if len(body) <= MAX_ENTRY_BYTES:
            head = json.dumps({"v": 1, "url": self._url, "route": route}).encode()
            with suppress(RecursionError):
                if self._append(head + b"\n" + _redacted(body, self._key)):
                    return True
        self._add_lost(len(body.splitlines()))
        return False

    def backlog(self) -> list[str]:
        """The entries' files, oldest first."""
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        return [f"{self.folder}/{name}" for name in sorted(names) if name.isdecimal()]

    def take_lost(self) -> int:
        """How much was lost since the last call. The caller reports it."""
        if self.lost():
            with suppress(OSError), self._lock():
                lost = self.lost()
                os.remove(f"{self.folder}/lost")
                return lost
        return 0

    def lost(self) -> int:
        try:
            with open(f"{self.folder}/lost", "rb") as file:
                return int(file.read())
        except (OSError, ValueError):
            return 0

    def send_backlog(self, last_start: float, deadline: float) -> bool:
        """Whether all of it went."""
        while backlog := self.backlog():
            for path in backlog:
                if time.monotonic() > last_start:
                    return False
                try:
                    with open(path, "rb") as file:
                        head, body = json_object(file.readline()) or {}, file.read()
                except (FileNotFoundError, PermissionError):
                    head, body = {}, b""
                refused = head.get("url") != self._url or self.post(str(head.get("route")), body, deadline) is None
                if _remove(path) and refused:
                    self._add_lost(len(body.splitlines()) or 1)
        return True

    def ask(self, route: str, body: bytes, seconds: float, hold: str = "") -> Json | None:
        """Posts, and takes signals. `hold` says that the caller `can` wait out a pause, or `does`."""
        headers = {WAIT: f"{seconds:.2f}"} | ({HOLD: hold} if hold else {})
        return self.post(route, body, time.monotonic() + seconds, headers)

    def post(self, route: str, body: bytes, deadline: float, headers: dict[str, str] | None = None) -> Json | None:
        """Gives None if the monitor will never take this body, and raises OSError if it may later."""
        status, answer = request(self._url + route, self._token, body, deadline - time.monotonic(), headers)
        if answer is not None and (200 <= status < 300 or answer.get("accepted")):  # a 422 may have taken most lines
            return answer
        if status in _BAD_BODY:
            return None
        # A 404 or a 500 is this body's fault only if a healthy monitor said it.
        if status >= 400 and status not in _NOT_NOW:
            health, answer = request(self._url + "/v1/ping", self._token, None, deadline - time.monotonic())
            if health == 200 and answer is not None:
                return None
        raise OSError(f"HTTP {status}")

    def _append(self, entry: bytes) -> bool:
        with self._lock():
            backlog = self.backlog()
            if len(backlog) >= MAX_ENTRIES or sum(map(_size, backlog)) + len(entry) > MAX_BYTES:
                return False
            newest = int(os.path.basename(backlog[-1])) if backlog else 0
            self._write(f"{max(time.time_ns(), newest + 1):020}", entry)  # a clock may be set back
        return True

    def _add_lost(self, count: int) -> None:
        with self._lock():
            self._write("lost", b"%d" % (self.lost() + count))

    def _write(self, name: str, content: bytes) -> None:
        with open(f"{self.folder}/draft", "wb", opener=_owner_only) as file:
            file.write(content)
        os.replace(file.name, f"{self.folder}/{name}")

    def _lock(self) -> BinaryIO:
        """Held until the file is closed, and never while the network is waited for."""
        for folder in (os.path.dirname(self.folder), self.folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        file = open(f"{self.folder}/lock", "wb", opener=_owner_only)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        return file


def drain(connection: Mapping[str, Any], seconds: float) -> None:
    """Sends what waits for this connection's monitor, for at most this long. Never raises."""
    deadline = time.monotonic() + seconds
    with suppress(Exception):
        Spool(connection).send_backlog(deadline, deadline)


def _redacted(body: bytes, key: str) -> bytes:
    from stallwatch.client.redact import IDS, Redactor, scrub

    field = Redactor(key.encode(errors="replace")).field
    records = [json.loads(line) for line in body.splitlines() if line.strip()]
    ids = [{name: record[name] for name in IDS + _HOOK_IDS if isinstance(record.get(name), str)} for record in records]
    clean = (scrub("", record, field) | kept for record, kept in zip(records, ids, strict=True))
    return "\n".join(map(json.dumps, clean)).encode()


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:
        return 0


def _remove(path: str) -> bool:
    try:
        os.remove(path)
    except FileNotFoundError:
        return False
    return True
