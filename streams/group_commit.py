"""Leads many requests to the one pipeline of `watch`. Those that wait together share a transaction, and its flush."""

import asyncio
from collections.abc import Callable, Sequence

from stallwatch.monitor.events import Event
from stallwatch.streams.pipeline import BATCH, Refusal
from stallwatch.streams.store.errors import Unavailable

TIMEOUT = 10  # seconds; then the sender is told to come again, and its events leave memory
SMALL = 20  # events

_Waiting = dict[asyncio.Future[list[Refusal]], Sequence[Event]]
"""The events of each sender, by the future that it waits for."""


class GroupCommit:
    """A sink in front of the pipeline, which joins the events of waiting senders into one batch."""

    def __init__(self, ingest: Callable[[Sequence[Event]], list[Refusal]]) -> None:
        self._ingest = ingest
        self._waiting: _Waiting = {}
        self._draining: asyncio.Task[None] | None = None
        self._favours_small = False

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
            return await asyncio.wait_for(stored, TIMEOUT)
        except TimeoutError:
            raise Unavailable(f"The database has not taken the events within {TIMEOUT} seconds.") from None
        finally:
            self._waiting.pop(stored, None)

    async def _drain(self) -> None:
        while self._waiting:
            group = self._take_group()
            events = [event for part in group.values() for event in part]
            [outcome] = await asyncio.gather(asyncio.to_thread(self._ingest, events), return_exceptions=True)
            for stored, part in group.items():
                if stored.done():  # its sender has given up
                    continue
                if isinstance(outcome, BaseException):
                    stored.set_exception(outcome)
                else:
                    own = {id(event) for event in part}
                    stored.set_result([refusal for refusal in outcome if id(refusal.event) in own])

    def _take_group(self) -> _Waiting:
        """Removes as many senders as fit into one batch. Every other time the smallest go first, as hooks are."""
        self._favours_small = not self._favours_small
        waiting = list(self._waiting.items())
        if self._favours_small:
            waiting.sort(key=lambda sender: len(sender[1]) > SMALL)
        group: _Waiting = {}
        size = 0
        for stored, part in waiting:
            size += len(part)
            if size > BATCH:
                break
            group[stored] = self._waiting.pop(stored)
        return group
