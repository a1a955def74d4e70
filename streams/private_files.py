"""Writes the files that hold a log's text or a secret."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from stallwatch.monitor.errors import UserError

_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_STANDARD_OUTPUT = 1  # a file descriptor
_STANDARD_ERROR = 2


def write_private(file: Path, text: str | bytes) -> None:
    """Writes a file that only its owner can read, also in place of one that others could.

    What the caller has set up for our output is added to, and keeps its mode: a pipe, a device, the file behind
    standard output, or the summary of a step in GitHub Actions, which the runner may read as another user.
    """
    with open(file, "ab", opener=_for_the_owner) as stream:
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode) and not _is_the_callers(status):
            _shut_others_out(file, stream.fileno(), status)
            stream.truncate(0)
        stream.write(text.encode(errors="replace") if isinstance(text, str) else text)


def _for_the_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _is_the_callers(status: os.stat_result) -> bool:
    places: list[int | str] = [_STANDARD_OUTPUT, _STANDARD_ERROR, os.environ.get("GITHUB_STEP_SUMMARY", "")]
    for place in places:
        with suppress(OSError):
            if os.path.samestat(status, os.stat(place)):
                return True
    return False


def _shut_others_out(file: Path, descriptor: int, status: os.stat_result) -> None:
    if not status.st_mode & _FOR_OTHERS:
        return
    try:
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode) & ~_FOR_OTHERS)
    except OSError:
        # On a file of our own it fails only where the file system has no modes.
        if status.st_uid != os.geteuid():
            raise UserError(f"{file} is another user's, so it cannot be made private; name another file.") from None
