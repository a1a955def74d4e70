"""Runs from the journal. A trace is made from the events once, by the job `drift`, which keeps it as its note."""

import os
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ValidationError

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.diagnosis import Diagnosis, has_gone_wrong
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.brief import Brief, Briefed, Period, make_brief
from stallwatch.batch.brief.period import DAY
from stallwatch.batch.recap.recap import Recap
from stallwatch.batch.runs.families import with_family
from stallwatch.batch.runs.originals import RememberingIntake
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.traces import Trace, TraceVersion, trace_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.events import Event
from stallwatch.monitor.record import Record
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest
from stallwatch.streams.store.activity import ActiveSession, active_sessions, last_active
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import all_sessions, current_note
from stallwatch.streams.store.replays import ReplayStore

KEEPER = "drift"
TRACED_AT_ONCE = 500  # steps

Recaps = MutableMapping[str, tuple[int, Recap]]
"""By session, a recap that was made from its events, and the sequence number that the session then had."""


class _KeptRecap(BaseModel):
    """The part of a stored trace that a brief needs. The rest takes far longer to read."""

    v: TraceVersion
    recap: Recap


def stored_runs(journal: Journal, sessions: Iterable[str], traces: Mapping[str, Trace] | None = None) -> Iterator[Run]:
    """One that retention has taken in the meantime is left out."""
    for session in sessions:
        if record := journal.record(session):
            trace = (traces or {}).get(session) or stored_trace(journal, session)
            yield Run(record, trace, history=partial(journal.events, session))


def selected_ids(journal: Journal, selected: Selection) -> list[str]:
    return [stored.summary.session for stored in all_sessions(journal.database) if selected(stored.summary)]


def with_text(journal: Journal, run: Run) -> Run:
    return replace(run, trace=trace_of(journal.events(run.record.session), with_text=True))


def stored_trace(journal: Journal, session: str) -> Trace:
    if kept := current_note(journal.database, KEEPER, session):
        with suppress(ValidationError):  # it is of an older version
            return Trace.model_validate_json(kept)
    return trace_of(journal.events(session))


def with_helpers(journal: Journal, session: str) -> list[Run]:
    """The session, and then all the sub-agents below it."""
    family = journal.family(journal.root_of(session) or session)
    wanted = [session]
    for parent in wanted:
        wanted += sorted(member.session for member in family if member.parent == parent and member.session != session)
    return list(stored_runs(journal, wanted))


def stored_replays(journal: Journal, runs: Iterable[Run]) -> dict[str, Replayed]:
    store = ReplayStore(journal.database)
    bodies = {run.record.session: store.attribution(run.record.session) for run in runs}
    return {session: Replayed.model_validate_json(body) for session, body in bodies.items() if body}


def stored_bisection(journal: Journal, session: str) -> Bisection | None:
    body = ReplayStore(journal.database).bisection(session)
    return Bisection.model_validate_json(body) if body else None


def stored_diagnosis(journal: Journal, record: Record) -> Diagnosis | None:
    """None for a session that has neither gone wrong nor been attributed.

    A page asks again and again, so the evidence of a long session, or of one at work, waits until its trace is kept.
    """
    session = record.session
    bisection = stored_bisection(journal, session)
    body = ReplayStore(journal.database).attribution(session)
    replayed = Replayed.model_validate_json(body) if body else None
    recap = _kept_recap(journal, session)
    is_quick = record.steps <= TRACED_AT_ONCE and record.state != "running"
    if recap is None and (bisection or replayed or (is_quick and has_gone_wrong(record, None))):
        recap = trace_of(journal.events(session)).recap
    if recap is None or not (bisection or replayed or has_gone_wrong(record, recap)):
        return None
    helpers = (edit.agent for edit in recap.evidence.edits if edit.agent)
    recaps = {helper: kept for helper in helpers if (kept := _kept_recap(journal, helper))}
    return replace(Diagnosis.of(session, recaps | {session: recap}), bisection=bisection, replayed=replayed)


def stored_family(run: Run, helpers: Sequence[Run], intake: RememberingIntake) -> Trajectory:
    """The run's trajectory with its sub-agents. Where a text is redacted or cut, its log is read again, if it is here.

    The intake must have the key with which the events were stored.
    """
    altered = [one.trajectory for one in (run, *helpers) if not one.trajectory.is_whole]
    sources = {trajectory.facts.get("source") or "" for trajectory in altered}
    for _ in events_in([Path(source) for source in sorted(sources) if os.path.isfile(source)], intake):
        pass  # the intake keeps what is needed
    return with_family(run.trajectory, (helper.trajectory for helper in helpers), intake)


def events_in(logs: Iterable[Path], intake: Intake) -> Iterator[Event]:
    """Of logs that nobody has named, so what is wrong with them is not said."""
    return chain.from_iterable(Logs(logs, intake, Manifest(), lambda fault: None).batches())


def latest_day(journal: Journal, now: float) -> Period:
    """The last 24 hours or, after a pause, the last 24 in which an agent worked."""
    latest = last_active(journal.database) or now
    return Period.daily(now, now - DAY) if latest >= now - DAY else Period.daily(now, latest - DAY, until=latest)


def stored_brief(journal: Journal, period: Period, most: int | None = None, made: Recaps | None = None) -> Brief:
    """Of the `most` latest sessions. A caller that asks again and again keeps `made`, which spares work."""
    active = active_sessions(journal.database, period.before or 0, most)
    made = {} if made is None else made
    brief = make_brief([briefed(journal, session, made) for session in active], period)
    for session in made.keys() - {one.summary.session for one in active}:
        made.pop(session, None)
    brief.limited_to = most if len(active) == most else None
    return brief


def briefed(journal: Journal, active: ActiveSession, made: Recaps) -> Briefed:
    session = active.summary.session
    recap = _kept_recap(journal, session)
    if recap is None:
        seq, recap = made.get(session, (None, None))
        if recap is None or seq != active.seq:
            recap = trace_of(journal.events(session)).recap
            made[session] = active.seq, recap
    bisection = Bisection.model_validate_json(active.bisection) if active.bisection else None
    replayed = Replayed.model_validate_json(active.attribution) if active.attribution else None
    return Briefed(active.summary, active.alerts, recap, bisection, replayed)


def _kept_recap(journal: Journal, session: str) -> Recap | None:
    if kept := current_note(journal.database, KEEPER, session):
        with suppress(ValidationError):  # it is of an older version
            return _KeptRecap.model_validate_json(kept).recap
    return None
