"""Finds log files and reads them once, from start to end."""

import gzip
import io
import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.intake import Intake
from stallwatch.monitor.readers.log import STDIN, LogReader, NotALog, Problem
from stallwatch.streams.logs.containers import container_of
from stallwatch.streams.logs.containers.base import Container
from stallwatch.streams.logs.manifest import Manifest
from stallwatch.streams.parallel import cores, in_parallel

Result = TypeVar("Result")

CHUNK = 2**18
BYTES_FOR_A_PROCESS = 2**23  # reading them takes about as long as starting one
MAX_PACKING = 200
ALWAYS_UNPACKED = 2**23
READ_ERRORS = (OSError, EOFError, zlib.error, UserError)


def files_below(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Regular files only: reading a pipe that lies in the folder would never end."""
    walked = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in walked:
            folders.clear()
            continue
        walked.add(real)
        folders.sort()
        yield from filter(os.path.isfile, (Path(parent, name) for name in sorted(names)))


class _Unpacking(gzip.GzipFile):
    """A file of a few megabytes can unpack to gigabytes, and take hours to read."""

    def __init__(self, packed: io.BufferedIOBase) -> None:
        self._packed = _Counted(packed)
        super().__init__(fileobj=self._packed, mode="rb")

    def read1(self, size: int = -1) -> bytes:
        chunk = super().read1(size)
        if self.tell() > max(ALWAYS_UNPACKED, MAX_PACKING * self._packed.count):
            raise UserError(f"it unpacks to more than {MAX_PACKING} times its size; if it is a log, unpack it first")
        return chunk


class _Counted(io.BufferedIOBase):
    """A pipe cannot tell how much was read from it."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self.count = 0

    def read(self, size: int | None = -1) -> bytes:
        self.count += len(chunk := self._file.read(size))
        return chunk

    def seek(self, offset: int, whence: int = 0) -> int:
        self.count = self._file.seek(offset, whence)
        return self.count


@contextmanager
def open_log(path: Path) -> Iterator[io.BufferedIOBase]:
    with open(0, "rb", closefd=False) if str(path) == "-" else open(path, "rb") as file:
        yield _Unpacking(file) if file.peek(2).startswith(b"\x1f\x8b") else file


def source_name(path: Path) -> str:
    return STDIN if str(path) == "-" else os.path.abspath(path)


def unreadable(source: str, error: Exception) -> Problem:
    if isinstance(error, UserError):
        return Problem(source, None, str(error).removeprefix(f"{source}: ").rstrip("."))
    cause = error.strerror.lower() if isinstance(error, OSError) and error.strerror else "the gzip data is damaged"
    return Problem(source, None, cause)


def events_of(items: Iterable[Event | Problem], report: Callable[[Problem], None]) -> list[Event]:
    events = []
    for item in items:
        if isinstance(item, Problem):
            report(item)
        else:
            events.append(item)
    return events


class _File(NamedTuple):
    path: Path
    container: type[Container] | None
    folder: Path | None
    """In which it was found. None if the user named it."""


class Logs:
    """The logs at the paths that a user gave. What is wrong with one is reported, and the others are still read."""

    def __init__(self, paths: Iterable[Path], intake: Intake, manifest: Manifest, say: Callable[[str], None]) -> None:
        self.files_reached = 0
        self._faults = 0
        self._paths = list(paths)
        self._intake = intake
        self._manifest = manifest
        self._say = say
        self._passed_over: Counter[Path | None] = Counter()

    @property
    def faulty(self) -> bool:
        return self._faults > 0

    def count_files(self) -> int:
        """What `files_reached` will come to."""
        return len(self._files)

    def __iter__(self) -> Iterator[Iterator[list[Event]]]:
        """For each file, its events in batches, as they are read."""
        return self._tallied(map(self._read, self._files))

    def batches(self) -> Iterator[list[Event]]:
        return (batch for file in self for batch in file if batch)

    def map(self, work: Callable[[Iterable[Event]], Result]) -> Iterator[Result]:
        """What `work` makes of each file's events, in their order. It runs on all cores if there is much to read."""
        on_disk = [file.path for file in self._files if file.container or _is_regular(file.path)]
        processes = min(cores(), len(on_disk), sum(map(os.path.getsize, on_disk)) // BYTES_FOR_A_PROCESS)
        if processes < 2 or len(on_disk) < len(self._files):  # another process cannot read our pipes
            return (work(chain.from_iterable(batches)) for batches in self)
        apart = partial(self._apart, self._intake, self._manifest, work)
        return self._tallied(self._adopt(*done) for done in in_parallel(apart, self._files, processes))

    @cached_property
    def _files(self) -> list[_File]:
        files: dict[_File, None] = {}  # all the files of a container are one log
        for path in self._paths:
            folder = path if _is_folder(path) else None
            found = (
                files_below(path, lambda error: self._report(unreadable(error.filename, error))) if folder else [path]
            )
            for file in found:
                kind, place = (os.path.isfile(file) and container_of(file)) or (None, file)
                files[_File(place, kind, folder)] = None
        return list(files)

    def _tallied(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self.files_reached += 1
            yield result
        found = Counter(file.folder for file in self._files)
        for folder in filter(_is_folder, self._paths):
            if found[folder] == (passed_over := self._passed_over[folder]):
                self._report(Problem(str(folder), None, "the folder holds no log in a known format"))
            elif passed_over:
                self._say(f"{folder}: passed over {passed_over} of {found[folder]} files, which are no logs.")
        if missing := self._manifest.missing():
            self._say(missing)

    @classmethod
    def _apart(
        cls, intake: Intake, manifest: Manifest, work: Callable[[Iterable[Event]], Result], file: _File
    ) -> tuple[Result, list[str], int, Counter[Path | None]]:
        said: list[str] = []
        logs = cls([], intake, manifest, said.append)
        return work(chain.from_iterable(logs._read(file))), said, logs._faults, logs._passed_over

    def _adopt(self, result: Result, said: list[str], faults: int, passed_over: Counter[Path | None]) -> Result:
        for message in said:
            self._say(message)
        self._faults += faults
        self._passed_over += passed_over
        return result

    def _read(self, file: _File) -> Iterator[list[Event]]:
        path, kind, folder = file
        source = source_name(path)
        reader = LogReader(source, self._intake)
        sessions: dict[str, Event] = {}
        faults = self._faults
        try:
            for items in container_pieces(kind(path), reader) if kind else _file_pieces(path, reader):
                batch = events_of(items, self._report)
                sessions |= {event.session: event for event in batch}
                yield batch
            if not sessions and faults == self._faults:
                raise NotALog("it holds no session")
        except NotALog as error:
            self._passed_over[folder] += 1
            if folder is None:
                self._report(Problem(source, None, str(error)))
        except READ_ERRORS as error:
            self._report(unreadable(source, error))
        for last in sessions.values():
            yield [self._intake.admit(draft, datetime.now(UTC)) for draft in self._manifest.events(path, last)]

    def _report(self, problem: Problem) -> None:
        self._faults += not problem.harmless
        self._say(str(problem))


def _is_regular(path: Path) -> bool:
    return str(path) != "-" and not os.path.abspath(path).startswith("/dev/") and os.path.isfile(path)


def _is_folder(path: Path) -> bool:
    return str(path) != "-" and os.path.isdir(path)


def _file_pieces(path: Path, reader: LogReader) -> Iterator[Iterator[Event | Problem]]:
    with open_log(path) as file:
        while chunk := file.read1(CHUNK):
            yield reader.feed(chunk, last_written(path))
    yield reader.finish(last_written(path))


def container_pieces(container: Container, reader: LogReader) -> Iterator[Iterator[Event | Problem]]:
    for record in container.new_records():
        yield reader.feed(json.dumps(record).encode() + b"\n", datetime.now(UTC))


def last_written(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC) if path.is_file() else datetime.now(UTC)
