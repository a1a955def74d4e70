"""Gives runs that share a session id their names in the journal."""

from collections.abc import Sequence

from stallwatch.monitor.events import Event, Facts
from stallwatch.monitor.runs import belongs, kept_apart, name_apart
from stallwatch.streams.store.writer import Writer


def with_runs_apart(writer: Writer, batch: Sequence[Event]) -> list[Event]:
    def is_its_own(session: str, run: str) -> bool:
        apart = name_apart(session, run)
        seqs = writer.lock({session, apart})
        if apart in seqs:
            return False
        sources = {event.source for event in batch if isinstance(event, Facts) and event.run == run and event.source}
        return belongs(run, sources, writer.events(session, up_to=seqs.get(session, 0)))

    return kept_apart(batch, is_its_own)
