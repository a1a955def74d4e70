"""The matches of a pattern in sentences and tables."""

from collections.abc import Sequence

from stallwatch.batch.formats import UNKNOWN, percent_with_interval
from stallwatch.batch.grep import Hit, Tally
from stallwatch.batch.runs.run import Run
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Table, log_name
from stallwatch.monitor.text import counted, excerpt

LISTED_MATCHES = 3  # of a session
CALL_LENGTH = 60  # characters


def document(tally: Tally, hits: Sequence[tuple[Run, Hit]]) -> Document:
    return Document("Matches", _conclusions(tally), [_table(hits)])


def _conclusions(tally: Tally) -> list[str]:
    sentences = [f"{tally.matching:,} of {counted(tally.sessions, 'session')} matched."]
    if tally.pass_rate_with.runs and tally.pass_rate_without.runs:
        with_match = percent_with_interval(tally.pass_rate_with)
        without = percent_with_interval(tally.pass_rate_without)
        sentences.append(
            f"The pass rate is {with_match} with a match, and {without} without. That is an association, not a cause."
        )
    return sentences


def _table(hits: Sequence[tuple[Run, Hit]]) -> Table:
    rows = [_row(run, hit) for run, hit in hits]
    return Table("Matches", ("session", "log", "outcome", "steps", "the first of them"), rows)


def _row(run: Run, hit: Hit) -> tuple[str, ...]:
    listed = hit.matches[:LISTED_MATCHES]
    steps = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in listed)
    if len(hit.matches) > LISTED_MATCHES:
        steps += f" and {len(hit.matches) - LISTED_MATCHES:,} more"
    first_step, _ = hit.matches[0]
    call = next(line.call for line in run.trace.lines if line.number == first_step)
    return hit.session, log_name(hit.source), hit.outcome or UNKNOWN, steps, excerpt(call, CALL_LENGTH)
