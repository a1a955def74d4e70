"""The way of a request's events to the sink, which all routes share."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from fastapi import Request

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.streams.api.ownership import Ownership
from stallwatch.streams.api.quotas import Quotas
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.owners import FOREIGN

Raw = TypeVar("Raw")

MAX_FAULTS = 1000  # with more, nothing of the request is stored


@dataclass(frozen=True)
class Reception:
    """The checks that events pass before they are stored: of their form, the quotas and their sessions' owners."""

    sink: Sink
    metrics: Metrics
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
