"""Delivers to a monitor in order, and keeps on disk what it cannot take now.

An entry is a file: a line with the route and its writer's agent token, then the body. Its name gives its place in the
queue. Whoever comes by sends the oldest entry and then deletes it. Two may send the same one, which is harmless, since
what is sent has ids.
"""

from __future__ import annotations

import binascii
import fcntl
import os
import time

from stallwatch.client import gaps, quick
from stallwatch.client.losses import Losses
from stallwatch.client.quick import suppress
from stallwatch.client.transport import HOLD, WAIT, Json, agent_token, json_object, request

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, BinaryIO

MAX_ENTRIES = 5000
MAX_BYTES = 64 * 2**20
LAST_TRY = 10.0  # seconds
BACKLOG_SHARE = 0.3  # of a delivery's time, after which no further old entry is begun

_BAD_BODY = (400, 409, 413, 415, 422)
_NOT_NOW = (408, 429, 502, 503, 504)
_HOOK_IDS = ("session_id", "tool_use_id")  # never redacted, or what waited here would not join what was sent at once


class Spool:
    """The queue for one monitor. `connection` has `url`, `token`, the redaction `key` and the `spool` folder.

    A body is JSON objects, one a line, and losses are counted in lines.
    """

    def __init__(self, connection: Mapping[str, Any]) -> None:
        self._connection = connection
        self._url: str = connection["url"].rstrip("/")
        self._token: str = connection["token"]
        self._key: str = connection["key"]
        self.folder = os.path.join(connection["spool"], f"{binascii.crc32(self._url.encode()):08x}")
        self.losses = Losses(self.folder)

    def prepare(self) -> None:
        """Makes what counting a loss needs, while the disk has room."""
        with suppress(OSError):
            self._make_folder()
            self.losses.reserve()

    def deliver(self, route: str, body: bytes, seconds: float) -> Json | None:
        """Sends some of the backlog, and the body if none is left; otherwise it waits here. Gives the answer, if any.

        A body that cannot wait here takes up to `LAST_TRY` more.
        """
        start = time.monotonic()
        deadline = start + seconds
        with suppress(OSError):
            if self.send_backlog(start + seconds * BACKLOG_SHARE, deadline):
                return self.send(route, body, deadline)
        if self.put(route, body):
            return None
        # A monitor that was only slow may have stored it, and then it must not be counted as lost.
        deadline = time.monotonic() + LAST_TRY
        with suppress(OSError):
            if self.send_backlog(deadline, deadline):
                self.send(route, body, deadline)
                return None
        self.count_lost(route, body.splitlines())
        return None

    def put(self, route: str, body: bytes) -> bool:
        """Adds an entry with its secrets replaced. False if there is no room for it."""
        head = quick.dumps({"v": 1, "url": self._url, "route": route, "token": agent_token(self._token)}).encode()
        try:
            return self._append(head + b"\n" + _redacted(body, self._key))
        except (OSError, RecursionError):
            return False

    def set_aside(self, name: str, body: bytes) -> None:
        """Writes a file beside the entries, with its secrets replaced. It is not sent."""
        content = _redacted(body, self._key)
        with self._lock():
            self._write(name, content)

    def count_lost(self, route: str, lines: Iterable[bytes]) -> None:
        """Each in its own session. Raises OSError if the count cannot be written anywhere."""
        with suppress(OSError):
            self._make_folder()
        for owner, count in gaps.by_owner(route, lines):
            self.losses.add(route, agent_token(self._token), owner, count)

    def backlog(self) -> list[str]:
        """The entries' files, oldest first."""
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        return [f"{self.folder}/{name}" for name in sorted(names) if name.isdecimal()]

    def send_backlog(self, last_start: float, deadline: float) -> bool:
        """Whether all entries went. After them go the gaps, as far as there is time."""
        while backlog := self.backlog():
            for path in backlog:
                if time.monotonic() > last_start:
                    return False
                self._send_entry(path, deadline)
        while time.monotonic() <= last_start and (gap := self.losses.next_gap()):
            self._post_for(gap["token"], gap["route"], gaps.report(gap), deadline)
            self.losses.forget(gap)
        return True

    def send(self, route: str, body: bytes, deadline: float, headers: dict[str, str] | None = None) -> Json | None:
        """Posts, and counts what the monitor refuses as lost."""
        answer = self.post(route, body, deadline, headers)
        self._count_refused(route, body, answer)
        return answer

    def ask(self, route: str, body: bytes, seconds: float, hold: str = "") -> Json | None:
        """Posts, and takes signals. `hold` says that the caller `can` wait out a pause, or `does`."""
        return self.post(route, body, time.monotonic() + seconds, asking(seconds, hold))

    def post(self, route: str, body: bytes, deadline: float, headers: dict[str, str] | None = None) -> Json | None:
        """Gives None if the monitor will never take this body, and raises OSError if it may later."""
        status, answer = request(self._url + route, self._token, body, deadline - time.monotonic(), headers)
        if answer is not None and (200 <= status < 300 or answer.get("accepted")):  # a 422 may have taken most lines
            return answer
        if status in _BAD_BODY:
            return None
        if status in (401, 403):
            raise PermissionError(f"HTTP {status}")
        # A 404 or a 500 is this body's fault only if a healthy monitor said it.
        if status >= 400 and status not in _NOT_NOW:
            health, answer = request(self._url + "/v1/ping", self._token, None, deadline - time.monotonic())
            if health == 200 and answer is not None:
                return None
        raise OSError(f"HTTP {status}")

    def _send_entry(self, path: str, deadline: float) -> None:
        try:
            with open(path, "rb") as file:
                head = json_object(file.readline()) or {}
                body = file.read()
        except (FileNotFoundError, PermissionError):
            head = {}
            body = b""
        route = str(head.get("route"))
        is_whole = head.get("url") == self._url
        answer = self._post_for(head.get("token"), route, body, deadline) if is_whole else None
        if _remove(path):  # of two that sent it, one counts
            self._count_refused(route, body or b"damaged", answer)

    def _post_for(self, token: object, route: str, body: bytes, deadline: float) -> Json | None:
        """With its writer's token, since a session belongs to that. If it is refused, ours may be its successor."""
        if isinstance(token, str) and token and token != agent_token(self._token):
            with suppress(PermissionError):
                return type(self)({**self._connection, "token": token}).post(route, body, deadline)
        return self.post(route, body, deadline)

    def _count_refused(self, route: str, body: bytes, answer: Json | None) -> None:
        match answer:
            case None:
                refused = body.splitlines()
            case {"rejected": list(faults)}:
                numbers = {fault.get("line") for fault in faults if isinstance(fault, dict)}
                refused = [line for number, line in enumerate(body.splitlines(), 1) if number in numbers]
            case _:
                return
        with suppress(OSError):  # or the caller would take the body for unsent
            self.count_lost(route, refused)

    def _append(self, entry: bytes) -> bool:
        with self._lock():
            backlog = self.backlog()
            if len(backlog) >= MAX_ENTRIES or sum(map(_size, backlog)) + len(entry) > MAX_BYTES:
                return False
            newest = int(os.path.basename(backlog[-1])) if backlog else 0
            self._write(f"{max(time.time_ns(), newest + 1):020}", entry)  # a clock may be set back
        return True

    def _write(self, name: str, content: bytes) -> None:
        draft = f"{self.folder}/draft"
        try:
            with open(draft, "wb", opener=_owner_only) as file:
                file.write(content)
            os.replace(draft, f"{self.folder}/{name}")
        except OSError:
            _remove(draft)  # half of an entry would keep the last of the room
            raise

    def _make_folder(self) -> None:
        for folder in (os.path.dirname(self.folder), self.folder):
            os.makedirs(folder, 0o700, exist_ok=True)

    def _lock(self) -> BinaryIO:
        """Held until the file is closed, and never while the network is waited for."""
        self._make_folder()
        file = open(f"{self.folder}/lock", "wb", opener=_owner_only)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        return file


def drain(connection: Mapping[str, Any], seconds: float) -> None:
    """Sends what waits for this connection's monitor, for at most this long. Never raises."""
    deadline = time.monotonic() + seconds
    with suppress(Exception):
        Spool(connection).send_backlog(deadline, deadline)


def asking(seconds: float, hold: str) -> dict[str, str]:
    """The headers of a request that may be answered with a signal."""
    return {WAIT: f"{seconds:.2f}"} | ({HOLD: hold} if hold else {})


def _redacted(body: bytes, key: str) -> bytes:
    from stallwatch.client.redact import IDS, Redactor, redact_by_context, scrub

    redactor = Redactor(key.encode(errors="replace"))
    records = [quick.loads(line) for line in body.splitlines() if line.strip()]
    ids = [{name: record[name] for name in IDS + _HOOK_IDS if isinstance(record.get(name), str)} for record in records]
    scrubbed = (scrub("", redact_by_context(redactor, record), redactor.field) for record in records)
    clean = (record | kept for record, kept in zip(scrubbed, ids, strict=True))
    return "\n".join(map(quick.dumps, clean)).encode()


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
