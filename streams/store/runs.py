"""Gives runs that share a session id their names in the journal."""

from collections.abc import Sequence
from itertools import chain

from stallwatch.monitor.events import Event, Facts
from stallwatch.monitor.sources.runs import belongs, kept_apart, name_apart
from stallwatch.streams.store.writer import BEYOND_ALL_SEQS, Writer


def with_runs_apart(writer: Writer, batch: Sequence[Event]) -> list[Event]:
    """The batch, with the events of each run that may not have its session's id under another name."""
    granted: set[tuple[str, str | None]] = set()  # in this batch, which is not stored yet

    def is_its_own(session: str, run: str) -> bool:
        apart = name_apart(session, run)
        stored = writer.lock({session, apart})
        if apart in stored:
            return False
        kept = writer.deleted_run_keeps_the_id(session, run)
        if kept is not None:
            return kept
        sources = {event.source for event in batch if isinstance(event, Facts) and event.run == run and event.source}
        pending = (event for event in batch if event.session == session and (session, event.run) in granted)
        is_own = belongs(run, sources, chain(writer.events(session, 0, BEYOND_ALL_SEQS), pending))
        if is_own:
            granted.add((session, run))
        return is_own

    return kept_apart(batch, is_its_own)
