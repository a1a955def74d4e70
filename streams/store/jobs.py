"""Who runs which job, and when. A lease keeps others off a job, and a job's results count only with its lease."""

import json
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, select, update

from stallwatch.monitor.text import excerpt
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.notes import Note, save_notes
from stallwatch.streams.store.reports import Draft, save_reports
from stallwatch.streams.store.tables import jobs

LEASE = 30  # seconds; the holder renews it several times in between
FIRST_RETRY = 30  # seconds; it doubles with each failure, up to the job's own period
_MOST_DOUBLINGS = 20
_LONGEST_ERROR = 300  # characters
_FREE = {"holder": None, "held_until": None}


class Gauge(NamedTuple):
    """A result of a job, which /metrics shows until its next run."""

    name: str
    meaning: str
    labels: Mapping[str, str]
    value: float


@dataclass(frozen=True)
class JobResult:
    """What one run of a job hands in."""

    memory: Mapping[str, Any] = field(default_factory=dict)
    """For its next run."""
    gauges: Sequence[Gauge] = ()
    reports: Sequence[Draft] = ()
    notes: Sequence[Note] = ()
    more: bool = False
    """It has more to do, and is due again at once."""
    fault: str | None = None
    """The results are kept, but the run counts as failed."""
    due: float | None = None
    """When it is to run next, if not after its period."""


@dataclass(frozen=True)
class Lease:
    """The right to run a job, which lasts for as long as it is renewed."""

    job: str
    holder: str
    began: float
    every: float
    mark: str
    is_on_demand: bool = False
    """It was asked for, and need not have been due."""


@dataclass(frozen=True)
class JobState:
    """A job's schedule, and how its last runs went. tables.py says what each field means."""

    name: str
    due: float | None
    holder: str | None
    held_until: float | None
    mark: str | None
    succeeded: float | None
    seconds: float | None
    runs: int
    failures: int
    error: str | None
    gauges: list[Gauge]


class JobStore:
    """The jobs' schedule and leases, which all schedulers share."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.database = database
        self.clock = clock

    def enrol(self, periods: Mapping[str, float], off: Collection[str] = ()) -> None:
        """Switches jobs on and off. A new job is due at once, and one whose period has shrunk is due sooner."""
        now = self.clock()
        blank = {"failures": 0, "gauges": "[]"}
        with self.database.transaction(writes=True) as connection:
            for name in sorted([*periods, *off]):  # one order for all, against deadlock
                if name in off:
                    connection.execute(update(jobs).where(jobs.c.name == name).values(due=None, mark=None, **blank))
                    continue
                latest = now + periods[name]
                due = case((jobs.c.due.is_(None), now), (jobs.c.due > latest, latest), else_=jobs.c.due)
                insert = self.database.insert(jobs).values(name=name, due=now, runs=0, memory="{}", **blank)
                connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"due": due}))

    def states(self) -> dict[str, JobState]:
        with self.database.transaction() as connection:
            rows = connection.execute(select(*(column for column in jobs.c if column.name != "memory"))).all()
        states = {}
        for row in rows:
            fields = row._asdict()
            fields["gauges"] = [Gauge(*gauge) for gauge in json.loads(row.gauges)]
            states[row.name] = JobState(**fields)
        return states

    def claim(self, job: str, every: float, mark: str, early: bool = False) -> Lease | None:
        """Leases the job, unless it is not due or another has it. A lease that ran out counts as a failure."""
        now = self.clock()
        lease = Lease(job, uuid.uuid4().hex, now, every, mark, early)
        crashes = case((jobs.c.holder.is_(None), 0), else_=1)
        taking = {"holder": lease.holder, "held_until": now + LEASE, "failures": jobs.c.failures + crashes}
        free = (jobs.c.name == job) & (jobs.c.holder.is_(None) | (jobs.c.held_until < now))
        claimable = free if early else free & (jobs.c.due <= now)
        return lease if self._change(claimable, taking) else None

    def postpone(self, job: str, seconds: float) -> None:
        now = self.clock()
        self._change((jobs.c.name == job) & jobs.c.holder.is_(None) & (jobs.c.due <= now), {"due": now + seconds})

    def renew(self, lease: Lease) -> bool:
        """Extends the lease. False if another has taken the job over."""
        return self._change(_held(lease), {"held_until": self.clock() + LEASE})

    def release(self, lease: Lease) -> None:
        """Gives the lease up. The job stays due."""
        self._change(_held(lease), _FREE)

    def memory(self, job: str) -> dict[str, Any]:
        with self.database.transaction() as connection:
            return dict(json.loads(connection.scalar(select(jobs.c.memory).where(jobs.c.name == job)) or "{}"))

    def fail(self, lease: Lease, error: str) -> bool:
        failures = self.states()[lease.job].failures
        due = self.clock() + min(lease.every, FIRST_RETRY * 2 ** min(failures, _MOST_DOUBLINGS))
        return self._change(
            _held(lease), {**_FREE, "due": due, "failures": failures + 1, "error": excerpt(error, _LONGEST_ERROR)}
        )

    def finish(self, lease: Lease, result: JobResult) -> bool:
        """Stores all of a run's results together. False, and stores nothing, if the lease is lost."""
        now = self.clock()
        kept = {"memory": json.dumps(result.memory), "gauges": json.dumps(result.gauges)}
        done = update(jobs).values(**_FREE, **kept, **_health(lease, result, now), **_next_run(lease, result, now))
        with self.database.transaction(writes=True) as connection:
            if not connection.execute(done.where(_held(lease))).rowcount:
                return False
            save_reports(self.database, connection, result.reports, now)
            save_notes(self.database, connection, lease.job, result.notes)
        return True

    def _change(self, where: ColumnElement[bool], values: Mapping[str, Any]) -> bool:
        with self.database.transaction(writes=True) as connection:
            return connection.execute(update(jobs).where(where).values(**values)).rowcount > 0


def _health(lease: Lease, result: JobResult, now: float) -> dict[str, Any]:
    if result.fault:
        return {"failures": jobs.c.failures + 1, "error": excerpt(result.fault, _LONGEST_ERROR)}
    return {"succeeded": now, "seconds": now - lease.began, "runs": jobs.c.runs + 1, "failures": 0, "error": None}


def _next_run(lease: Lease, result: JobResult, now: float) -> dict[str, Any]:
    if result.more:
        return {"due": now, "mark": None}
    return {"due": result.due or lease.began + lease.every, "mark": lease.mark}


def _held(lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.name == lease.job) & (jobs.c.holder == lease.holder)
