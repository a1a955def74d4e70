"""A session while a transaction works on it."""

import logging
from dataclasses import dataclass, field

from stallwatch.monitor.detectors.restarts.attempt import Attempt
from stallwatch.monitor.events import Event, Label
from stallwatch.monitor.record import STUCK, Alert
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.steps import Progress
from stallwatch.streams.metrics.spending import Meter
from stallwatch.streams.pipeline.changes import Changes

log = logging.getLogger(__name__)

LIVE_WITHIN = 300  # seconds; what happened longer ago is recorded, but pages no one


def is_live(event: Event, now: float) -> bool:
    return event.happened > now - LIVE_WITHIN


@dataclass
class State:
    """All that a process keeps of a session between transactions."""

    session: Session
    meter: Meter = field(default_factory=Meter)
    since_checkpoint: int = 0
    """The events that it has been given since its last one."""

    def apply(self, event: Event, is_live: bool) -> Update:
        update = self.session.apply(event)
        self.meter.read(self.session, event, is_live)
        self.since_checkpoint += 1
        return update

    def apply_stored(self, event: Event, is_live: bool) -> Update | None:
        """It is too late to refuse a stored event, so one that breaks the engine is passed over."""
        try:
            return self.apply(event, is_live)
        except Exception:
            log.exception("Event %s of session %s cannot be processed, and is passed over.", event.id, event.session)
            return None


@dataclass
class OpenSession:
    """The state of a session whose row is locked, with the changes that are yet to be saved."""

    state: State
    seq: int
    """The sequence number of the last event that it has been given."""
    changes: Changes = field(default_factory=Changes)
    last_stored: int = 0
    """That of its last stored event, if some still wait."""
    settings: int = 0
    """The version of the settings that it has taken."""
    has_new_events: bool = False
    """It was opened for events, and not for a timer."""
    is_live: bool = False
    """A live event has come in this transaction, so the policy may give signals."""
    saved_attempt: Attempt | None = None
    saved_tagging: tuple[str, dict[str, str]] | None = None

    @property
    def tagging(self) -> tuple[str, dict[str, str]]:
        """All that its stored tags depend on: the root that it inherits from, and its own."""
        return self.session.root, dict(self.session.conversation.tags)

    @property
    def attempt(self) -> Attempt | None:
        return self.session.conversation.attempt

    @property
    def session(self) -> Session:
        return self.state.session

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def is_behind(self) -> bool:
        """Events or a rebuild are still to come, so its state is not yet to be acted on."""
        return self.last_stored > self.seq or self.changes.needs_rebuild

    def apply(self, event: Event, seq: int, place: int, now: float, was_stored: bool = False) -> None:
        """Takes an event through the engine for the first time. `place` is its place in the batch."""
        event_is_live = is_live(event, now)
        alerts_before = self.session.alerts.count
        update = (self.state.apply_stored if was_stored else self.state.apply)(event, event_is_live)
        self.seq = seq
        if update is None:
            return
        self.changes.add(event, update, seq, place)
        if self.session.alerts.count > alerts_before:
            self.changes.raised_by |= {alert.id: event for alert in update.alerts if alert.resolved_step is None}
        if event_is_live and not isinstance(event, Label):
            self.is_live = True
            self.changes.live_alerts |= {
                alert.id: alert for alert in self.session.alerts.open if self._goes_on(alert, update)
            }

    def collect_late_faults(self) -> None:
        """Adds the detectors that have failed since the last event, when asked for their timers or their notes."""
        self.changes.faults += self.session.detectors.drain().faults

    def _goes_on(self, alert: Alert, update: Update) -> bool:
        """Whether the update shows an open alert to be of the present. An old loop must have made another lap."""
        steps = update.steps
        if alert.kind != STUCK:
            return bool(steps or update.alerts)
        if not steps:
            return any(changed.id == alert.id for changed in update.alerts)
        last_symptom = self.session.conversation.stuck.last_symptom or 0
        has_symptom = max(alert.step, last_symptom) >= steps[0].number
        return has_symptom or any(step.progress == Progress.NOTHING for step in steps)
