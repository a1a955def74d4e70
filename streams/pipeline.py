"""Runs the engine against the journal. The embedded monitor and the workers share this."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.dispatcher import Fault
from stallwatch.monitor.events import Event, Label, Notice, Signal
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.merge.spend import Request
from stallwatch.monitor.policy.context import PolicyContext
from stallwatch.monitor.record import Alert, Finding, SignalStatus, StepRisks
from stallwatch.monitor.session import Session, Update
from stallwatch.streams.budgets import SharedBudgets
from stallwatch.streams.cache import SessionCache
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.metrics.spending import Meter
from stallwatch.streams.store import outline
from stallwatch.streams.store.bulk import Row
from stallwatch.streams.store.errors import SqlError, Unavailable
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.owners import FOREIGN
from stallwatch.streams.store.runs import with_runs_apart
from stallwatch.streams.store.writer import Writer

log = logging.getLogger(__name__)

LIVE_WITHIN = 300  # seconds; what happened longer ago is recorded, but pages no one
MORE_WITHIN = 10  # seconds; events that are overdue when they come may be part of a backlog, so timers wait for more
BATCH = 500


@dataclass(frozen=True)
class Refusal:
    event: Event
    reason: str


# Takes events on their way to the journal, and returns once they are durable.
Sink = Callable[[Sequence[Event]], Awaitable[list[Refusal]]]


@dataclass
class _Open:
    """A session in memory, which is right as long as the journal has the same `seq` for it."""

    session: Session
    meter: Meter
    seq: int
    has_news: bool = False
    """Events have just come, where otherwise a timer has."""
    needs_rebuild: bool = False
    voids_requests: bool = False
    changed_alerts: dict[str, Alert] = field(default_factory=dict)
    live_alerts: dict[str, Alert] = field(default_factory=dict)
    requests: dict[str, Request] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    steps: list[Row] = field(default_factory=list)
    risks: list[StepRisks] = field(default_factory=list)
    verdicts: list[tuple[Label, int, int]] = field(default_factory=list)
    """Each with its sequence number, and its place in the batch."""
    is_live: bool = False
    issued: list[tuple[Signal, int]] = field(default_factory=list)
    signals: list[SignalStatus] = field(default_factory=list)
    """Every change, in order."""


class Pipeline:
    def __init__(
        self,
        journal: Journal,
        metrics: Metrics,
        idle: float,
        watching: EngineConfig,
        clock: Callable[[], float] = time.time,
        destinations: Sequence[str] = (),
    ) -> None:
        """`destinations` are the names of the places to notify."""
        self._destinations = destinations
        self._holdout_key = journal.signals.holdout_key()
        self._watching, self._watching_text = watching, watching.model_dump_json()
        self._budgets = SharedBudgets(journal, watching.budget)
        self._journal = journal
        self._metrics = metrics
        self._idle = idle
        self._clock = clock
        self._lock = threading.Lock()
        self.cache = SessionCache[tuple[Session, Meter]]()
        self.timers_from = 0.0
        """No timer fires before this time."""
        journal.calibrations.keep_shipped()

    def ingest(self, batch: Sequence[Event]) -> list[Refusal]:
        """When this returns, each event is durable or refused. After `Unavailable`, send them all again."""
        parts = (batch[start : start + BATCH] for start in range(0, len(batch), BATCH))
        return [refusal for part in parts for refusal in self._isolating_faults(part)]

    def tick(self) -> None:
        """Fires the timers that are due. Any process may: the rebuilt state decides, under the row's lock."""
        while self._journal.has_due(now := self._clock()) and now >= self.timers_from:
            if not self._revisit(partial(Writer.lock_due, now=now, limit=20)):
                break
        self.ingest(self._budgets.notices(self._clock()))

    def forget(self) -> None:
        """Frees the sessions in memory. Each is rebuilt when it is next heard of."""
        with self._lock:
            self.cache.clear()

    def _revisit(self, lock: Callable[[Writer], dict[str, int]]) -> bool:
        """False if there was no session to lock."""
        with self._lock, self._journal.writing() as writer:
            opened = [self._open(writer, id, seq) for id, seq in lock(writer).items()]
            pages = self._save(writer, opened, self._clock())
        self._announce(pages, opened)
        return bool(opened)

    def _isolating_faults(self, batch: Sequence[Event]) -> list[Refusal]:
        try:
            with self._lock, self._metrics.storing.time():
                return [Refusal(event, FOREIGN) for event in self._store(batch)]
        except (Unavailable, SqlError):  # neither is the fault of an event
            raise
        except Exception as error:
            if len(batch) > 1:
                half = len(batch) // 2
                return self._isolating_faults(batch[:half]) + self._isolating_faults(batch[half:])
            log.exception("Event %s of session %s cannot be processed.", batch[0].id, batch[0].session)
            return [Refusal(batch[0], f"stallwatch could not process it ({type(error).__name__})")]

    def _store(self, batch: Sequence[Event]) -> list[Event]:
        """Gives the events whose session is another token's."""
        now = self._clock()
        # Sessions leave the cache while they are worked on, and return only after the commit.
        opened: dict[str, _Open] = {}
        with self._journal.writing() as writer:
            named = with_runs_apart(writer, batch)
            admitted = writer.admit(named, self._watching_text, now)
            new = writer.append(admitted.events, admitted.seqs, now)
            for place, (seq, event) in enumerate(new):
                if event.session not in opened:
                    opened[event.session] = self._open(writer, event.session, admitted.seqs[event.session])
                    opened[event.session].has_news = True
                _apply(opened[event.session], seq, event, now, place)
            pages = self._save(writer, list(opened.values()), now)
        for session, state in opened.items():
            state.meter.report(self._metrics)
            self.cache.keep(session, state.seq, (state.session, state.meter))
        self._metrics.stored.inc(sum(event.origin != "monitor" for _, event in new))  # no sign that agents get through
        self._metrics.duplicates.inc(len(admitted.events) - len(new))
        self._budgets.note(event for _, event in new if _is_live(event, now))
        self._announce(pages, opened.values())
        foreign = {id(event) for event in admitted.foreign}
        return [given for given, event in zip(batch, named, strict=True) if id(event) in foreign]

    def _announce(self, pages: list[tuple[str, Alert]], opened: Iterable[_Open]) -> None:
        for id, alert in pages:
            self._metrics.alerts.labels(alert.kind).inc()
            log.warning("Session %s %s at step %d. %s", id, alert.headline, alert.step, alert.why)
        for state in opened:
            self._metrics.control.count(state.session.id, state.signals)

    def _open(self, writer: Writer, id: str, seq: int) -> _Open:
        if cached := self.cache.take(id, seq):
            return _Open(*cached, seq)
        session = self._begin(writer, id, is_new=not seq)
        state = _Open(session, Meter(), seq)
        if seq:
            for event in with_final_labels(writer.events(id, up_to=seq)):
                session.apply(event)  # a rebuild emits nothing
                state.meter.read(session, event, is_live=False)
        return state

    def _begin(self, writer: Writer, id: str, is_new: bool) -> Session:
        """The session before its first event."""
        watching, version = writer.beginning(id)
        settings = self._watching if is_new else EngineConfig.model_validate_json(watching)
        return Session(id, settings, self._journal.calibrations.get(version))

    def _correct(self, writer: Writer, state: _Open) -> None:
        """Builds the session again without its corrected labels, and replaces all that had followed from them."""
        id = state.session.id
        state.session = self._begin(writer, id, is_new=False)
        state.changed_alerts = {}
        state.findings = {state.seq: []}
        state.risks = []
        signals: dict[str, SignalStatus] = {}
        for event in with_final_labels(writer.events(id, up_to=state.seq)):
            update = state.session.apply(event)
            state.changed_alerts |= {alert.id: alert for alert in update.alerts}
            state.findings[state.seq] += update.findings
            state.risks += update.risks
            signals |= {signal.id: signal for signal in update.signals}
        state.signals += writer.signals.differing(id, signals.values())
        state.live_alerts = {alert.id: alert for alert in state.session.alerts.open if state.is_live}
        writer.drop_findings(id)
        writer.keep_only_alerts(id, state.changed_alerts.keys())

    def _save(self, writer: Writer, opened: list[_Open], now: float) -> list[tuple[str, Alert]]:
        pages, occasion = [], PolicyContext(now, self._holdout_key, bool(self._destinations), now - LIVE_WITHIN)
        for state in opened:
            id = state.session.id
            if state.needs_rebuild:
                self._correct(writer, state)
            while own := self._timeout(state, now) or (state.is_live and state.session.signal_due(occasion)):
                writer.append([own], {id: state.seq}, now)
                _apply(state, state.seq + 1, own, now)
            writer.signals.save(id, state.issued, state.signals, self._destinations, now)
            writer.save_alerts(id, state.changed_alerts.values())
            if state.voids_requests:
                writer.drop_requests(id)
            pages += [(id, alert) for alert in state.live_alerts.values() if writer.start_page(id, alert.id, now)]
            for verdict, seq, place in state.verdicts:
                writer.save_verdict(verdict, seq, now, place)
            for detector, error in state.faults:
                self._metrics.detector_errors.labels(detector).inc()
                log.error(
                    "The detector %s failed on session %s, and no longer watches it.", detector, id, exc_info=error
                )
        if opened:
            writer.save_findings([(s.session.id, seq, found) for s in opened for seq, found in s.findings.items()])
            writer.save_risks({state.session.id: state.risks for state in opened})
            writer.save_requests({state.session.id: state.requests for state in opened})
            steps = [row for state in opened for row in state.steps]
            writer.save_sessions([(state.session, state.seq, self._deadline(state, now)) for state in opened], steps)
        return pages

    def _timeout(self, state: _Open, now: float) -> Event | None:
        due = state.session.timeout(self._idle, now, state.seq + 1) if now >= self.timers_from else None
        return None if state.has_news and isinstance(due, Notice) else due

    def _deadline(self, state: _Open, now: float) -> float | None:
        deadline = state.session.deadline(self._idle)
        return deadline if deadline is None or deadline > now else now + MORE_WITHIN


