"""The routes by which events come in: standard events, hooks and OTLP. Signals go out in their replies."""

import asyncio
import io
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse

from stallwatch.client.transport import WAIT
from stallwatch.monitor.errors import TooLarge, UserError
from stallwatch.monitor.events import Call, Event, SignalAction
from stallwatch.monitor.sources.bounds import MAX_RECORDS, MAX_VALUES, TooManyValues, check_values
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.registry import HOOKS
from stallwatch.monitor.sources.replies import SDK, Orders, hook_name
from stallwatch.streams.api.bodies import body, json_body
from stallwatch.streams.api.delivery import Deadline, Delivery
from stallwatch.streams.api.openapi import takes
from stallwatch.streams.api.ownership import Ownership
from stallwatch.streams.api.quotas import Quotas
from stallwatch.streams.api.unread_telemetry import UnreadTelemetry
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.errors import Unavailable
from stallwatch.streams.store.owners import FOREIGN

Raw = TypeVar("Raw")

MAX_LISTED_FAULTS = 100
MAX_FAULTS = 1000  # with more, nothing of the request is stored
PROTOBUF = "application/x-protobuf"
OTLP_PATHS = ("/v1/logs", "/v1/traces", "/v1/metrics")
_OTLP: dict[str, Any] = {"tags": ["OTLP"], "openapi_extra": takes("OtlpRequest")}
_NOT_FOR_AGENTS = ("label", "signal", "receipt", "notice")
# Told with 409. After a 403 a client keeps what it sent, and all that is behind it in its spool would wait for ever.
_NOT_YOURS = "The session, or one above it, belongs to another token."


@dataclass(frozen=True)
class _Reception:
    """What the routes share: the way of a request's events to the sink, and of signals into its reply."""

    sink: Sink
    metrics: Metrics
    delivery: Delivery
    quotas: Quotas
    ownership: Ownership

    async def take(
        self, request: Request, items: Iterable[tuple[int, Raw]], admit: Callable[[Raw, datetime], Event]
    ) -> tuple[list[Event], dict[int, str]]:
        """Stores the good items. Returns their events, and what is wrong with the others by their numbers."""
        holder = request.state.holder
        events, faults = await asyncio.to_thread(_admit_all, items, admit)
        self.quotas.rates.charge(holder.name, len(events) + len(faults))
        await self.quotas.sessions.check(list(events.values()))
        own, foreign = await self.ownership.stamp(holder, list(events.values()))
        refusals = {id(event): FOREIGN for event in foreign}
        refusals |= {id(refusal.event): refusal.reason for refusal in await self.sink(own)}
        faults |= {number: refusals[id(event)] for number, event in events.items() if id(event) in refusals}
        self.metrics.accepted.inc(len(events) - len(refusals))
        self.metrics.rejected.inc(len(faults))
        return [event for event in events.values() if id(event) not in refusals], faults

    async def orders(
        self, request: Request, asker: Event, accepted: Sequence[SignalAction], deadline: Deadline
    ) -> Orders:
        try:
            if not await self.ownership.owns(request.state.holder, asker, within=deadline.left):
                raise HTTPException(409, _NOT_YOURS)
        except Unavailable:
            self.metrics.unsignalled.inc()
            return Orders(hold=deadline.hold == "does")
        return await self.delivery.orders(asker, accepted, deadline)


def ingest_routes(
    intake: Intake, sink: Sink, metrics: Metrics, delivery: Delivery, quotas: Quotas, ownership: Ownership
) -> APIRouter:
    routes = APIRouter()
    reception = _Reception(sink, metrics, delivery, quotas, ownership)
    _add_event_route(routes, intake, reception)
    _add_steering_routes(routes, intake, reception)
    _add_otlp_routes(routes, intake, reception)
    return routes


def _add_event_route(routes: APIRouter, intake: Intake, reception: _Reception) -> None:
    @routes.post("/events", openapi_extra=takes("Event", "application/x-ndjson"))
    async def post_events(request: Request) -> Response:
        content = await body(request)
        if content.count(b"\n") > MAX_RECORDS:
            raise TooLarge(f"The body has more than {MAX_RECORDS:,} lines; send it in parts.")
        if len(content) > MAX_VALUES:
            await asyncio.to_thread(_check_values, content)
        lines = enumerate(map(bytes.rstrip, io.BytesIO(content)), 1)
        parse = intake.parse if request.state.holder.may("admin") else partial(_parse_from_an_agent, intake)
        stored, faults = await reception.take(request, ((number, line) for number, line in lines if line), parse)
        accepted = len(stored)
        if not faults:
            return JSONResponse({"accepted": accepted})
        rejected = [{"line": line, "reason": faults[line]} for line in sorted(faults)[:MAX_LISTED_FAULTS]]
        detail = f"Rejected {len(faults)} and accepted {accepted}; line {min(faults)}: {faults[min(faults)]}."
        return JSONResponse({"detail": detail, "accepted": accepted, "rejected": rejected}, 422)


