"""Reads what is new in a log, without knowing its format."""

import binascii
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from stallwatch.client.errors import UserError
from stallwatch.client.transport import json_object

PIECE_BYTES = 2**19  # and one line more; proxies often refuse a body of more than a megabyte
PIECE_LINES = 2000
MAX_LINE = 64 * 2**20  # bytes, as in the monitor's reader
OVERLAP = 1024  # bytes read again each time, to notice a file that was written anew


class Piece(NamedTuple):
    """Some lines of a log, each a JSON value."""

    lines: list[bytes]
    position: Any
    """Where the log goes on after them, as JSON."""
    is_first: bool = False
    """They follow nothing that was read before."""


class Log(Protocol):
    """A log that a harness may still be writing."""

    path: Path

    def files(self) -> list[Path]:
        """One of these changes when it does."""

    def pieces(self, position: Any) -> Iterator[Piece]:
        """All that follows the position, where None is the start. Raises OSError or UserError."""


def log_in(file: Path) -> Log:
    return Document(file) if file.suffix == ".json" else Lines(file)


class Lines:
    """A file of JSON Lines. One that has changed in any other way than by growing is read anew."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self) -> list[Path]:
        return [self.path]

    def pieces(self, position: Any) -> Iterator[Piece]:
        with self.path.open("rb") as file:
            is_first = not position or _position_at(file, position[0]) != position
            offset = 0 if is_first else position[0]
            while True:
                lines, end = _whole_lines(file, offset)
                if end == offset:
                    return
                yield Piece(lines, _position_at(file, end), is_first)
                offset = end
                is_first = False


class Document:
    """A file with one JSON value, which is written anew as the session goes on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self) -> list[Path]:
        return [self.path]

    def pieces(self, position: Any) -> Iterator[Piece]:
        with self.path.open("rb") as file:
            content = file.read(MAX_LINE + 1)
        if len(content) > MAX_LINE:
            raise UserError(f"It is larger than the limit of {MAX_LINE // 2**20} MiB.")
        yield Piece([content], None, is_first=True)


class Version(NamedTuple):
    """How a log's files stand."""

    signature: str
    written: float


def version_of(log: Log) -> Version | None:
    """None unless it has a plain file."""
    statuses = []
    for file in log.files():
        try:
            status = file.stat()
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            statuses.append(status)
    if not statuses:
        return None
    signature = " ".join(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}" for status in statuses)
    return Version(signature, max(status.st_mtime for status in statuses))


def _position_at(file: BinaryIO, offset: int) -> list[int]:
    start = max(0, offset - OVERLAP)
    file.seek(start)
    return [offset, binascii.crc32(file.read(offset - start))]


def _whole_lines(file: BinaryIO, offset: int) -> tuple[list[bytes], int]:
    """The next piece, and where it ends. A last line counts if it is whole but for its newline."""
    file.seek(offset)
    lines: list[bytes] = []
    end = offset
    while end - offset < PIECE_BYTES and len(lines) < PIECE_LINES and (line := file.readline(MAX_LINE)):
        if len(line) == MAX_LINE:
            while line and not line.endswith(b"\n"):
                line = file.readline(PIECE_BYTES)
            if not line:
                break
        elif line.endswith(b"\n") or json_object(line) is not None:
            lines.append(line)
        else:
            break
        end = file.tell()
    return lines, end
