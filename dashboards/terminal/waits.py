"""The calls that stayed open for long, and what a session needs a person for."""

from collections.abc import Iterator, Sequence

from rich.console import Group
from rich.text import Text

from stallwatch.batch.formats import local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import text
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.dashboards.wording.waits import waited
from stallwatch.monitor.record import Record, Summary
from stallwatch.monitor.text import counted, span

LONGEST = 5  # of the waits, that are listed
_FOR_A_PERSON = ("permission", "question")


def wait_lines(record: Record) -> Iterator[Text]:
    """Of one session."""
    for wait in sorted(record.waits, key=lambda wait: -wait.seconds)[:LONGEST]:
        yield Text(f"Step {wait.step} {waited(wait)}.", "yellow")
    if len(record.waits) > LONGEST:
        yield Text(f"--json has {counted(len(record.waits) - LONGEST, 'shorter wait')} too.", "dim")
    if (block := record.blocked) and "blocked" not in record.open_alerts:
        yield text(f"Last heard at step {block.step}, {local_moment(block.since)}. {block.why}", "yellow")


def wait_notes(records: Sequence[Summary]) -> Iterator[Group]:
    """The longest waits for a person, among many sessions."""
    waits = [(wait, record.session) for record in records for wait in record.waits if wait.kind in _FOR_A_PERSON]
    if not waits:
        return
    waits.sort(key=lambda entry: -entry[0].seconds)
    ids = short_ids(record.session for record in records)
    sessions = counted(len({session for _, session in waits}), "session")
    heading = f"{counted(len(waits), 'call')} in {sessions} waited long for a person"
    heading += f", {span(sum(wait.seconds for wait, _ in waits))} together:" if len(waits) > 1 else ":"
    lines = (text(f"{ids[session]}, step {wait.step}, {waited(wait)}.") for wait, session in waits[:LONGEST])
    yield Group(Text(heading, "yellow"), *map(screen.indented, lines))
