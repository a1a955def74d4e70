"""How fast one token may send, and how many sessions may be open."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from fastapi import HTTPException

from stallwatch.monitor.events import Event
from stallwatch.streams.store.database import Database, Unavailable
from stallwatch.streams.store.open_sessions import count_open, unknown_among

BURST = 60  # seconds' worth that may come at once
RECOUNT_AFTER = 2  # seconds


class Quotas:
    """A gateway's limits on its senders."""

    def __init__(self, database: Database, rate: float = math.inf, most_open: float = math.inf) -> None:
        self.rates = Rates(rate)
        self.sessions = OpenSessions(database, most_open)


class Rates:
    """The limit on each token's events a second.

    A request may overdraw its token's allowance. Later ones are then refused before their bodies are read.
    """

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._paid_off: dict[str | None, float] = {}
        """By token, the time by which all that it has sent would have been within the rate."""

    def check(self, name: str | None) -> None:
        wait = self._paid_off.get(name, -math.inf) - BURST - self._clock()
        if wait > 0:
            cause = f"This token has sent more than `max_rate`, {self._rate:,g} events a second."
            raise HTTPException(429, cause, {"Retry-After": str(math.ceil(wait))})
        self.charge(name, 1)

    def charge(self, name: str | None, events: int) -> None:
        self._paid_off[name] = max(self._paid_off.get(name, -math.inf), self._clock()) + events / self._rate


class OpenSessions:
    """The limit on the number of open sessions.

    Far from the limit, no request waits for the journal: the sessions are counted in the background.
    """

    def __init__(self, database: Database, most: float) -> None:
        self._database = database
        self._most = most
        self._open = 0
        self._counted = -math.inf
        self._maybe_new: set[str] = set()
        """Let in since the count."""
        self._counting: asyncio.Task[None] | None = None

    async def check(self, events: Sequence[Event]) -> None:
        is_counting = self._counting is not None and not self._counting.done()
        if time.monotonic() > self._counted + RECOUNT_AFTER and not is_counting:
            self._counting = asyncio.create_task(self._recount())
        ids = {event.session for event in events} - self._maybe_new
        if self._open + len(self._maybe_new) + len(ids) > self._most:
            with suppress(Unavailable):  # Kafka can still take them
                await self._check_closely(ids)
        else:
            self._maybe_new |= ids

    async def _check_closely(self, ids: set[str]) -> None:
        new = await asyncio.to_thread(unknown_among, self._database, ids)
        if not new:
            return
        on_their_way = await asyncio.to_thread(unknown_among, self._database, set(self._maybe_new))
        if await asyncio.to_thread(count_open, self._database) + len(on_their_way | new) > self._most:
            cause = f"More than `max_sessions`, {self._most:,}, would be open; new ones must wait until some end."
            raise HTTPException(429, cause, {"Retry-After": "10"})
        self._maybe_new |= new

    async def _recount(self) -> None:
        before = set(self._maybe_new)
        with suppress(Unavailable):
            self._open = await asyncio.to_thread(count_open, self._database)
        self._maybe_new -= before
        self._counted = time.monotonic()
