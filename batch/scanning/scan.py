"""Runs the engine over finished logs, and stores nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from stallwatch.batch.scanning.usage import Requests
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors import overruns as limits
from stallwatch.monitor.detectors.family import Member
from stallwatch.monitor.events import Event, without_repeats
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.record import Alert, Finding, Record, SignalStatus, StepRisks, Summary
from stallwatch.monitor.risk import family
from stallwatch.monitor.risk.calibration import shipped
from stallwatch.monitor.session import Session, Update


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
        watching: EngineConfig | None = None,
        listener: Callable[[Session, Event, Update], None] | None = None,
    ) -> None:
        self.faults: list[str] = []
        self._idle = idle
        self._watching = watching or EngineConfig()
        self._requests = Requests()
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
        self._requests.join(other._requests)

    def records(self) -> list[Record]:
        """One for each session of each file, in the order in which they were added."""
        members = self._members()
        overruns = self._family_overruns()
        joined = family.assess(list(members.values()), lambda _: shipped())
        records = []
        for own, _, lists in self._done:
            summary, shared = joined.get(own.session, (own, [])) if members[own.session][0] is own else (own, [])
            alerts, findings = list(lists.alerts.values()), [*lists.findings, *shared]
            record = Record.of(summary, alerts, findings, lists.risks, lists.signals.values())
            if members[own.session][0] is own:
                record = _with_alerts(record, overruns.get(own.session, []))
            records.append(record)
        return records

    def budget_records(self, now: float) -> list[Record]:
        """Records that only carry budget alerts: of each day, and of each family whose root was not among the logs."""
        members = self._members()
        overruns = {root: found for root, found in self._family_overruns().items() if root not in members}
        for day, amounts in sorted(self._requests.days().items()):
            overruns[limits.fleet_record(day)] = list(limits.day_overruns(self._watching.budget, day, amounts))
        notices = [
            limits.notice(session, overrun, int(now)) for session, found in overruns.items() for overrun in found
        ]
        return scan(notices, idle=0, now=now)

    def _members(self) -> dict[str, tuple[Summary, Member]]:
        """Of a session that is in two files, the longer part speaks for it."""
        by_length = sorted(self._done, key=lambda done: done[0].steps)
        return {summary.session: (summary, member) for summary, member, _ in by_length}

    def _family_overruns(self) -> dict[str, list[limits.Overrun]]:
        families = defaultdict(list)
        for summary, member in self._members().values():
            families[member.root].append(summary)
        budget = self._watching.budget
        return {root: list(limits.family_overruns(budget, root, members)) for root, members in families.items()}

    def _apply(self, session: Session, lists: _Lists, event: Event) -> None:
        update = session.apply(event)
        if self._listener:
            self._listener(session, event, update)
        if self._watching.budget.limits_days and (spending := update.spending):
            self._requests.save(session.id, spending.requests, spending.voids_earlier)
        for alert in update.alerts:
            lists.alerts[alert.id] = alert
        lists.findings += update.findings
        lists.risks += update.risks
        for signal in update.signals:
            lists.signals[signal.id] = signal
        for detector, error in update.faults:
            self.faults.append(f"The detector {detector} failed on session {session.id} ({type(error).__name__}).")


def _with_alerts(record: Record, overruns: list[limits.Overrun]) -> Record:
    """As the monitor would raise them. Each budget alerts once."""
    raised = {alert.pattern for alert in record.alerts if alert.kind == "budget"}
    alerts = [
        limits.budget_alert(record.session, overrun, record.steps) for overrun in overruns if overrun[0] not in raised
    ]
    if not alerts:
        return record
    changes = {
        "alerts": [*record.alerts, *alerts],
        "alert_count": record.alert_count + len(alerts),
        "open_alerts": sorted({*record.open_alerts, "budget"}),
    }
    return record.model_copy(update=changes)


def scanned(events: Iterable[Event], idle: float, now: float, watching: EngineConfig | None = None) -> Scan:
    scanning = Scan(idle, watching)
    scanning.add(events, now)
    return scanning


def scan(events: Iterable[Event], idle: float, now: float, watching: EngineConfig | None = None) -> list[Record]:
    """A record for each session, as a journal would hold it at `now` after these events."""
    return scanned(events, idle, now, watching).records()
