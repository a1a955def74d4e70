"""Dates a sender's events by our own clock, since that says whether its agent is live.

Our clients tell their clock with each request. An event is as old by our clock as it was by theirs, so one that has
waited in a spool keeps its age. Its `time` stays as it was stated: the session's log bears the same clock, and the
engine orders the two by it.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from stallwatch.client.transport import CLOCK
from stallwatch.monitor.events import Event, in_utc

Raw = TypeVar("Raw")

SAME_CLOCK = 2  # seconds; a smaller difference may be only the time that the request took
_LATEST = datetime(8999, 1, 1, tzinfo=UTC).timestamp()


def clock_offset(headers: Mapping[str, str], awaited_since: object = None) -> timedelta | None:
    """How far the sender's clock is behind ours, or None if that is not known. Call it as the request arrives.

    `awaited_since` is the time that a request states if its sender waits for the answer. It was made just now, so that
    shows the clock of a sender that does not tell it.
    """
    told = None
    with suppress(TypeError, ValueError, OverflowError):
        if CLOCK in headers:
            told = float(headers[CLOCK])
        elif isinstance(awaited_since, str):
            told = in_utc(datetime.fromisoformat(awaited_since)).timestamp()
    if told is None or not 0 <= told <= _LATEST:
        return None
    seconds = time.time() - told
    return timedelta(seconds=seconds if abs(seconds) > SAME_CLOCK else 0)


def by_our_clock(admit: Callable[[Raw, datetime], Event], offset: timedelta | None) -> Callable[[Raw, datetime], Event]:
    """Admits an event as at the sender's own time, and then sets `seen` to when it happened by our clock.

    It does so for a right clock too, or the pipeline could take a steady backlog for the events of a slow one. Only a
    log is then left as it is, since it may have been written by another clock than its sender's.
    """
    if offset is None:
        return admit

    def admit_and_date(item: Raw, now: datetime) -> Event:
        event = admit(item, now - offset)
        if offset or event.origin not in ("log", "stream"):
            event.seen = datetime.fromtimestamp(max(0, event.happened + offset.total_seconds()), UTC)
        return event

    return admit_and_date
