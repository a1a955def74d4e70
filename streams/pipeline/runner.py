"""The pipeline's transaction, from the locks to the commit. The folder's __init__.py explains its steps."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Event, Notice
from stallwatch.monitor.policy.context import PolicyContext
from stallwatch.monitor.record import Alert
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline.budgets import SharedBudgets
from stallwatch.streams.pipeline.cache import SessionCache
from stallwatch.streams.pipeline.loader import CachedSession, SessionLoader
from stallwatch.streams.pipeline.open_session import LIVE_WITHIN, OpenSession, is_live
from stallwatch.streams.pipeline.sink import Refusal
from stallwatch.streams.store.errors import SqlError, Unavailable
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.owners import FOREIGN
from stallwatch.streams.store.runs import with_runs_apart
from stallwatch.streams.store.writer import NumberedEvent, SessionState, Writer

log = logging.getLogger(__name__)

BATCH = 500  # events in a transaction, at most
DUE_AT_ONCE = 20  # sessions whose timers fire in one transaction
MORE_WITHIN = 10  # seconds; events that are overdue when they come may be part of a backlog, so timers wait for more
_AFTER_THE_BATCH = BATCH  # the place of a timer or a signal


class _NewPage(NamedTuple):
    """An alert that has begun to page in this transaction."""

    session: str
    alert: Alert


class Pipeline:
    """The one writer of events to the journal. Any thread may call it, and it runs one transaction at a time."""

    def __init__(
        self,
        journal: Journal,
        metrics: Metrics,
        idle: float,
        config: EngineConfig,
        clock: Callable[[], float] = time.time,
        destinations: Sequence[str] = (),
    ) -> None:
        """A session ends after `idle` seconds of quiet. `destinations` are the names of the places to notify."""
        self._journal = journal
        self._metrics = metrics
        self._idle = idle
        self._config_json = config.model_dump_json()
        self._clock = clock
        self._destinations = destinations
        self._holdout_key = journal.signals.holdout_key()
        self._budgets = SharedBudgets(journal, config.budget)
        self.cache = SessionCache[CachedSession]()
        self._loader = SessionLoader(self.cache, journal.calibrations, config)
        self._lock = threading.Lock()
        self.timers_from = 0.0
        """No timer fires before this time."""
        journal.calibrations.keep_shipped()

    def ingest(self, batch: Sequence[Event]) -> list[Refusal]:
        """Stores the events, and returns once each is durable or refused. After `Unavailable`, send them all again."""
        refusals = []
        for start in range(0, len(batch), BATCH):
            refusals += self._store_or_halve(batch[start : start + BATCH])
        return refusals

    def tick(self) -> None:
        """Fires the timers that are due, and checks the budgets that span sessions."""
        while True:
            now = self._clock()
            if not self._journal.has_due(now) or now < self.timers_from:
                break
            if not self._fire_timers(now):
                break  # another process has the rest
        self.ingest(self._budgets.notices(self._clock()))

    def forget(self) -> None:
        """Frees the sessions in memory. Each is rebuilt when it is next heard of."""
        with self._lock:
            self.cache.clear()

    def _store_or_halve(self, batch: Sequence[Event]) -> list[Refusal]:
        try:
            with self._lock, self._metrics.storing.time():
                return self._store(batch)
        except (Unavailable, SqlError):  # neither is the fault of an event
            raise
        except Exception as error:
            if len(batch) > 1:
                half = len(batch) // 2
                return self._store_or_halve(batch[:half]) + self._store_or_halve(batch[half:])
            [event] = batch
            log.exception("Event %s of session %s cannot be processed.", event.id, event.session)
            return [Refusal(event, f"stallwatch could not process it ({type(error).__name__})")]

    def _store(self, batch: Sequence[Event]) -> list[Refusal]:
        """The transaction for a batch. It refuses only the events whose session is another token's."""
        now = self._clock()
        with self._journal.writing() as writer:
            renamed = with_runs_apart(writer, batch)
            admitted = writer.admit(renamed, self._config_json, now)
            new = writer.append(admitted.events, admitted.seqs, now)
            sessions = self._apply(writer, new, admitted.seqs, now)
            pages = self._settle_and_save(writer, sessions, now)
        for opened in sessions:
            opened.meter.report(self._metrics)
            self._loader.keep(opened)
        from_agents = [
            event for _, event in new if event.origin != "monitor"
        ]  # ours do not show that agents get through
        self._metrics.stored.inc(len(from_agents))
        self._metrics.duplicates.inc(len(admitted.events) - len(new))
        self._budgets.on_live_events(event for _, event in new if is_live(event, now))
        self._report(sessions, pages)
        # The caller knows its events as it gave them, and not by their copies under another session's name.
        foreign = {id(event) for event in admitted.foreign}
        return [Refusal(given, FOREIGN) for given, event in zip(batch, renamed, strict=True) if id(event) in foreign]

    def _fire_timers(self, due_by: float) -> bool:
        """The transaction for some sessions whose deadline has come. False if none was free to be locked.

        They do not go back into the cache, since they are quiet and most of them have just ended.
        """
        with self._lock, self._journal.writing() as writer:
            seqs = writer.lock_due(due_by, DUE_AT_ONCE)
            sessions = [self._loader.open(writer, id, seq) for id, seq in seqs.items()]
            pages = self._settle_and_save(writer, sessions, self._clock())
        self._report(sessions, pages)
        return bool(sessions)

    def _apply(
        self, writer: Writer, new: Sequence[NumberedEvent], seqs_before: dict[str, int], now: float
    ) -> list[OpenSession]:
        """Opens the sessions that have new events, and gives each its own."""
        sessions: dict[str, OpenSession] = {}
        for place, (seq, event) in enumerate(new):
            opened = sessions.get(event.session)
            if opened is None:
                opened = self._loader.open(writer, event.session, seqs_before[event.session])
                opened.has_new_events = True
                sessions[event.session] = opened
            opened.apply(event, seq, place, now)
        return list(sessions.values())

    def _settle_and_save(self, writer: Writer, sessions: Sequence[OpenSession], now: float) -> list[_NewPage]:
        if not sessions:
            return []
        context = PolicyContext(now, self._holdout_key, bool(self._destinations), now - LIVE_WITHIN)
        pages = []
        for opened in sessions:
            if opened.changes.needs_rebuild:
                self._loader.correct(writer, opened)
            self._settle(writer, opened, context, now)
            self._save_alone(writer, opened, now)
            pages += _start_pages(writer, opened, now)
        self._save_together(writer, sessions, now)
        for opened in sessions:
            opened.collect_late_faults()
        return pages

    def _settle(self, writer: Writer, opened: OpenSession, context: PolicyContext, now: float) -> None:
        """Appends and applies timers and signals until none is due. Each may call for another."""
        while True:
            event = self._due_timer(opened, now)
            if event is None and opened.is_live:
                event = opened.session.signal_due(context)
            if event is None:
                return
            writer.append([event], {opened.id: opened.seq}, now)
            opened.apply(event, opened.seq + 1, _AFTER_THE_BATCH, now)

    def _due_timer(self, opened: OpenSession, now: float) -> Event | None:
        if now < self.timers_from:
            return None
        event = opened.session.timeout(self._idle, now, opened.seq + 1)
        if opened.has_new_events and isinstance(event, Notice):
            return None  # more of a backlog may follow, so the agent is not yet known to be silent
        return event

    def _save_alone(self, writer: Writer, opened: OpenSession, now: float) -> None:
        """Saves the changes that are rare, with statements for this one session."""
        changes = opened.changes
        writer.signals.save(opened.id, changes.issued_signals, changes.signal_states, self._destinations, now)
        writer.save_alerts(opened.id, changes.alerts.values())
        if changes.voids_stored_requests:
            writer.drop_requests(opened.id)
        for label, seq, place in changes.labels:
            writer.queue_label(label, seq, now, place)

    def _save_together(self, writer: Writer, sessions: Sequence[OpenSession], now: float) -> None:
        """Saves the changes that most events bring, with one statement a table for all sessions."""
        writer.save_findings({opened.id: opened.changes.findings for opened in sessions})
        writer.save_risks({opened.id: opened.changes.risks for opened in sessions})
        writer.save_requests({opened.id: opened.changes.requests for opened in sessions})
        states = [SessionState(opened.session, opened.seq, self._deadline(opened, now)) for opened in sessions]
        writer.save_sessions(states, [line for opened in sessions for line in opened.changes.steps])

    def _deadline(self, opened: OpenSession, now: float) -> float | None:
        deadline = opened.session.deadline(self._idle)
        if deadline is not None and deadline <= now:
            return now + MORE_WITHIN
        return deadline

    def _report(self, sessions: Sequence[OpenSession], pages: Sequence[_NewPage]) -> None:
        """Counts and logs what a committed transaction has brought about."""
        for opened in sessions:
            for detector, error in opened.changes.faults:
                self._metrics.detector_errors.labels(detector).inc()
                message = "The detector %s failed on session %s, and no longer watches it."
                log.error(message, detector, opened.id, exc_info=error)
        for session, alert in pages:
            self._metrics.alerts.labels(alert.kind).inc()
            log.warning("Session %s %s at step %d. %s", session, alert.headline, alert.step, alert.why)
        for opened in sessions:
            self._metrics.control.count(opened.id, opened.changes.signal_states)


def _start_pages(writer: Writer, opened: OpenSession, now: float) -> list[_NewPage]:
    pages = []
    for alert in opened.changes.live_alerts.values():
        if writer.start_page(opened.id, alert.id, now):
            pages.append(_NewPage(opened.id, alert))
    return pages
