"""Reads an OTLP request, protobuf or JSON, as one flat list of records."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from google.protobuf.descriptor import Descriptor
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from stallwatch.monitor.errors import TooLarge, UserError
from stallwatch.monitor.sources.bounds import MAX_RECORDS, MAX_VALUES, TooManyValues, loads
from stallwatch.monitor.sources.intake import storable
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest

Signal = Literal["logs", "traces"]
MAX_ANCESTORS = 64
MAX_SHARED = 64 * 2**20
LONGEST_NAME = 4096  # bytes; a span's ids and names are copied for each span below it
_ID_FIELDS = ("traceId", "spanId", "parentSpanId")
_SIGNALS = {"resourceLogs", "resourceSpans", "resourceMetrics"}
# Of protobuf's encoding. A field's tag holds its number, and in the lowest bits how its value is written.
_WIRE_TYPE_BITS = 3
_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_FIELD_NUMBER_MASK = 0x1FFFFFFF
_LONGEST_VARINT = 10  # bytes
_SMALLEST_FIELD = 2  # bytes
_HEX_ID = re.compile("(?:[0-9a-fA-F]{16})+")


@dataclass
class TelemetryRecord:
    """A span or a log record. Times are in nanoseconds since 1970, and 0 where not told."""

    name: str
    attributes: Json
    resource: Json
    scope: str
    start: int
    end: int
    trace: str
    parent: str
    """The span that it happened in."""
    id: str = ""
    is_span: bool = False
    body: Any = None
    error: str | None = None
    """The status message of a span that failed."""
    events: list[tuple[str, Json]] = field(default_factory=list)

    def event(self, name: str) -> Json:
        return next((attributes for found, attributes in self.events if found == name), {})


class Export:
    """The records of one request. A span is sent when it ends, so its relatives may well be in another."""

    def __init__(self, signal: Signal, body: bytes, protobuf: bool) -> None:
        # On the wire these messages equal the export requests, whose package would bring in gRPC.
        if signal == "logs":
            logs = LogsData()
            _decode(logs, signal, body, protobuf)
            _check_size((r.resource, s.scope, s.log_records) for r in logs.resource_logs for s in r.scope_logs)
            self.records = list(_log_records(logs))
        else:
            traces = TracesData()
            _decode(traces, signal, body, protobuf)
            _check_size((r.resource, s.scope, s.spans) for r in traces.resource_spans for s in r.scope_spans)
            self.records = list(_spans(traces))
        self._by_id = {record.id: record for record in self.records}
        self._by_parent = {(record.parent, record.name): record for record in self.records if record.parent}

    def child(self, span: str, name: str) -> TelemetryRecord | None:
        return self._by_parent.get((span, name))

    def ancestors(self, record: TelemetryRecord) -> list[TelemetryRecord]:
        """The nearest first."""
        found: list[TelemetryRecord] = []
        while record.parent in self._by_id and len(found) < MAX_ANCESTORS:
            record = self._by_id[record.parent]
            found.append(record)
        return found


def _decode(message: Message, signal: Signal, body: bytes, protobuf: bool) -> None:
    try:
        if protobuf:
            if len(body) > _SMALLEST_FIELD * MAX_VALUES and _count_fields(body, message.DESCRIPTOR) > MAX_VALUES:
                raise TooManyValues
            message.ParseFromString(body)
            return
        request = loads(body.decode("utf-8-sig", "replace"), object_hook=_as_protobuf_json)
        ParseDict(request, message, ignore_unknown_fields=True)
        # Unknown fields are to be ignored, but another signal's would mean that all is lost without a word.
        other_signals = _SIGNALS - {message.DESCRIPTOR.fields[0].json_name}
        if not isinstance(request, dict) or request.keys() & other_signals:
            raise ValueError
    except TooManyValues:
        raise TooLarge(f"The body has more than {MAX_VALUES:,} values; send it in parts.") from None
    except Exception:  # noqa: BLE001 - on bad JSON, protobuf raises anything from OverflowError to SystemError
        raise UserError(f"The body is not OTLP {signal} in {'protobuf' if protobuf else 'JSON'}.") from None


class _OpenMessage(NamedTuple):
    descriptor: Descriptor
    end: int


def _count_fields(body: bytes, descriptor: Any) -> int:
    """Counts them on the wire, up to just past the limit: two bytes there can take hundreds once they are parsed."""
    within = [_OpenMessage(descriptor, len(body))]
    at = 0
    count = 0
    while at < len(body) and count <= MAX_VALUES:
        while at >= within[-1].end:
            within.pop()
        tag, at = _varint(body, at)
        number, wire_type = divmod(tag, 1 << _WIRE_TYPE_BITS)
        if wire_type == _VARINT:
            _, at = _varint(body, at)
        elif wire_type == _LENGTH_DELIMITED:
            length, at = _varint(body, at)
            known = within[-1].descriptor.fields_by_number.get(number & _FIELD_NUMBER_MASK)
            if known and known.message_type:
                within.append(_OpenMessage(known.message_type, at + length))
            else:
                at += length
        else:
            at += _FIXED_BYTES[wire_type]
        count += 1
    return count


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends. Each byte holds seven bits, and its highest says that more follow."""
    value = 0
    for place in range(_LONGEST_VARINT):
        byte = body[at + place]
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError


