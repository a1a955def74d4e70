"""Opens a log that may be packed with gzip or zstd."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.readers.log import NotALog
from stallwatch.streams.store.in_use import database_using

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_PACKING = 200  # times its packed size, to which a file may unpack
ALWAYS_UNPACKED = 2**23  # bytes that are allowed however small the file
ZstdError = zstd.ZstdError
READ_ERRORS = (OSError, EOFError, zlib.error, ZstdError, UserError)
_GZIP = b"\x1f\x8b"
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or a skippable one as pzstd writes first


def unpacked(frame: bytes, longest: int) -> bytes:
    """The data in one zstd frame, cut off after `longest` bytes."""
    return zstd.ZstdDecompressor().decompress(frame, longest)


@contextmanager
def open_log(path: Path) -> Iterator[io.BufferedIOBase]:
    """Gives the unpacked bytes. The path `-` is standard input."""
    is_stdin = str(path) == "-"
    if not is_stdin and database_using(path):  # to close such a file would cancel SQLite's locks on it
        raise NotALog("it is part of a SQLite database")
    with open(0, "rb", closefd=False) if is_stdin else open(path, "rb") as file:
        start = file.peek(4)
        packed = _Counted(file)
        if start.startswith(_GZIP):
            yield _Limited(gzip.GzipFile(fileobj=packed, mode="rb"), packed)
        elif _ZSTD.match(start):
            yield _Limited(zstd.ZstdFile(packed), packed)
        else:
            yield file


class _Counted(io.BufferedIOBase):
    """A file that counts the bytes read from it, which a pipe cannot tell."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self.count = 0

    def read(self, size: int | None = -1) -> bytes:
        return self._counted(self._file.read(size))

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        self.count = self._file.seek(offset, whence)
        return self.count

    def _counted(self, chunk: bytes) -> bytes:
        self.count += len(chunk)
        return chunk


class _Limited(_Counted):
    """Unpacked data, up to a limit. A file of a few megabytes can unpack to gigabytes, and take hours to read."""

    def __init__(self, unpacked: io.BufferedIOBase, packed: _Counted) -> None:
        super().__init__(unpacked)
        self._packed = packed

    def read1(self, size: int = -1) -> bytes:
        return self._counted(self._file.read1(size))

    def _counted(self, chunk: bytes) -> bytes:
        if self.count + len(chunk) > max(ALWAYS_UNPACKED, MAX_PACKING * self._packed.count):
            raise UserError(f"it unpacks to more than {MAX_PACKING} times its size; if it is a log, unpack it first")
        return super()._counted(chunk)
