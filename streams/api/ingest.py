"""The routes by which events come in: standard events and OTLP. Those of hooks are in steering.py."""

import asyncio
import io
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.api.bodies import body, lines_body
from stallwatch.streams.api.clocks import by_our_clock, clock_offset
from stallwatch.streams.api.openapi import takes
from stallwatch.streams.api.reception import Reception
from stallwatch.streams.api.unread_telemetry import UnreadTelemetry

MAX_LISTED_FAULTS = 100
PROTOBUF = "application/x-protobuf"
OTLP_PATHS = ("/v1/logs", "/v1/traces", "/v1/metrics")
_OTLP: dict[str, Any] = {"tags": ["OTLP"], "openapi_extra": takes("OtlpRequest")}
_NOT_FOR_AGENTS = ("label", "signal", "receipt", "notice")


def ingest_routes(intake: Intake, reception: Reception) -> APIRouter:
    routes = APIRouter()
    _add_event_route(routes, intake, reception)
    _add_otlp_routes(routes, intake, reception)
    return routes


def _add_event_route(routes: APIRouter, intake: Intake, reception: Reception) -> None:
    @routes.post("/events", openapi_extra=takes("Event", "application/x-ndjson"))
    async def post_events(request: Request) -> Response:
        offset = clock_offset(request.headers)
        content = await lines_body(request)
        lines = enumerate(map(bytes.rstrip, io.BytesIO(content)), 1)
        parse = intake.parse if request.state.holder.may("admin") else partial(_parse_from_an_agent, intake)
        items = ((number, line) for number, line in lines if line)
        stored, faults = await reception.take(request, items, by_our_clock(parse, offset))
        accepted = len(stored)
        if not faults:
            return JSONResponse({"accepted": accepted})
        rejected = [{"line": line, "reason": faults[line]} for line in sorted(faults)[:MAX_LISTED_FAULTS]]
        detail = f"Rejected {len(faults)} and accepted {accepted}; line {min(faults)}: {faults[min(faults)]}."
        return JSONResponse({"detail": detail, "accepted": accepted, "rejected": rejected}, 422)


def _add_otlp_routes(routes: APIRouter, intake: Intake, reception: Reception) -> None:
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
    return check_from_an_agent(intake.parse(line, now))


def check_from_an_agent(event: Event) -> Event:
    if event.type in _NOT_FOR_AGENTS:
        raise UserError(f"an agent's token cannot send a {event.type}")
    if event.origin == "monitor" or event.id.startswith("stallwatch:"):
        raise UserError("an agent's token cannot send events in stallwatch's own name")
    return event
