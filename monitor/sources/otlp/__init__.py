"""Translates OpenTelemetry logs and traces into standard events.

A harness's telemetry names its session, so each record is translated on its own. Its dialect's `translate` yields the
events of one record, with `type`, `session` and for a sub-agent `parent`. Unless it sets them, `id` is made from the
record's and `time`, in nanoseconds, is the record's end. All other telemetry is left to the folder `models`.

Two fields say how a draft stands to others, and are no part of the event. `hearsay` marks a call or result that is
known only from a log record of the model's messages. `only_adds` marks a draft that counts only with another of its id.
A third, `is_aside`, is explained in asides.py.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple, TypeVar

from stallwatch.monitor.errors import TooLarge, UserError
from stallwatch.monitor.sources.bounds import MAX_RECORDS
from stallwatch.monitor.sources.links import Links
from stallwatch.monitor.sources.otlp.asides import Asides
from stallwatch.monitor.sources.otlp.fields import untold
from stallwatch.monitor.sources.otlp.models import reports_in
from stallwatch.monitor.sources.otlp.models.placing import Place, Placing, place_all, placing_of
from stallwatch.monitor.sources.otlp.models.telling import Telling
from stallwatch.monitor.sources.otlp.wire import Export, Signal, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, guarded
from stallwatch.monitor.sources.registry import HARNESSES
from stallwatch.monitor.text import digest

Item = TypeVar("Item")

MAX_DRAFTS = 10 * MAX_RECORDS
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TAG = "stallwatch.tags."


@dataclass(frozen=True)
class TelemetryDialect:
    """A harness's `Telemetry` with its translator loaded."""

    harness: str
    marks: tuple[str, ...]
    translate: Callable[[TelemetryRecord, Export], Iterator[Json]]

    def fits(self, record: TelemetryRecord) -> bool:
        return f"{record.scope}.".startswith(self.marks) or record.name.startswith(self.marks)


@cache
def _dialects() -> list[TelemetryDialect]:
    """Loaded on first use, since the translators import this package."""
    return [
        TelemetryDialect(harness.name, harness.telemetry.marks, resolve_name(harness.telemetry.translator))
        for harness in HARNESSES.values()
        if harness.telemetry
    ]


class Placement(NamedTuple):
    """What the links say of one export."""

    places: list[Place | None]
    """For each report."""
    hidden: set[str]
    """The sessions that are asides."""


class Translation:
    """One export request on its way to events. Get the links of `marks`, call `place` with them, and then `events`."""

    def __init__(self, signal: Signal, body: bytes, protobuf: bool) -> None:
        self.faults: list[str] = []
        """A sentence for each record that was unusable."""
        self.marks: set[str] = set()
        self.told: set[str] = set()
        """Keys for what `events` has told and later requests will repeat."""
        self._origin = f"otlp-{signal}"
        self._drafts: list[Json] = []
        self._placings: list[Placing] = []
        export = Export(signal, body, protobuf)
        for record in sorted(export.records, key=lambda record: record.start):
            # Harnesses also set some GenAI attributes, which must not be counted again.
            if dialect := next((dialect for dialect in _dialects() if dialect.fits(record)), None):
                self._add(record, dialect.translate(record, export), dialect.harness, {})
            else:
                self._placings += self._usable(record, self._placings_of(record, export))
        self._asides = Asides(self._drafts)
        self.marks.update(self._asides.marks())

    def place(self, links: Links) -> Placement:
        """It changes nothing but `links`, so it may be tried again with others."""
        return Placement(place_all(self._placings, links), self._asides.hidden(links))

    def events(self, placement: Placement, passed_on: Container[str] = ()) -> list[Json]:
        """The drafts in the order of time. `passed_on` has the `told` of earlier exports that are safely stored."""
        telling = Telling(passed_on)
        for placing, place in zip(self._placings, placement.places, strict=True):
            report = placing.report
            self._add(report.record, telling.tell(report, place), None, {"team": report.team} if report.team else {})
        self.told = telling.told
        shown = (draft for draft in self._drafts if draft["session"] not in placement.hidden)
        drafts = _each_once(sorted(shown, key=lambda draft: draft["time"]))
        parents = {draft["session"]: draft["parent"] for draft in drafts if "parent" in draft}
        return [_completed(draft, self._origin, parents.get(draft["session"])) for draft in drafts]

    def _placings_of(self, record: TelemetryRecord, export: Export) -> Iterator[Placing | UserError]:
        for report in reports_in(record, export):
            if isinstance(report, UserError):
                yield report
            else:
                placing = placing_of(report)
                self.marks.update(placing.marks())
                yield placing

    def _add(self, record: TelemetryRecord, told: Iterable[Json | UserError], harness: str | None, tags: Json) -> None:
        self._drafts += self._usable(record, _drafts_of(record, told, _facts(record, harness, tags)))
        if len(self._drafts) > MAX_DRAFTS:
            raise TooLarge(f"The body tells of more than {MAX_DRAFTS:,} events; send it in parts.")

    def _usable(self, record: TelemetryRecord, items: Iterable[Item | UserError]) -> Iterator[Item]:
        for item in guarded(f"The {'span' if record.is_span else 'log record'} {record.name[:100]!r}", items):
            if isinstance(item, UserError):
                self.faults.append(f"{item}.")
            else:
                yield item


