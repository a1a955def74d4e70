"""The route by which standard events come in. Those of hooks are in steering.py, those of OTLP in otlp_routes.py."""

import io
from datetime import datetime
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.api.bodies import lines_body
from stallwatch.streams.api.clocks import by_our_clock, clock_offset
from stallwatch.streams.api.openapi import takes
from stallwatch.streams.api.reception import Reception

MAX_LISTED_FAULTS = 100
_NOT_FOR_AGENTS = ("label", "signal", "receipt", "notice")


def ingest_routes(intake: Intake, reception: Reception) -> APIRouter:
    routes = APIRouter()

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

    return routes


def _parse_from_an_agent(intake: Intake, line: bytes, now: datetime) -> Event:
    return check_from_an_agent(intake.parse(line, now))


def check_from_an_agent(event: Event) -> Event:
    if event.type in _NOT_FOR_AGENTS:
        raise UserError(f"an agent's token cannot send a {event.type}")
    if event.origin == "monitor" or event.id.startswith("stallwatch:"):
        raise UserError("an agent's token cannot send events in stallwatch's own name")
    return event
