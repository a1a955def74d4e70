"""Sends the notifications that wait in the journal. Any worker may: each attempt is claimed there first."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, delete, func, select, update

from stallwatch.monitor.events import Receipt, Signal
from stallwatch.monitor.record import Alert
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.notify.channels import Channel, Notification, NotSent
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import alerts, notifications, signals

log = logging.getLogger(__name__)

ATTEMPTS = 14  # over about an hour
LONGEST_WAIT = 600  # seconds
LEASE = 120  # seconds after which an attempt that never ended is made again
_HALTED = {"pause": "is paused, and waits for you", "stop": "is being stopped"}


class Notifier:
    """One for each channel, so that a slow one holds up no other."""

    def __init__(
        self,
        channel: Channel,
        journal: Journal,
        pipeline: Pipeline,
        metrics: Metrics,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._channel = channel
        self._journal = journal
        self._pipeline = pipeline
        self._results = metrics.control.notifications
        self._clock = clock
        self._unrecorded: Signal | None = None
        """Sent just as the journal failed. It would be sent again once its lease is over."""

    def send_due(self) -> None:
        self._record_sent()
        own = (notifications.c.destination == self._channel.name) & (notifications.c.due <= self._clock())
        its_signal = (signals.c.session == notifications.c.session) & (signals.c.id == notifications.c.signal)
        query = select(signals.c.event, notifications.c.attempts).join_from(notifications, signals, its_signal)
        with self._journal.database.transaction() as connection:
            due = connection.execute(query.where(own).order_by(notifications.c.due, signals.c.seq).limit(20)).all()
        for event, attempts in due:
            signal = Signal.model_validate_json(event)
            if self._put_off(signal, LEASE, attempts, attempts + 1):
                self._attempt(signal, attempts + 1)

    def _attempt(self, signal: Signal, attempt: int) -> None:
        try:
            if signal.expires.timestamp() < self._clock():
                raise NotSent("it is too late", is_final=True)
            self._channel.send(self._notification(signal))
        except NotSent as fault:
            gives_up = fault.is_final or attempt >= ATTEMPTS
            if gives_up or attempt == 1:
                plan = "Giving up." if gives_up else "Retrying."
                log.error("Cannot notify by %s: %s. %s", self._channel.kind, fault, plan)
            if gives_up:
                self._finish(signal, sent=False)
            else:
                self._put_off(signal, min(max(2**attempt, fault.wait), LONGEST_WAIT), attempt, attempt)
                self._results.labels("retried").inc()
        else:
            self._unrecorded = signal
            self._record_sent()

    def _record_sent(self) -> None:
        if self._unrecorded:
            self._finish(self._unrecorded, sent=True)
            self._unrecorded = None

    def _notification(self, signal: Signal) -> Notification:
        raised = select(alerts.c.body).where(alerts.c.session == signal.session, alerts.c.id == signal.alert)
        with self._journal.database.transaction() as connection:
            body = connection.scalar(raised)
        session = self._journal.summary(signal.session)
        if session is None:
            raise NotSent("its session is gone", is_final=True)
        if signal.action in _HALTED:
            return Notification.of(signal, session, signal.action, _HALTED[signal.action])
        if alert := body and Alert.model_validate_json(body):
            return Notification.of(signal, session, alert.kind, alert.headline)
        return Notification.of(signal, session, signal.alert or "notify", "needs a look")

    def _put_off(self, signal: Signal, seconds: float, attempts: int, then: int) -> bool:
        """False if another process has made an attempt since."""
        unchanged = update(notifications).where(self._row(signal), notifications.c.attempts == attempts)
        with self._journal.database.transaction(writes=True) as connection:
            return connection.execute(unchanged.values(attempts=then, due=self._clock() + seconds)).rowcount > 0

    def _finish(self, signal: Signal, sent: bool) -> None:
        with self._journal.database.transaction(writes=True) as connection:
            connection.execute(delete(notifications).where(self._row(signal)))
            others = connection.scalar(select(func.count()).select_from(notifications).where(_rows(signal)))
        self._results.labels("sent" if sent else "failed").inc()
        if signal.action == "notify" and (sent or not others):
            receipt = Receipt(
                v=1,
                id=f"{signal.id[:200]}.{'sent' if sent else 'failed'}",
                session=signal.session,
                origin="monitor",
                seen=datetime.fromtimestamp(self._clock(), UTC),
                type="receipt",
                signal=signal.id,
                state="delivered" if sent else "failed",
            )
            self._pipeline.ingest([receipt])

    def _row(self, signal: Signal) -> ColumnElement[bool]:
        return _rows(signal) & (notifications.c.destination == self._channel.name)


def _rows(signal: Signal) -> ColumnElement[bool]:
    return (notifications.c.session == signal.session) & (notifications.c.signal == signal.id)