def otlp_events(
    signal: Signal, body: bytes, protobuf: bool, links: Links | None = None
) -> tuple[list[Json], list[str]]:
    """The drafts and the faults of one export request, where all links are at hand."""
    translation = Translation(signal, body, protobuf)
    return translation.events(translation.place(links or Links())), translation.faults


def _drafts_of(record: TelemetryRecord, told: Iterable[Json | UserError], facts: Json) -> Iterator[Json | UserError]:
    items = list(told)
    yield from (item for item in items if isinstance(item, UserError))
    events = [item for item in items if isinstance(item, dict)]
    if events:
        time = min(event.get("time", record.end) for event in events)
        events.insert(0, {"type": "session", "session": events[0]["session"], **facts, "time": time})
    for number, event in enumerate(events):
        draft = {name: value for name, value in event.items() if value is not None}
        if draft["type"] in ("session", "rule", "tool"):
            # These are states, told again with every request: only a new one is an event.
            state = {name: value for name, value in draft.items() if name not in ("time", "parent", "is_aside")}
            draft["id"] = f"{draft['type']}:{digest(repr(state))}"
        elif "tool" in draft and "args" not in draft:
            draft["args"] = untold(record)
        key = {"session": str(draft["session"]), "id": draft.get("id") or f"{record.id}.{number}"}
        yield {"time": record.end, **draft, **key}


def _facts(record: TelemetryRecord, harness: str | None, own_tags: Json) -> Json:
    resource = {name: str(value) for name, value in record.resource.items()}
    service = resource.get("service.name", "unknown_service")
    tags = {name.removeprefix(_TAG): value for name, value in resource.items() if name.startswith(_TAG)}
    return {
        "harness": harness or (None if service.startswith("unknown_service") else service),
        "config": resource.get("stallwatch.config"),
        "task": resource.get("stallwatch.task"),
        "tags": tags | own_tags or None,
    }


def _each_once(drafts: list[Json]) -> list[Json]:
    """A call may be told by the model's record and by the tool's: the later one adds what the first left out."""
    # Where the tool's span has no call id, the two cannot be matched, and the tool's is believed.
    without_ids = {draft["session"] for draft in drafts if draft["type"] == "call" and "call_id" not in draft}
    events: dict[tuple[str, str], Json] = {}
    for draft in sorted(drafts, key=lambda draft: "only_adds" in draft):
        key = (draft["session"], draft["id"])
        if draft.pop("hearsay", False) and draft["session"] in without_ids:
            continue
        if not draft.pop("only_adds", False) or key in events:
            events[key] = draft | events.get(key, {})
    return list(events.values())


def _completed(draft: Json, origin: str, parent: str | None) -> Json:
    time = (_EPOCH + timedelta(microseconds=draft["time"] // 1000)).isoformat() if draft["time"] > 0 else None
    envelope = {"v": 1, "id": f"{origin}:{draft['id']}", "time": time, "origin": origin}
    return draft | envelope | ({"parent": parent} if parent else {})
