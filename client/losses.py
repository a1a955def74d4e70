"""Counts what a spool has lost, by session, until the monitor has been told.

The usual cause of a loss is a full disk, so counting must need no room. The file is made ahead, padded with spaces and
overwritten in place. Where that fails too, as on a disk that copies on writing, a second file outside it takes over.
"""

from __future__ import annotations

import binascii
import fcntl
import os
import time

from stallwatch.client import quick
from stallwatch.client.quick import suppress
from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

RESERVED = 32 * 2**10  # bytes; enough for about a hundred sessions
MAX_GAPS = 2000  # so that hooks stay quick if the monitor never returns; later sessions are only in the total
ELSEWHERE = ("/dev/shm", "/tmp")  # not from the environment, in which a hook and `watch` differ


class Losses:
    """The losses of one spool folder.

    A gap is a JSON object with an `id`, the `route`, `token` and `owner` of what was lost, and the number `lost`. Once
    it is `sealed` for sending it no longer grows, so sending it twice counts it once.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        elsewhere = next(filter(os.path.isdir, ELSEWHERE), folder)
        name = f"stallwatch-{os.geteuid()}-{binascii.crc32(os.fsencode(folder)):08x}.losses"
        self._files = (f"{folder}/losses", f"{elsewhere}/{name}")

    def reserve(self) -> None:
        """Takes the room for counting while there is some."""
        with suppress(OSError), _Edited(self._files[0], create=True):
            pass

    def add(self, route: str, token: str, owner: dict[str, str] | None, count: int) -> None:
        """`owner` has the fields that name the session, if it is known. Raises OSError if nothing can be written."""
        try:
            _add(self._files[0], route, token, owner, count)
        except OSError:
            _add(self._files[1], route, token, owner, count)

    def total(self) -> int:
        """All that was ever lost, reported or not."""
        total = sum(ledger["total"] for ledger in self._ledgers())
        with suppress(OSError, ValueError), open(f"{self._folder}/lost", "rb") as file:
            total += int(file.read())  # an older forwarder counted here, without the sessions
        return total

    def unreported(self) -> int:
        return sum(gap["lost"] for ledger in self._ledgers() for gap in ledger["gaps"])

    def next_gap(self) -> dict[str, Any] | None:
        """The oldest, sealed. It stays until `forget` is called."""
        for file in self._files:
            with suppress(OSError), _Edited(file) as ledger:
                gap: dict[str, Any] | None = next(iter(ledger["gaps"]), None)
                if gap:
                    gap["sealed"] = True
                    return gap
        return None

    def forget(self, gap: dict[str, Any]) -> None:
        for file in self._files:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError), _Edited(file) as ledger:
                ledger["gaps"] = [other for other in ledger["gaps"] if other["id"] != gap["id"]]

    def _ledgers(self) -> Iterator[dict[str, Any]]:
        for file in self._files:
            with suppress(OSError), _Edited(file) as ledger:
                yield ledger


def _add(file: str, route: str, token: str, owner: dict[str, str] | None, count: int) -> None:
    with _Edited(file, create=True) as ledger:
        ledger["total"] += count
        for gap in ledger["gaps"]:
            if (gap["route"], gap["owner"]) == (route, owner) and not gap["sealed"]:
                gap["lost"] += count
                return
        if owner and len(ledger["gaps"]) < MAX_GAPS:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            gap = {"id": os.urandom(12).hex(), "time": now, "route": route, "token": token, "owner": owner}
            ledger["gaps"].append(gap | {"lost": count, "sealed": False})


class _Edited:
    """For a `with` block: the file's content, locked. What the block changes is written back."""

    def __init__(self, file: str, create: bool = False) -> None:
        self._file = file
        self._create = create

    def __enter__(self) -> dict[str, Any]:
        self._descriptor = os.open(self._file, os.O_RDWR | os.O_NOFOLLOW | (os.O_CREAT if self._create else 0), 0o600)
        try:
            if os.path.dirname(self._file) in ELSEWHERE and os.fstat(self._descriptor).st_uid != os.geteuid():
                raise PermissionError(f"{self._file} is another user's")
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._before = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
        except BaseException:
            os.close(self._descriptor)
            raise
        self._ledger = json_object(self._before) or {"v": 1, "total": 0, "gaps": []}
        return self._ledger

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            after = quick.dumps(self._ledger).encode()
            if not error and after != self._before.rstrip() and (self._create or self._ledger["total"]):
                after = after.ljust(max(RESERVED, len(self._before)))
                # It grows first, so that a lack of room leaves the old content whole.
                _write(self._descriptor, b" " * (len(after) - len(self._before)), len(self._before))
                _write(self._descriptor, after, 0)
        finally:
            os.close(self._descriptor)


def _write(descriptor: int, content: bytes, offset: int) -> None:
    while content:
        written = os.pwrite(descriptor, content, offset)
        content = content[written:]
        offset += written
