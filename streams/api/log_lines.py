"""The route by which a client without readers sends the new lines of a log. client/logs/ explains the exchange."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from stallwatch.client.transport import MAX_ANSWER
from stallwatch.monitor.errors import TooLarge, UserError, first_cause
from stallwatch.monitor.events import Event
from stallwatch.monitor.sources.intake import Intake, json_in, storable
from stallwatch.monitor.sources.readers.log import Problem
from stallwatch.streams.api.bodies import lines_body
from stallwatch.streams.api.bookmarks import Bookmarks
from stallwatch.streams.api.clocks import by_our_clock, clock_offset
from stallwatch.streams.api.ingest import MAX_LISTED_FAULTS, check_from_an_agent
from stallwatch.streams.api.openapi import takes
from stallwatch.streams.api.reception import Reception
from stallwatch.streams.store.journal import Journal

MAX_BOOKMARK = MAX_ANSWER * 3 // 4
STALE = "The bookmark is not of this monitor as it is now; send the log from its start."


class Head(BaseModel):
    """The body's first line, which says what the others are."""

    v: Literal[1]
    source: str = Field(min_length=1, max_length=4096)
    written: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """When the log was last written, in seconds since 1970 by the sender's clock."""
    bookmark: str | None = None


class LinesTaken(BaseModel):
    """The answer, once the lines' events are durable."""

    bookmark: str
    accepted: int
    problems: list[str]
    """What was left out, and why."""


def log_line_routes(intake: Intake, reception: Reception, journal: Journal) -> APIRouter:
    routes = APIRouter()
    bookmarks = Bookmarks(journal, intake)

    @routes.post("/log-lines", openapi_extra=takes("LogLines", "application/x-ndjson"))
    async def post_log_lines(request: Request) -> LinesTaken:
        offset = clock_offset(request.headers)
        content = await lines_body(request)
        items, bookmark = await asyncio.to_thread(_read, bookmarks, content, offset)
        events = [item for item in items if not isinstance(item, Problem)]
        unread = [item.cause for item in items if isinstance(item, Problem)]

        def admit(event: Event, _now: datetime) -> Event:
            return event if request.state.holder.may("admin") else check_from_an_agent(event)

        stored, faults = await reception.take(request, enumerate(events), by_our_clock(admit, offset))
        reception.metrics.rejected.inc(len(unread))
        problems = list(dict.fromkeys([*unread, *faults.values()]))[:MAX_LISTED_FAULTS]
        return LinesTaken(bookmark=bookmark, accepted=len(stored), problems=[storable(text[:500]) for text in problems])

    return routes


def _read(bookmarks: Bookmarks, content: bytes, offset: timedelta | None) -> tuple[list[Event | Problem], str]:
    first_line, _, lines = content.partition(b"\n")
    head = _head_in(first_line)
    reader = bookmarks.unpack(head.bookmark) if head.bookmark else bookmarks.new_reader(storable(head.source))
    if reader is None:
        raise HTTPException(409, STALE)
    senders_now = (datetime.now(UTC) - (offset or timedelta())).timestamp()
    written = datetime.fromtimestamp(min(head.written or senders_now, senders_now), UTC)
    try:
        items = list(reader.feed(lines.removesuffix(b"\n") + b"\n", written)) if lines else []
    except UserError as refusal:
        raise UserError(f"The log is refused: {refusal}.") from None
    bookmark = bookmarks.pack(reader)
    if len(bookmark) > MAX_BOOKMARK:
        raise TooLarge("The log needs more memory from line to line than a bookmark holds; use `stallwatch send`.")
    return items, bookmark


def _head_in(line: bytes) -> Head:
    try:
        return Head.model_validate(json_in(line))
    except ValidationError as error:
        raise UserError(f"The first line is wrong: {first_cause(error)}.") from None
    except UserError as error:
        raise UserError(f"The first line is {error}.") from None
