"""Lists, searches and orders the sessions."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from stallwatch.monitor.record import Summary
from stallwatch.monitor.times import time_in
from stallwatch.streams.store.backfill import backfill_for_reader
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.listings import Hit, Wanted
from stallwatch.streams.store.passages import PassageKind
from stallwatch.streams.store.words import LONGEST_QUERY


class Match(BaseModel):
    """Where a search has found a session. A prompt or an answer has the step that it follows."""

    kind: PassageKind
    step: int
    text: str


class Found(Summary):
    """A session, with what a search or an order by cost goes by."""

    cost_with_sub_agents_usd: float | None
    match: Match | None


class Listing(BaseModel):
    """A page of sessions, with the cursor of the next page."""

    sessions: list[Summary]
    next: str | None


class Results(BaseModel):
    """The same for a search, or an order by cost."""

    sessions: list[Found]
    next: str | None
    unindexed: int
    """How many sessions of an earlier release the search cannot find yet."""


def list_routes(journal: Journal) -> APIRouter:
    routes = APIRouter()

    @routes.get("/sessions")
    def list_sessions(
        q: Annotated[str, Query(max_length=LONGEST_QUERY)] = "",
        since: str = "",
        until: str = "",
        sort: Literal["newest", "cost", "steps"] = "newest",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        cursor: str | None = None,
    ) -> Results | Listing:
        wanted = Wanted("stored" if sort == "newest" else sort, q, _seconds(since), _seconds(until))
        unindexed = backfill_for_reader(journal.database) if q else 0
        found, following = journal.find(wanted, limit, cursor)
        if not q and sort != "cost":
            return Listing(sessions=[summary for summary, _ in found], next=following)
        return Results(sessions=[_found(*one) for one in found], next=following, unindexed=unindexed)

    return routes


def _seconds(time: str) -> float | None:
    return time_in(time, datetime.now(UTC)).timestamp() if time else None


def _found(summary: Summary, hit: Hit) -> Found:
    match = Match(kind=hit.match.kind, step=hit.match.step, text="".join(hit.match.parts)) if hit.match else None
    return Found(**dict(summary), cost_with_sub_agents_usd=hit.family.usd, match=match)
