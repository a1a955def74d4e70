"""A session while a transaction works on it."""

from dataclasses import dataclass, field

from stallwatch.monitor.events import Event, Label
from stallwatch.monitor.session import Session
from stallwatch.streams.metrics.spending import Meter
from stallwatch.streams.pipeline.changes import Changes

LIVE_WITHIN = 300  # seconds; what happened longer ago is recorded, but pages no one


def is_live(event: Event, now: float) -> bool:
    return event.happened > now - LIVE_WITHIN


@dataclass
class OpenSession:
    """The engine's state of a session whose row is locked, with the changes that are yet to be saved."""

    session: Session
    meter: Meter
    seq: int
    """The sequence number of the last event that it has been given."""
    changes: Changes = field(default_factory=Changes)
    has_new_events: bool = False
    """It was opened for a batch, and not for a timer."""
    is_live: bool = False
    """A live event has brought a step or an alert in this transaction, so the policy may give signals."""

    @property
    def id(self) -> str:
        return self.session.id

    def apply(self, event: Event, seq: int, place: int, now: float) -> None:
        """Takes a newly appended event through the engine. `place` is its place in the batch."""
        update = self.session.apply(event)
        self.seq = seq
        event_is_live = is_live(event, now)
        self.meter.read(self.session, event, event_is_live)
        self.changes.add(event, update, seq, place)
        # All open alerts count: a loop that began during an outage pages once a live step shows that it goes on.
        if event_is_live and (update.steps or update.alerts) and not isinstance(event, Label):
            self.is_live = True
            self.changes.live_alerts |= {alert.id: alert for alert in self.session.alerts.open}

    def collect_late_faults(self) -> None:
        """Adds the detectors that have failed since the last event, when asked for their timers or their notes."""
        self.changes.faults += self.session.detectors.drain().faults
