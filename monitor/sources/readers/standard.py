"""Reads stallwatch's own events."""

from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.events import OWN_TYPES
from stallwatch.monitor.sources.readers.base import Json


class Standard:
    """Our own events, one a line, as `convert` writes them."""

    name: ClassVar[str] = "standard events"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        pass

    @staticmethod
    def recognises(record: Json) -> bool:
        return {"v", "id", "session"} <= record.keys()

    def read(self, record: Json) -> Iterator[Json]:
        # Whoever can write a log must not steer by it.
        if record.get("type") not in ("signal", "receipt", *OWN_TYPES):
            yield record
