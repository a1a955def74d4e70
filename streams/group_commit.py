"""Leads many requests to the one pipeline of `watch`. Those that wait together share a transaction, and its flush."""

import asyncio
from collections.abc import Callable, Sequence

from stallwatch.monitor.events import Event
from stallwatch.streams.pipeline import BATCH, Refusal
from stallwatch.streams.store.database import Unavailable

PATIENCE = 10  # seconds; then the sender is told to come again, and its events leave memory


class GroupCommit:
    def __init__(self, ingest: Callable[[Sequence[Event]], list[Refusal]]) -> None:
        self._ingest = ingest
        self._waiting: dict[asyncio.Future[list[Refusal]], Sequence[Event]] = {}
        self._draining: asyncio.Task[None] | None = None

    async def send(self, batch: Sequence[Event]) -> list[Refusal]:
        """A large batch goes in parts, so that hooks get their turns in between."""
        parts = (batch[start : start + BATCH] for start in range(0, len(batch), BATCH))
        return [refusal for part in parts for refusal in await self._send(part)]

    async def _send(self, part: Sequence[Event]) -> list[Refusal]:
        stored: asyncio.Future[list[Refusal]] = asyncio.Future()
        self._waiting[stored] = part
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            return await asyncio.wait_for(stored, PATIENCE)
        except TimeoutError:
            raise Unavailable(f"The database has not taken the events within {PATIENCE} seconds.") from None
        finally:
            self._waiting.pop(stored, None)

    async def _drain(self) -> None:
        while self._waiting:
            group: dict[asyncio.Future[list[Refusal]], Sequence[Event]] = {}
            events: list[Event] = []
            for stored, part in list(self._waiting.items()):
                if len(events) + len(part) > BATCH:
                    break
                group[stored] = self._waiting.pop(stored)
                events += part
            [outcome] = await asyncio.gather(asyncio.to_thread(self._ingest, events), return_exceptions=True)
            for stored, part in group.items():
                if stored.done():
                    continue
                if isinstance(outcome, BaseException):
                    stored.set_exception(outcome)
                else:
                    stored.set_result([refusal for refusal in outcome if any(refusal.event is e for e in part)])
