"""Reads what is new in a log since the last time.

No position is stored. A log that changed while nobody watched is read again from its start,
and the journal drops the events that it knows by their ids.
"""

import io
from collections.abc import Iterator
from pathlib import Path

from stallwatch.monitor.events import Event
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader, Problem, Told
from stallwatch.streams.logs.containers.base import Container
from stallwatch.streams.logs.files import CHUNK, clock, container_pieces, last_written
from stallwatch.streams.logs.packing import open_log

OVERLAP = 1024  # bytes read again each time, to notice a file that was truncated and has grown back


class FilePosition:
    """How far a file has been read. One that has changed in any other way than by growing is read anew."""

    unfinished: Problem | None
    """What is wrong with a document that may still be half-written."""
    _offset: int
    _last_bytes: bytes

    def __init__(self, path: Path, intake: Intake) -> None:
        self._path = path
        self._intake = intake
        self._told: Told | None = None
        self.reader = LogReader(str(path), intake, clock)
        self._rewind()

    def advance(self) -> Iterator[list[Event | Problem]]:
        with open_log(self._path) as file:
            if not self._has_only_grown(file):
                self._rewind()
            file.seek(self._offset)
            while chunk := file.read1(CHUNK):
                self._offset += len(chunk)
                self._last_bytes = (self._last_bytes + chunk)[-OVERLAP:]
                yield list(self.reader.feed(chunk, last_written(self._path)))
        yield list(self.reader.pause(last_written(self._path)))
        if self.reader.format is None and self._offset:
            items = list(self.reader.finish(last_written(self._path)))
            if self.reader.format:
                yield items
            else:
                self.unfinished = next((item for item in items if isinstance(item, Problem)), None)

    def _has_only_grown(self, file: io.BufferedIOBase) -> bool:
        if self.reader.format is None or self.reader.is_document:
            return False
        file.seek(self._offset - len(self._last_bytes))
        return file.read(len(self._last_bytes)) == self._last_bytes

    def _rewind(self) -> None:
        if self._told is None and self.reader.is_document:  # not sooner, since most are read only once
            self._told = Told()
        self.reader = LogReader(str(self._path), self._intake, clock, self._told)
        self.unfinished = None
        self._offset = 0
        self._last_bytes = b""


class ContainerPosition:
    """How far a container has been read, which the container itself remembers."""

    unfinished: Problem | None = None

    def __init__(self, kind: type[Container], path: Path, intake: Intake) -> None:
        self.reader = LogReader(str(path), intake, clock)
        self._container = kind(path)

    def advance(self) -> Iterator[list[Event | Problem]]:
        return map(list, container_pieces(self._container, self.reader))