def _is_live(event: Event, now: float) -> bool:
    return event.happened > now - LIVE_WITHIN


def _step_rows(session: str, update: Update) -> list[Row]:
    return [outline.step_row(session, step.exchange, step.result) for step in update.steps]


def _apply(state: _Open, seq: int, event: Event, now: float, place: int = BATCH) -> None:
    update, is_live = state.session.apply(event), _is_live(event, now)
    state.seq = seq
    state.meter.read(state.session, event, is_live)
    for alert in update.alerts:
        state.changed_alerts[alert.id] = alert
    state.faults += update.faults
    state.needs_rebuild |= update.needs_rebuild
    if update.steps:
        state.risks += update.risks
        state.steps += _step_rows(state.session.id, update)
    state.signals += update.signals
    if isinstance(event, Signal):
        state.issued.append((event, seq))
    if update.label_to_learn:
        state.verdicts.append((update.label_to_learn, seq, place))
    if update.findings:
        state.findings[seq] = update.findings
    if spending := update.spending:
        if spending.voids_earlier:
            state.requests = {}
            state.voids_requests = True
        state.requests |= {request.key: request for request in spending.requests}
    # A loop that began during an outage pages once a live step shows that it still goes on.
    if (update.steps or update.alerts) and is_live and not isinstance(event, Label):
        state.is_live = True
        state.live_alerts |= {alert.id: alert for alert in state.session.alerts.open}
