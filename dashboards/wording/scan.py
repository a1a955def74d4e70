"""Why a scan has failed its gate."""

from collections.abc import Iterator, Sequence

from stallwatch.batch.scanning.triage import objections
from stallwatch.monitor.record import Band, Record
from stallwatch.monitor.text import counted


def gate_failures(failing: Sequence[Record], sessions: int, gate: Band, listed: int) -> Iterator[str]:
    """A sentence for each of the first `listed`, and one for all."""
    for record in failing[:listed]:
        place = f" ({record.source})" if record.source else ""
        yield f"{record.session}{place}: {', '.join(objections(record, gate))}."
    if failing:
        rest = f"; --all names the other {len(failing) - listed:,}" if len(failing) > listed else ""
        yield f"{len(failing):,} of {counted(sessions, 'session')} failed --fail-on {gate}{rest}."
