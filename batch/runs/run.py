"""A finished session, as the batch side sees it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from stallwatch.batch.runs.identity import one_for_each_run
from stallwatch.batch.runs.traces import Trace, Tracer
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.scanning.scan import Scan
from stallwatch.batch.stats import Estimate, share
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Event
from stallwatch.monitor.record import Finding, Record
from stallwatch.monitor.run_tags import has_log
from stallwatch.monitor.session import Session, Update


@dataclass(frozen=True)
class Run:
    """A finished session in three depths: its record, the outline of its steps, and on demand all of their text."""

    record: Record
    trace: Trace
    history: Callable[[], Iterable[Event]] | None = field(default=None, compare=False, repr=False)
    """Reads its events again. A run from the journal has this, and one from a scan, which keeps no events, has not."""

    @cached_property
    def trajectory(self) -> Trajectory:
        """What a replay needs. It is read when it is first asked for."""
        if self.history is None:
            raise ValueError(f"The events of session {self.record.session} were not kept.")
        return Trajectory.of(self.history())

    @property
    def task(self) -> str:
        """A run without a task is a task of its own."""
        return self.record.task or f"session {self.record.session}"

    @property
    def has_log(self) -> bool:
        """False for a run that only a manifest or a result file tells of."""
        return has_log(self.record)

    @property
    def was_stuck(self) -> bool:
        return any(alert.kind == "stuck" and alert.label is not False for alert in self.record.alerts)

    @property
    def breaches(self) -> list[Finding]:
        return [finding for finding in self.record.integrity_findings if finding.grade != "attempted"]


class TracingScan:
    """A scan that also keeps each session's trace."""

    def __init__(self, idle: float, watching: EngineConfig | None = None, with_text: bool = False) -> None:
        self._with_text = with_text
        self._scan = Scan(idle, watching, self._on_event)
        self._tracers: dict[str, Tracer] = {}
        self._traces: list[Trace] = []
        self.faults = self._scan.faults

    def add(self, events: Iterable[Event], now: float) -> None:
        """The events of one file."""
        self._scan.add(events, now)
        self._traces += [tracer.finish() for tracer in self._tracers.values()]
        self._tracers.clear()

    def join(self, other: "TracingScan") -> None:
        self._scan.join(other._scan)
        self._traces += other._traces

    def runs(self) -> list[Run]:
        return [Run(record, trace) for record, trace in zip(self._scan.records(), self._traces, strict=True)]

    def _on_event(self, session: Session, event: Event, update: Update) -> None:
        if session.id not in self._tracers:
            self._tracers[session.id] = Tracer(session, self._with_text)
        self._tracers[session.id].on_event(event, update)


def traced(
    events: Iterable[Event], idle: float, now: float, watching: EngineConfig | None = None, with_text: bool = False
) -> TracingScan:
    scanning = TracingScan(idle, watching, with_text)
    scanning.add(events, now)
    return scanning


def pass_rate(runs: Iterable[Run]) -> Estimate:
    """Among those with an outcome."""
    return share((run.task, run.record.outcome == "pass") for run in runs if run.record.outcome)


def roots(runs: Iterable[Run]) -> list[Run]:
    """Without sub-agents, and each run once."""
    given = list(runs)
    by_log = {_log_of(run.record): run for run in given}
    by_record = {id(run.record): run for run in given}
    once = []
    for record in one_for_each_run(run.record for run in given):
        # The parts of a multi-step trial have been summed into a new record.
        once.append(by_record.get(id(record)) or replace(by_log[_log_of(record)], record=record))
    return sorted(once, key=lambda run: (run.record.session, run.record.config or "", run.task))


def _log_of(record: Record) -> tuple[str, str | None]:
    return record.session, record.source
