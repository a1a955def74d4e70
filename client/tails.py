"""Reads the end of a file that a harness writes, however long that has grown."""

from __future__ import annotations

import os

from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

TAIL = 2**18  # bytes


def tail(path: object) -> bytes:
    """Nothing, unless `path` names a plain file."""
    if not (isinstance(path, str) and os.path.isfile(path)):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL))
        return file.read(TAIL)


def last_lines(path: object) -> Iterator[dict[str, Any]]:
    """The records at the end of a file of JSON Lines, the last first."""
    return filter(None, map(json_object, reversed(tail(path).split(b"\n"))))