def _as_protobuf_json(fields: Json) -> Json:
    """OTLP writes ids in hex, which protobuf would read as base64. JavaScript cuts text within a surrogate pair."""
    for name, value in fields.items():
        if isinstance(value, str):
            is_hex = name in _ID_FIELDS and _HEX_ID.fullmatch(value)
            fields[name] = base64.b64encode(bytes.fromhex(value)).decode() if is_hex else storable(value)
    return {name: value for name, value in fields.items() if name.isascii()}  # others can crash protobuf


def _log_records(logs: LogsData) -> Iterator[TelemetryRecord]:
    twins: Counter[str] = Counter()
    for source in logs.resource_logs:
        resource = _plain_map(source.resource.attributes)
        for scope in source.scope_logs:
            for log in scope.log_records:
                attributes = _plain_map(log.attributes)
                time = log.time_unix_nano or log.observed_time_unix_nano
                # A log record has no id, and several can share one tick of the clock.
                mark = digest(log.SerializeToString(deterministic=True).hex())
                twins[mark] += 1
                yield TelemetryRecord(
                    name=str(attributes.get("event.name") or log.event_name),
                    attributes=attributes,
                    resource=resource,
                    scope=scope.scope.name,
                    start=time,
                    end=time,
                    trace=log.trace_id.hex(),
                    parent=log.span_id.hex(),
                    id=f"{time}-{mark}-{twins[mark]}",
                    body=_plain(log.body),
                )


def _spans(traces: TracesData) -> Iterator[TelemetryRecord]:
    for source in traces.resource_spans:
        resource = _plain_map(source.resource.attributes)
        for scope in source.scope_spans:
            for span in scope.spans:
                yield TelemetryRecord(
                    name=span.name,
                    attributes=_plain_map(span.attributes),
                    resource=resource,
                    scope=scope.scope.name,
                    start=span.start_time_unix_nano,
                    end=max(span.start_time_unix_nano, span.end_time_unix_nano),
                    trace=span.trace_id.hex(),
                    parent=span.parent_span_id.hex(),
                    id=span.span_id.hex() or str(span.start_time_unix_nano),
                    is_span=True,
                    error=span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
                    events=[(event.name, _plain_map(event.attributes)) for event in span.events],
                )


def _check_size(groups: Iterable[tuple[Message, Message, Sized]]) -> None:
    """A resource and a scope are sent once, but read for each of their records."""
    records = 0
    shared = 0
    for resource, scope, members in groups:
        records += len(members)
        if members:
            shared += len(members) * (resource.ByteSize() + scope.ByteSize())
        if records > MAX_RECORDS:
            raise TooLarge(f"The body has more than {MAX_RECORDS:,} records; send it in parts.")
        if shared > MAX_SHARED:
            raise TooLarge(f"Counted for each record, the resources are over {MAX_SHARED >> 20} MiB; send it in parts.")


def _plain_map(pairs: Iterable[KeyValue]) -> Json:
    kept = (pair for pair in pairs if not pair.key.endswith((".id", ".name")) or pair.ByteSize() <= LONGEST_NAME)
    return {pair.key: value for pair in kept if (value := _plain(pair.value)) is not None}


def _plain(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    match kind:
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return value.bytes_value.decode(errors="replace")
    return getattr(value, kind) if kind else None
