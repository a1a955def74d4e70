"""How fast one token may send, and how many sessions may be open."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from fastapi import HTTPException
from sqlalchemy import func, select

from stallwatch.monitor.events import Event
from stallwatch.streams.store.database import Database, Unavailable
from stallwatch.streams.store.tables import sessions

BURST = 60  # seconds' worth that may come at once
RECOUNT_AFTER = 2  # seconds
_IDS_A_QUERY = 10_000  # SQLite takes 32,766 parameters, and PostgreSQL 65,535


class Quotas:
    def __init__(self, database: Database, rate: float = math.inf, most_open: float = math.inf) -> None:
        self.rates = Rates(rate)
        self.sessions = OpenSessions(database, most_open)


class Rates:
    """A request may overdraw its token's allowance. Later ones are then refused before their bodies are read."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._paid_off: dict[str | None, float] = {}

    def check(self, name: str | None) -> None:
        if (wait := self._paid_off.get(name, -math.inf) - BURST - self._clock()) > 0:
            cause = f"This token has sent more than `max_rate`, {self._rate:,g} events a second."
            raise HTTPException(429, cause, {"Retry-After": str(math.ceil(wait))})
        self.charge(name, 1)

    def charge(self, name: str | None, events: int) -> None:
        self._paid_off[name] = max(self._paid_off.get(name, -math.inf), self._clock()) + events / self._rate


class OpenSessions:
    """Far from the limit, no request waits for the journal: it is counted in the background."""

    def __init__(self, database: Database, most: float) -> None:
        self._database = database
        self._most = most
        self._open, self._counted = 0, -math.inf
        self._maybe_new: set[str] = set()
        """Let in since the count."""
        self._counting: asyncio.Task[None] | None = None

    async def check(self, events: Sequence[Event]) -> None:
        if time.monotonic() > self._counted + RECOUNT_AFTER and (not self._counting or self._counting.done()):
            self._counting = asyncio.create_task(self._recount())
        ids = {event.session for event in events} - self._maybe_new
        if self._open + len(self._maybe_new) + len(ids) > self._most:
            with suppress(Unavailable):  # Kafka can still take them
                await self._check_closely(ids)
        else:
            self._maybe_new |= ids

    async def _check_closely(self, ids: set[str]) -> None:
        if not (new := await asyncio.to_thread(self._unknown, ids)):
            return
        on_their_way = await asyncio.to_thread(self._unknown, set(self._maybe_new))
        if await asyncio.to_thread(self._count) + len(on_their_way | new) > self._most:
            cause = f"More than `max_sessions`, {self._most:,}, would be open; new ones must wait until some end."
            raise HTTPException(429, cause, {"Retry-After": "10"})
        self._maybe_new |= new

    async def _recount(self) -> None:
        before = set(self._maybe_new)
        with suppress(Unavailable):
            self._open = await asyncio.to_thread(self._count)
        self._maybe_new -= before
        self._counted = time.monotonic()

    def _count(self) -> int:
        with self._database.transaction() as connection:
            return connection.scalar(select(func.count()).where(sessions.c.deadline > 0)) or 0

    def _unknown(self, ids: set[str]) -> set[str]:
        listed = list(ids)
        with self._database.transaction() as connection:
            for start in range(0, len(listed), _IDS_A_QUERY):
                some = sessions.c.id.in_(listed[start : start + _IDS_A_QUERY])
                ids = ids.difference(connection.scalars(select(sessions.c.id).where(some)))
        return ids
