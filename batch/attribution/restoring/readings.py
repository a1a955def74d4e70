"""Tells which of some files a command has read, by their times of access. The others cannot have swayed it."""

import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from stallwatch.batch.attribution.restoring.trees import Folder
from stallwatch.batch.attribution.runners.box import Box

_LONG_AGO = 10**9  # nanoseconds; by default Linux notes an access only if the last is older than the file's content


@asynccontextmanager
async def watching(box: Box, folder: Folder, paths: Collection[str]) -> AsyncIterator[list[str]]:
    """Gives a list that afterwards holds those that were read, changed or not there.

    Where the file system keeps no such times, it holds them all.
    """
    read: list[str] = []
    can_tell = bool(paths) and await _notes_access(box)
    marks = {path: _mark(folder.inside(path)) for path in paths} if can_tell else {}
    yield read
    read += [path for path in paths if not marks.get(path) or marks[path] != _times(folder.inside(path))]


async def _notes_access(box: Box) -> bool:
    name = f".probe-{os.urandom(8).hex()}"
    probe = box.files / name
    probe.write_text("probe")
    try:
        mark = _mark(probe)
        await box.run(f"cat {name}", box.top)
        return mark != _times(probe)
    finally:
        probe.unlink()


def _mark(file: Path | None) -> tuple[int, int] | None:
    if times := _times(file):
        with suppress(OSError):
            assert file
            os.utime(file, ns=(_LONG_AGO, times[1]), follow_symlinks=False)
            return _times(file)
    return None


def _times(file: Path | None) -> tuple[int, int] | None:
    try:
        status = file.lstat() if file else None
    except OSError:
        return None
    return (status.st_atime_ns, status.st_mtime_ns) if status else None
