"""Finds log files and reads them once, from start to end."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.intake import Intake
from stallwatch.monitor.readers.log import STDIN, LogReader, NotALog, Problem
from stallwatch.streams.containers import container_of
from stallwatch.streams.containers.base import Container
from stallwatch.streams.manifest import Manifest

CHUNK = 2**18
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


@contextmanager
def open_log(path: Path) -> Iterator[io.BufferedIOBase]:
    with open(0, "rb", closefd=False) if str(path) == "-" else open(path, "rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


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


class Logs:
    """The logs at the paths that a user gave. What is wrong with one is reported, and the others are still read."""

    def __init__(self, paths: Iterable[Path], intake: Intake, manifest: Manifest, say: Callable[[str], None]) -> None:
        self.files_reached = 0
        self._faults = 0
        self._paths = paths
        self._intake = intake
        self._manifest = manifest
        self._say = say
        self._passed_over = 0

    @property
    def faulty(self) -> bool:
        return self._faults > 0

    def count_files(self) -> int:
        """What `files_reached` will come to."""
        return sum(sum(1 for _ in files_below(path)) if _is_folder(path) else 1 for path in self._paths)

    def __iter__(self) -> Iterator[Iterator[list[Event]]]:
        """For each file, its events in batches, as they are read."""
        for path in self._paths:
            if not _is_folder(path):
                self.files_reached += 1
                yield self._read(path, container_of(path) if os.path.isfile(path) else None, named=True)
                continue
            self._passed_over = found = 0
            containers = set()
            for file in files_below(path, lambda error: self._report(unreadable(error.filename, error))):
                found += 1
                self.files_reached += 1
                if (container := container_of(file)) not in containers:
                    containers |= {container} - {None}
                    yield self._read(file, container, named=False)
            if found == self._passed_over:
                self._report(Problem(str(path), None, "the folder holds no log in a known format"))
            elif self._passed_over:
                self._say(f"{path}: passed over {self._passed_over} of {found} files, which are no logs.")
        if missing := self._manifest.missing():
            self._say(missing)

    def batches(self) -> Iterator[list[Event]]:
        return (batch for file in self for batch in file if batch)

    def _read(self, path: Path, container: tuple[type[Container], Path] | None, named: bool) -> Iterator[list[Event]]:
        kind, path = container or (None, path)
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
            self._passed_over += 1
            if named:
                self._report(Problem(source, None, str(error)))
        except READ_ERRORS as error:
            self._report(unreadable(source, error))
        for last in sessions.values():
            yield [self._intake.admit(draft, datetime.now(UTC)) for draft in self._manifest.events(path, last)]

    def _report(self, problem: Problem) -> None:
        self._faults += not problem.harmless
        self._say(str(problem))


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
