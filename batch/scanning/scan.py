"""Runs the engine over finished logs, and stores nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from stallwatch.batch.scanning.usage import Requests
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors import overruns as limits
from stallwatch.monitor.detectors.family import Member
from stallwatch.monitor.detectors.restarts.attempt import Attempt, restart_alert
from stallwatch.monitor.detectors.restarts.series import series_in
from stallwatch.monitor.events import Event, Label, without_repeats
from stallwatch.monitor.history import with_hindsight
from stallwatch.monitor.labels import with_labels
from stallwatch.monitor.record import Alert, Cost, Finding, Record, SignalStatus, StepRisks, Summary
from stallwatch.monitor.risk import family
from stallwatch.monitor.risk.calibration import shipped
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.teams import is_within, with_inherited


@dataclass
class _Lists:
    """What a session's updates have brought, which its record lists."""

    alerts: dict[str, Alert] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    risks: list[StepRisks] = field(default_factory=list)
    signals: dict[str, SignalStatus] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class _Scanned:
    """One session of one file."""

    summary: Summary
    member: Member
    attempt: Attempt | None
    lists: _Lists


class Scan:
    """A run of the engine over files. It takes each by itself, and joins sub-agents to their parents at the end."""

    def __init__(
        self,
        idle: float,
        watching: EngineConfig | None = None,
        listener: Callable[[Session, Event, Update], None] | None = None,
    ) -> None:
        self.faults: list[str] = []
        self._idle = idle
        # Only a monitor can tell that an agent is waiting now, so `blocked` is never raised here.
        self._config = (watching or EngineConfig()).model_copy(update={"blocked_after": 0, "finished_after": 0})
        self._limits_days = bool(self._config.daily_budgets())
        self._requests = Requests()
        self._listener = listener
        self._done: list[_Scanned] = []

    def add(self, events: Iterable[Event], now: float) -> None:
        sessions: dict[str, tuple[Session, _Lists]] = {}
        for event in with_hindsight(without_repeats(events)):
            if event.session not in sessions:
                sessions[event.session] = Session(event.session, self._config), _Lists()
            self._apply(*sessions[event.session], event)
        for session, lists in sessions.values():
            while timer := session.timeout(self._idle, now, number=0):
                self._apply(session, lists, timer)
            self._done.append(_Scanned(session.summary(), session.member(), session.conversation.attempt, lists))

    def join(self, other: "Scan") -> None:
        self.faults += other.faults
        self._done += other._done
        self._requests.join(other._requests)

    def records(self) -> list[Record]:
        """One for each session of each file, in the order in which they were added."""
        members = self._members()
        overruns = self._family_overruns()
        assessed = family.assess([(part.summary, part.member) for part in members.values()], lambda _: shipped())
        restarts = self._restart_alerts()
        records = []
        for part in self._done:
            session = part.summary.session
            is_member = members[session] is part
            summary = part.summary
            findings = list(part.lists.findings)
            if is_member and session in assessed:
                summary, family_findings = assessed[session]
                findings += family_findings
            alerts = list(part.lists.alerts.values())
            findings = with_labels(findings, part.lists.labels)
            record = Record.of(summary, alerts, findings, part.lists.risks, part.lists.signals.values())
            if is_member:
                record = _with_alerts(record, [*_budget_alerts(record, overruns.get(session, [])), *restarts[session]])
            records.append(record)
        return records

    def budget_records(self, now: float) -> list[Record]:
        """Records that only carry budget alerts: of each day, and of each family whose root was not among the logs."""
        members = self._members()
        overruns = {root: found for root, found in self._family_overruns().items() if root not in members}
        events: list[Event] = []
        tags = with_inherited({id: (part.member.root, part.summary.tags) for id, part in members.items()})
        for name, team in self._config.daily_budgets().items():
            sessions = [session for session in members if is_within(tags[session], team.binding)]
            for day, amounts in sorted(self._requests.days(sessions).items()):
                carrier = limits.fleet_record(day, name)
                overruns[carrier] = list(limits.day_overruns(team.budget, day, amounts, name))
                if overruns[carrier] and name:
                    events.append(limits.tagging(carrier, team, int(now)))
        events += [limits.notice(session, one, int(now)) for session, found in overruns.items() for one in found]
        return scan(events, idle=0, now=now)

    def _members(self) -> dict[str, _Scanned]:
        """Of a session that is in two files, the longer part speaks for it."""
        by_length = sorted(self._done, key=lambda part: part.summary.steps)
        return {part.summary.session: part for part in by_length}

    def _family_overruns(self) -> dict[str, list[limits.Overrun]]:
        families = defaultdict(list)
        for part in self._members().values():
            families[part.member.root].append(part.summary)
        overruns = {}
        for root, members in families.items():
            tags = next((member.tags for member in members if member.session == root), {})
            overruns[root] = list(limits.family_overruns(self._config.budget_for(tags), root, members))
        return overruns

    def _restart_alerts(self) -> dict[str, list[Alert]]:
        members = self._members()
        by_job = defaultdict(list)
        for part in members.values():
            if part.attempt:
                by_job[part.attempt.job].append(part.attempt)
        alerts = defaultdict(list)
        for series in chain.from_iterable(map(series_in, by_job.values())):
            if series.is_due(self._config.sensitivity):
                summary = members[series.last.session].summary
                cost = Cost(steps=summary.steps, tokens=summary.tokens.total, usd=summary.cost_usd)
                alerts[summary.session].append(restart_alert(summary.session, series.failure, series.why, cost))
        return alerts

    def _apply(self, session: Session, lists: _Lists, event: Event) -> None:
        update = session.apply(event)
        if self._listener:
            self._listener(session, event, update)
        if self._limits_days and (spending := update.spending):
            self._requests.save(session.id, spending.requests, spending.voids_earlier)
        for alert in update.alerts:
            lists.alerts[alert.id] = alert
        lists.findings += update.findings
        lists.risks += update.risks
        if isinstance(event, Label):
            lists.labels.append(event)
        for signal in update.signals:
            lists.signals[signal.id] = signal
        for detector, error in update.faults:
            self.faults.append(f"The detector {detector} failed on session {session.id} ({type(error).__name__}).")


def _budget_alerts(record: Record, overruns: list[limits.Overrun]) -> list[Alert]:
    """Each budget alerts once."""
    raised = {alert.pattern for alert in record.alerts if alert.kind == "budget"}
    return [
        limits.budget_alert(record.session, overrun, record.steps) for overrun in overruns if overrun[0] not in raised
    ]


def _with_alerts(record: Record, spanning: list[Alert]) -> Record:
    """Adds alerts that rest on several sessions, unless the log has a monitor's notice of them."""
    raised = {alert.id for alert in record.alerts}
    alerts = [alert for alert in spanning if alert.id not in raised]
    if not alerts:
        return record
    changes = {
        "alerts": [*record.alerts, *alerts],
        "alert_count": record.alert_count + len(alerts),
        "open_alerts": sorted({*record.open_alerts, *(alert.kind for alert in alerts)}),
    }
    return record.model_copy(update=changes)


def scanned(events: Iterable[Event], idle: float, now: float, watching: EngineConfig | None = None) -> Scan:
    scanning = Scan(idle, watching)
    scanning.add(events, now)
    return scanning


def scan(events: Iterable[Event], idle: float, now: float, watching: EngineConfig | None = None) -> list[Record]:
    """A record for each session, as a journal would hold it at `now` after these events."""
    return scanned(events, idle, now, watching).records()
