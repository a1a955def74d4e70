"""Translates OpenTelemetry logs and traces into standard events, each request on its own.

A dialect's `translate` yields the events of one record, with `type`, `session` and for a sub-agent `parent`.
Unless it sets them, `id` is made from the record's and `time`, in nanoseconds, is the record's end.
`hearsay` marks a call or result that is known only from the model's messages.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pkgutil import resolve_name

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.otlp import gen_ai
from stallwatch.monitor.sources.otlp.fields import untold
from stallwatch.monitor.sources.otlp.unread import why_unread
from stallwatch.monitor.sources.otlp.wire import Export, Signal, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, guarded
from stallwatch.monitor.sources.registry import HARNESSES
from stallwatch.monitor.text import digest


@dataclass(frozen=True)
class TelemetryDialect:
    """A harness's `Telemetry` with its translator loaded, or the GenAI conventions, which belong to no harness."""

    harness: str | None
    marks: tuple[str, ...]
    translate: Callable[[TelemetryRecord, Export], Iterator[Json]]

    def fits(self, record: TelemetryRecord) -> bool:
        return f"{record.scope}.".startswith(self.marks) or record.name.startswith(self.marks)


@cache
def _dialects() -> list[TelemetryDialect]:
    """Loaded on first use, since the translators import this package."""
    of_harnesses = [
        TelemetryDialect(harness.name, harness.telemetry.marks, resolve_name(harness.telemetry.translator))
        for harness in HARNESSES.values()
        if harness.telemetry
    ]
    # Harnesses also set some GenAI attributes, which must not be counted again: the first dialect that fits is used.
    return [*of_harnesses, TelemetryDialect(None, ("",), gen_ai.translate)]


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TAG = "stallwatch.tags."


def otlp_events(signal: Signal, body: bytes, protobuf: bool) -> tuple[list[Json], list[str]]:
    """The events of one export request in the order of time, and a sentence for each record that was unusable."""
    export = Export(signal, body, protobuf)
    drafts = []
    faults = []
    for record in sorted(export.records, key=lambda record: record.start):
        what = f"The {'span' if record.is_span else 'log record'} {record.name[:100]!r}"
        for draft in guarded(what, _translate(record, export)):
            if isinstance(draft, UserError):
                faults.append(f"{draft}.")
            else:
                drafts.append(draft)
    drafts = _each_once(sorted(drafts, key=lambda draft: draft["time"]))
    parents = {draft["session"]: draft["parent"] for draft in drafts if "parent" in draft}
    return [_completed(draft, f"otlp-{signal}", parents.get(draft["session"])) for draft in drafts], faults


def _translate(record: TelemetryRecord, export: Export) -> Iterator[Json | UserError]:
    dialect = next(dialect for dialect in _dialects() if dialect.fits(record))
    if dialect.harness is None and (cause := why_unread(record)):
        yield UserError(cause)
        return
    events = list(dialect.translate(record, export))
    if events:
        facts = {"type": "session", "session": events[0]["session"], **_facts(record, dialect)}
        events.insert(0, facts | {"time": min(event.get("time", record.end) for event in events)})
    for number, event in enumerate(events):
        draft = {name: value for name, value in event.items() if value is not None}
        if draft["type"] in ("session", "rule", "tool"):
            # These are states, told again with every request: only a new one is an event.
            state = {name: value for name, value in draft.items() if name not in ("time", "parent")}
            draft["id"] = f"{draft['type']}:{digest(repr(state))}"
        elif "tool" in draft and "args" not in draft:
            draft["args"] = untold(record)
        key = {"session": str(draft["session"]), "id": draft.get("id") or f"{record.id}.{number}"}
        yield {"time": record.end, **draft, **key}


def _facts(record: TelemetryRecord, dialect: TelemetryDialect) -> Json:
    resource = {name: str(value) for name, value in record.resource.items()}
    service = resource.get("service.name", "unknown_service")
    tags = {name.removeprefix(_TAG): value for name, value in resource.items() if name.startswith(_TAG)}
    return {
        "harness": dialect.harness or (None if service.startswith("unknown_service") else service),
        "config": resource.get("stallwatch.config"),
        "task": resource.get("stallwatch.task"),
        "tags": tags or None,
    }


def _each_once(drafts: list[Json]) -> list[Json]:
    """A call may be told by the model's span and by the tool's: the later one adds what the first left out."""
    # Where the tool's span has no call id, the two cannot be matched, and the tool's is believed.
    without_ids = {draft["session"] for draft in drafts if draft["type"] == "call" and "call_id" not in draft}
    events: dict[tuple[str, str], Json] = {}
    for draft in drafts:
        if not (draft.pop("hearsay", False) and draft["session"] in without_ids):
            key = (draft["session"], draft["id"])
            events[key] = draft | events.get(key, {})
    return list(events.values())


def _completed(draft: Json, origin: str, parent: str | None) -> Json:
    time = (_EPOCH + timedelta(microseconds=draft["time"] // 1000)).isoformat() if draft["time"] > 0 else None
    envelope = {"v": 1, "id": f"{origin}:{draft['id']}", "time": time, "origin": origin}
    return draft | envelope | ({"parent": parent} if parent else {})