def _add_steering_routes(routes: APIRouter, intake: Intake, reception: _Reception) -> None:
    @routes.post("/hooks/{harness}", openapi_extra=takes("HookPayload"))
    async def post_hook(
        harness: Annotated[str, Path(json_schema_extra={"enum": [*HOOKS]})], request: Request
    ) -> dict[str, Any]:
        if harness not in HOOKS:
            raise HTTPException(404, f"Hooks are known for {', '.join(HOOKS)}.")
        deadline = Deadline.of(request.headers)
        payload = await json_body(request)
        drafts = hook_events(harness, payload, datetime.now(UTC), uuid.uuid4().hex)
        stored, faults = await reception.take(request, enumerate(drafts), intake.admit)
        if FOREIGN in faults.values():
            raise HTTPException(409, _NOT_YOURS)
        if faults:
            raise UserError(f"The {harness} hook payload is wrong: {faults[min(faults)]}.")
        dialect = HOOKS[harness].replies
        is_spooled = "stallwatch" in payload and WAIT not in request.headers  # so no one reads the reply
        if is_spooled or not stored:
            return {}
        accepted = dialect.moments.get(hook_name(payload))
        if not accepted:
            return {}
        calls = [event for event in stored if isinstance(event, Call) and "deny" in accepted]
        asker = calls[0] if calls else stored[0]
        return dialect.reply(payload, await reception.orders(request, asker, accepted, deadline))

    @routes.post("/signals", openapi_extra=takes("Event"))
    async def fetch_signals(request: Request) -> dict[str, Any]:
        """The body is the call that is about to be made, or else any event of the session. It is not stored."""
        deadline = Deadline.of(request.headers)
        try:
            asker = await asyncio.to_thread(intake.parse, await body(request), datetime.now(UTC))
        except UserError as error:
            raise type(error)(f"The body is {error}.") from None
        accepted = SDK.moments["before" if isinstance(asker, Call) else "between"]
        return SDK.reply({}, await reception.orders(request, asker, accepted, deadline))


def _add_otlp_routes(routes: APIRouter, intake: Intake, reception: _Reception) -> None:
    unread = UnreadTelemetry()

    async def post_otlp(signal: Literal["logs", "traces"], request: Request) -> Response:
        from stallwatch.monitor.sources.otlp import otlp_events
        from stallwatch.streams.api.otlp_reply import otlp_reply

        protobuf = is_protobuf(request)
        drafts, unusable = await asyncio.to_thread(otlp_events, signal, await body(request), protobuf)
        _, faults = await reception.take(request, enumerate(drafts), intake.admit)
        reception.metrics.rejected.inc(len(unusable))
        unread.report(unusable)
        return otlp_response(otlp_reply(signal, [*unusable, *faults.values()], protobuf), request)

    @routes.post("/logs", **_OTLP)
    async def post_logs(request: Request) -> Response:
        return await post_otlp("logs", request)

    @routes.post("/traces", **_OTLP)
    async def post_traces(request: Request) -> Response:
        return await post_otlp("traces", request)

    @routes.post("/metrics", **_OTLP)
    async def drop_metrics(request: Request) -> Response:
        """Exporters send these too, and would complain of a 404. They tell nothing that logs and traces do not."""
        return otlp_response(b"" if is_protobuf(request) else b"{}", request)


def is_protobuf(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(PROTOBUF)


def otlp_response(
    content: bytes, request: Request, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(content, status, headers, PROTOBUF if is_protobuf(request) else "application/json")


def _parse_from_an_agent(intake: Intake, line: bytes, now: datetime) -> Event:
    event = intake.parse(line, now)
    if event.type in _NOT_FOR_AGENTS:
        raise UserError(f"an agent's token cannot send a {event.type}")
    if event.origin == "monitor" or event.id.startswith("stallwatch:"):
        raise UserError("an agent's token cannot send events in stallwatch's own name")
    return event


def _check_values(lines: bytes) -> None:
    """Counts the values of all lines together, since their events are in memory together."""
    try:
        check_values(lines.decode("latin-1"))
    except TooManyValues:
        raise TooLarge(f"The body has more than {MAX_VALUES:,} values; send it in parts.") from None


def _admit_all(
    items: Iterable[tuple[int, Raw]], admit: Callable[[Raw, datetime], Event]
) -> tuple[dict[int, Event], dict[int, str]]:
    events = {}
    faults = {}
    now = datetime.now(UTC)
    for number, item in items:
        try:
            events[number] = admit(item, now)
        except UserError as error:
            faults[number] = str(error)
            if len(faults) > MAX_FAULTS:
                raise UserError(f"Too much is wrong to store any; line {min(faults)}: {faults[min(faults)]}.") from None
    return events, faults
