"""Runs from the journal. A trace is made from the events once, by the job `drift`, which keeps it as its note."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.traces import Trace, trace_of
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import all_sessions, current_note
from stallwatch.streams.store.replays import ReplayStore

KEEPER = "drift"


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
