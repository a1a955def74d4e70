"""The order in which a session is built from events that have all arrived."""

from collections.abc import Iterable, Iterator

from stallwatch.monitor.events import Event
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.merge.lateness import with_history_first


def with_hindsight(arrived: Iterable[Event]) -> Iterator[Event]:
    """The events as if no log had come late, and no label had needed correcting."""
    return with_final_labels(with_history_first(arrived))
