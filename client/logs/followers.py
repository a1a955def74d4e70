"""A process that follows a data folder's logs for a monitor holds a lock. While it does, hooks need not send them."""

from __future__ import annotations

import binascii
import fcntl
import os
import time

from stallwatch.client.transport import address_of, is_loopback

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, BinaryIO

TRIES = 5  # a hook that looks at the lock has it for a moment


def announce(data: os.PathLike[str], url: str) -> BinaryIO:
    """Says that this process follows the logs, until the file is closed."""
    path = _lock_file(os.fspath(data), url)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    file = open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    for _ in range(TRIES):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            time.sleep(0.01)
    return file


def is_followed(connection: Mapping[str, Any]) -> bool:
    try:
        with open(_lock_file(os.path.dirname(connection["spool"]), connection["url"]), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _lock_file(data: str, url: str) -> str:
    """This machine has several names, so a monitor on it is known by its port."""
    name = address_of(url)[1] if is_loopback(url) else f"{binascii.crc32(url.rstrip('/').encode()):08x}"
    return f"{data}/followers/{name}"
