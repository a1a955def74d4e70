"""Sends the notifications that wait in the journal. Any worker may: each attempt is claimed there first."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from stallwatch.monitor.events import Receipt, Signal
from stallwatch.monitor.teams import TEAM
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.notify.channels import Channel, Notification, NotSent
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notifications import NotificationQueue

log = logging.getLogger(__name__)

ATTEMPTS = 14  # over about an hour
LONGEST_WAIT = 600  # seconds
AT_ONCE = 20  # notifications
LEASE = 120  # seconds after which an attempt that never ended is made again
_MOST_OF_AN_ID = 200  # characters of a signal's id in that of its receipt
_HALTED = {"pause": "is paused, and waits for you", "stop": "is being stopped"}
_HEADLINES = {"destructive_act": "has destroyed something, unasked", "finished": "has finished"}


class Notifier:
    """The sender of one channel's notifications. Each channel has its own, so that a slow one holds up no other."""

    def __init__(
        self,
        channel: Channel,
        journal: Journal,
        pipeline: Pipeline,
        metrics: Metrics,
        clock: Callable[[], float] = time.time,
        console_url: str = "http://127.0.0.1:7447",
    ) -> None:
        self._channel = channel
        self._journal = journal
        self._queue = NotificationQueue(journal.database, channel.name)
        self._pipeline = pipeline
        self._results = metrics.control.notifications
        self._clock = clock
        self._console_url = console_url
        self._unrecorded: Signal | None = None
        """Sent just as the journal failed. It would be sent again once its lease is over."""

    def send_due(self) -> None:
        self._record_sent()
        for signal, attempts in self._queue.due(self._clock(), AT_ONCE):
            if self._queue.claim(signal, attempts + 1, until=self._clock() + LEASE):
                self._attempt(signal, attempts + 1)

    def _attempt(self, signal: Signal, attempt: int) -> None:
        try:
            if signal.expires.timestamp() < self._clock():
                raise NotSent("it is too late", is_final=True)
            if attempt > 1 and self._is_moot(signal):
                self._drop(signal)
                return
            self._channel.send(self._notification(signal))
        except NotSent as fault:
            self._on_failure(signal, attempt, fault)
        else:
            self._unrecorded = signal
            self._record_sent()

    def _on_failure(self, signal: Signal, attempt: int, fault: NotSent) -> None:
        if fault.is_final or attempt >= ATTEMPTS:
            log.error("Cannot notify by %s: %s. Giving up.", self._channel.kind, fault)
            self._finish(signal, sent=False)
            return
        if attempt == 1:
            log.error("Cannot notify by %s: %s. Retrying.", self._channel.kind, fault)
        wait = min(max(2**attempt, fault.wait), LONGEST_WAIT)
        self._queue.put_off(signal, attempt, until=self._clock() + wait)
        self._results.labels("retried").inc()

    def _is_moot(self, signal: Signal) -> bool:
        """An agent that has had its answer meanwhile no longer needs anyone."""
        alert = self._journal.alert(signal.session, signal.alert) if signal.alert else None
        return (
            signal.action == "notify"
            and alert is not None
            and alert.kind == "blocked"
            and alert.resolved_step is not None
        )

    def _drop(self, signal: Signal) -> None:
        if not self._queue.remove(signal):
            self._acknowledge(signal, "moot", "expired")

    def _record_sent(self) -> None:
        if self._unrecorded:
            self._finish(self._unrecorded, sent=True)
            self._unrecorded = None

    def _notification(self, signal: Signal) -> Notification:
        alert = self._journal.alert(signal.session, signal.alert) if signal.alert else None
        session = self._journal.summary(signal.session)
        if session is None:
            raise NotSent("its session is gone", is_final=True)
        if signal.action in _HALTED:
            event: str = signal.action
            headline = _HALTED[event]
        elif alert:
            event = alert.kind
            headline = alert.headline
        else:
            event = (signal.alert or "notify").partition(":")[0]
            headline = _HEADLINES.get(event, "needs a look")
        team = self._journal.tags([signal.session])[signal.session].get(TEAM)
        return Notification.of(signal, session, team, event, headline, self._console_url)

    def _finish(self, signal: Signal, sent: bool) -> None:
        others = self._queue.remove(signal)
        result = "sent" if sent else "failed"
        self._results.labels(result).inc()
        # A signal is delivered once any destination has it, and has failed only when all have given up.
        if signal.action == "notify" and (sent or not others):
            self._acknowledge(signal, result, "delivered" if sent else "failed")

    def _acknowledge(self, signal: Signal, result: str, state: Literal["delivered", "failed", "expired"]) -> None:
        receipt = Receipt(
            v=1,
            id=f"{signal.id[:_MOST_OF_AN_ID]}.{result}",
            session=signal.session,
            origin="monitor",
            seen=datetime.fromtimestamp(self._clock(), UTC),
            type="receipt",
            signal=signal.id,
            state=state,
        )
        self._pipeline.ingest([receipt])
