"""Dates the events of an agent whose clock is slow, where its client has not told the gateway what time it has.

One event cannot show whether it is old or its clock is slow. Several can, by their pace: an old log is read faster than
it was written, whereas the times of a live agent move on just as our own clock does.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from stallwatch.monitor.events import Event
from stallwatch.monitor.recent import Recent

HARMLESS = 30  # seconds by which a clock may be slow
SLOWEST = 15 * 3600  # seconds; a wrong time zone is the worst that is likely
PACE_TOLERANCE = 0.25
IN_PACE = 2  # earlier arrivals that must agree with the latest
ARRIVALS_KEPT = 16
FAMILIES_KEPT = 10_000


class _Arrival(NamedTuple):
    ours: float
    theirs: float


@dataclass
class _Clock:
    """What is known of one family's clock."""

    slow_by: float = 0.0
    arrivals: deque[_Arrival] = field(default_factory=lambda: deque(maxlen=ARRIVALS_KEPT))

    def on_arrival(self, arrival: _Arrival) -> None:
        if self.arrivals and arrival.theirs <= self.arrivals[-1].theirs:
            return
        lag = arrival.ours - arrival.theirs
        if lag < self.slow_by or sum(_is_in_pace(earlier, arrival) for earlier in self.arrivals) >= IN_PACE:
            self.slow_by = lag
        self.arrivals.append(arrival)


class SlowClocks:
    """The clocks that seem slow. They are learnt anew after a restart."""

    def __init__(self) -> None:
        self._clocks: Recent[str, _Clock] = Recent(FAMILIES_KEPT)

    def dated(self, batch: Sequence[Event], now: float) -> Sequence[Event]:
        """The batch, with `seen` set on the events of slow clocks."""
        latest = {event.family: time for event in batch if (time := _own_time(event))}
        for family, time in latest.items():
            if now - time <= HARMLESS:
                self._clocks.pop(family, None)
            elif now - time <= SLOWEST:
                clock = self._clocks.get(family) or _Clock()
                clock.on_arrival(_Arrival(now, time))
                self._clocks.swap(family, clock)
        if self._clocks.keys().isdisjoint(latest):
            return batch
        return [self._dated(event, now) for event in batch]

    def _dated(self, event: Event, now: float) -> Event:
        clock = self._clocks.get(event.family)
        time = _own_time(event)
        if not (clock and clock.slow_by and time):
            return event
        return event.model_copy(update={"seen": datetime.fromtimestamp(min(now, time + clock.slow_by), UTC)})


def _own_time(event: Event) -> float | None:
    """The time by the agent's clock, unless the event has been dated by ours."""
    return event.happened if event.time and not event.seen else None


def _is_in_pace(earlier: _Arrival, later: _Arrival) -> bool:
    ours = later.ours - earlier.ours
    theirs = later.theirs - earlier.theirs
    return abs(ours - theirs) <= PACE_TOLERANCE * ours
