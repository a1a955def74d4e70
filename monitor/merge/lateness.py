"""Knows the part of a log that is older than what the hooks have told.

A session that is resumed under hooks speaks at once, and its log, with all that it did before, comes afterwards. Those
events must count as the earlier ones. They are known by their times, which lie in a *hole*: the last long stretch of
time of which hooks and telemetry told nothing.

The merge stage passes such an event over, and asks for the session to be built again from `with_history_first`. Once a
label or a signal names an alert, steps must keep their numbers. Then the event stays passed over.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from stallwatch.monitor import events

# All in seconds.
SHORTEST_HOLE = 600
LOGGED_BEFORE = 5  # by which a log may date a fact earlier than its hook does
LOGGED_AFTER = 60  # by which it may date one later

_TOLD_AT_ONCE = ("hook", "otlp-logs", "otlp-traces")
_CONVERSATION = ("message", "call", "result", "compaction", "interruption", "wait", "answer", "end")


class Lateness:
    """The last hole of one session."""

    def __init__(self) -> None:
        self.may_renumber = True
        self._hole = (math.inf, -math.inf)
        self._latest = -math.inf

    def is_late(self, event: events.Event) -> bool:
        if event.origin != "log" or (time := _stated(event)) is None:
            return False
        start, end = self._hole
        return start < time < end

    def ends_hole(self, event: events.Event) -> bool:
        """Takes each event in turn, and says whether it is the first after a hole."""
        if _names_an_alert(event):
            self.may_renumber = False
        if event.origin not in _TOLD_AT_ONCE or (time := _stated(event)) is None:
            return False
        latest = self._latest
        self._latest = max(latest, time)
        if time < latest + SHORTEST_HOLE:
            start, end = self._hole
            self._hole = (start, min(end, time - LOGGED_BEFORE))  # as when the agent's clock is put back
            return False
        self._hole = (latest + LOGGED_AFTER, time - LOGGED_BEFORE)
        self.may_renumber = True
        return True


def is_conversation(event: events.Event) -> bool:
    """Whether its place among the other events matters. Facts and tokens count wherever they stand."""
    return event.type in _CONVERSATION


def with_history_first(arrived: Iterable[events.Event]) -> Iterator[events.Event]:
    """The events, with each late one before the event that ended its hole. Sessions keep no order among each other."""
    sessions: dict[str, Lateness] = defaultdict(Lateness)
    since_hole: dict[str, list[events.Event]] = {}
    for event in arrived:
        lateness = sessions[event.session]
        if lateness.ends_hole(event):
            yield from since_hole.get(event.session, ())
            since_hole[event.session] = []
        if event.session not in since_hole or (lateness.is_late(event) and lateness.may_renumber):
            yield event
        else:
            since_hole[event.session].append(event)
    for waiting in since_hole.values():
        yield from waiting


def _stated(event: events.Event) -> float | None:
    """By the agent's own clock, which all its origins share."""
    return event.time.timestamp() if event.time and event.time.tzinfo else None


def _names_an_alert(event: events.Event) -> bool:
    return isinstance(event, events.Label | events.Upgrade) or (isinstance(event, events.Signal) and bool(event.alert))
