"""Where a log is cut, whichever harness wrote it."""

import gzip
import json
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall, Trajectory
from stallwatch.monitor.text import json_text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Json = dict[str, Any]
Side = Literal["model", "input"]


class Place(NamedTuple):
    """The numbers of the records that hold a step's call and its result."""

    call: int
    result: int


class Exchange(NamedTuple):
    """A step for a log that is written from the events, with the prompts that came before it."""

    prompts: list[str]
    said: str
    id: str
    call: ToolCall
    step: LoggedStep


class Conversation(ABC):
    """The log of one session."""

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.records = records_of(Path(trajectory.facts.get("source") or ""))
        self.ids = [step.call_id or "" for step in trajectory.steps]
        places = self._places()
        self.is_original = all(id in places for id in self.ids)
        if not self.is_original:
            self.ids = [f"call_{number}" for number in range(1, len(self.ids) + 1)]
            self.records = list(self._written(self._exchanges()))
            places = self._places()
        self.places = [places[id] for id in self.ids]

    def after(self, prefix: int, is_last: bool) -> list[Json]:
        """The records that the model had read when it chose the next step, or the prefix `is_last` in its turn."""
        end = max((place.result + 1 for place in self.places[:prefix]), default=0)
        if not is_last:
            end = max(end, self._start_of_reply(self.places[prefix].call))
        return self._resumable([*self._without_later_steps(prefix, end), *self._late_reports(end)])

    def _start_of_reply(self, call: int) -> int:
        start = call
        for number in reversed(range(call)):
            side = self._side(self.records[number])
            if side == "input":
                break
            if side == "model":
                start = number
        return start

    def _exchanges(self) -> Iterator[Exchange]:
        trajectory = self.trajectory
        for before, (id, step) in enumerate(zip(self.ids, trajectory.steps, strict=True)):
            prompts = [trajectory.originals.whole(text) for steps, text in trajectory.prompts if steps == before]
            call = ToolCall(tool=step.call.tool, args=trajectory.originals.whole(step.call.args))
            said = "" if prompts and before else step.said.strip()  # those may be the last words of the turn before
            yield Exchange(prompts, said, id, call, step)

    @abstractmethod
    def _places(self) -> dict[str, Place]:
        """By the ids of the calls. Empty if the harness cannot resume from these records."""

    @abstractmethod
    def _side(self, record: Json) -> Side | None:
        """Whether the model wrote the record or read it. None for bookkeeping."""

    @abstractmethod
    def _written(self, exchanges: Iterable[Exchange]) -> Iterator[Json]: ...

    @abstractmethod
    def _without_later_steps(self, prefix: int, end: int) -> Iterator[Json]:
        """The records before `end`. A prefix may stop among the calls of one reply."""

    @abstractmethod
    def _late_reports(self, end: int) -> Iterator[Json]:
        """Those from `end` on with which work that had begun before it reports back."""

    @abstractmethod
    def _resumable(self, records: Sequence[Json]) -> list[Json]:
        """With the links and numbers mended that tie them together."""


def records_of(source: Path) -> list[Json]:
    """None if the file is gone. A line that is no JSON object, such as a last one that is half written, is left out."""
    try:
        content = source.read_bytes() if source.is_file() else b""
        if source.suffix in (".gz", ".zst"):
            content = gzip.decompress(content) if source.suffix == ".gz" else zstd.decompress(content)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        return []
    return records_in(json_text(content))


def records_in(text: str) -> list[Json]:
    records = []
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                records.append(record)
    return records


def as_lines(records: Iterable[Json]) -> bytes:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
