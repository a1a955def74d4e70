"""What a container is: a log that is not one file of JSON, such as a database or a folder with a file an event."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from stallwatch.monitor.readers.base import Json


class Container(Protocol):
    def __init__(self, path: Path) -> None: ...

    @staticmethod
    def holding(path: Path) -> Path | None:
        """The container that this file is, or is part of. It is asked about every file, so it must be quick."""

    def new_records(self) -> Iterator[Json]:
        """What was added or changed since the last call, in order, as records that a `Format` recognises.

        It never changes the container. It raises OSError or UserError if that cannot be read.
        """
