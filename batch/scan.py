"""Runs the engine over finished logs, and stores nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from stallwatch.monitor.calibration import shipped
from stallwatch.monitor.events import Event, without_repeats
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.record import Alert, Finding, Record, SignalStatus, StepRisks, Summary
from stallwatch.monitor.scorecard import family
from stallwatch.monitor.scorecard.member import Member
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.watching import Watching


@dataclass
class _Lists:
    alerts: dict[str, Alert] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    risks: list[StepRisks] = field(default_factory=list)
    signals: dict[str, SignalStatus] = field(default_factory=dict)


class Scan:
    """Takes each file by itself, and joins sub-agents to their parents at the end, since they have their own files."""

    def __init__(
        self,
        idle: float,
        watching: Watching | None = None,
        listener: Callable[[Session, Event, Update], None] | None = None,
    ) -> None:
        self.faults: list[str] = []
        self._idle = idle
        self._watching = watching
        self._listener = listener
        self._done: list[tuple[Summary, Member, _Lists]] = []

    def add(self, events: Iterable[Event], now: float) -> None:
        sessions: dict[str, tuple[Session, _Lists]] = {}
        for event in with_final_labels(without_repeats(events)):
            if event.session not in sessions:
                sessions[event.session] = Session(event.session, self._watching), _Lists()
            self._apply(*sessions[event.session], event)
        for session, lists in sessions.values():
            while timer := session.timeout(self._idle, now, number=0):
                self._apply(session, lists, timer)
            self._done.append((session.summary(), session.member(), lists))

    def join(self, other: "Scan") -> None:
        self.faults += other.faults
        self._done += other._done

    def records(self) -> list[Record]:
        # Of a session that is in two files, the longer part speaks for it.
        by_length = sorted(self._done, key=lambda done: done[0].steps)
        members = {summary.session: (summary, member) for summary, member, _ in by_length}
        joined = family.assess(list(members.values()), lambda _: shipped())
        records = []
        for own, _, lists in self._done:
            summary, shared = joined.get(own.session, (own, [])) if members[own.session][0] is own else (own, [])
            alerts, findings = list(lists.alerts.values()), [*lists.findings, *shared]
            records.append(Record.of(summary, alerts, findings, lists.risks, lists.signals.values()))
        return records

    def _apply(self, session: Session, lists: _Lists, event: Event) -> None:
        update = session.apply(event)
        if self._listener:
            self._listener(session, event, update)
        for alert in update.alerts:
            lists.alerts[alert.id] = alert
        lists.findings += update.findings
        lists.risks += update.risks
        for signal in update.signals:
            lists.signals[signal.id] = signal
        for detector, error in update.faults:
            self.faults.append(f"The detector {detector} failed on session {session.id} ({type(error).__name__}).")


def scanned(events: Iterable[Event], idle: float, now: float, watching: Watching | None = None) -> Scan:
    scanning = Scan(idle, watching)
    scanning.add(events, now)
    return scanning


def scan(events: Iterable[Event], idle: float, now: float, watching: Watching | None = None) -> list[Record]:
    """A record for each session, as a journal would hold it at `now` after these events."""
    return scanned(events, idle, now, watching).records()
