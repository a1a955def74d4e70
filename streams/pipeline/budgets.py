"""Budgets that span sessions: a session's with its sub-agents, and the fleet's by the day."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from stallwatch.monitor.detectors import overruns as limits
from stallwatch.monitor.detectors.overruns import UNPRICED, Overrun
from stallwatch.monitor.events import Call, Event, Usage
from stallwatch.streams.pipeline.settings import InForce
from stallwatch.streams.store.journal import Journal

FLEET_EVERY = 5  # seconds between two sums over a whole day's requests


class SharedBudgets:
    """The check of the budgets that no one session can see. Sums are queries on the journal.

    One session *carries* the alert: the family's root, or the day's record. Each other session that goes on spending
    gets a notice too, by which its own ladder begins.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.Lock()
        self._spenders: dict[str, set[str]] = defaultdict(set)
        """By family, the sessions that have spent since the last check."""
        self._since_sum: set[str] = set()
        """Those that have spent since the last sum over the day."""
        self._summed = 0.0

    def on_live_events(self, events: Iterable[Event]) -> None:
        """Notes which sums may have grown."""
        with self._lock:
            for event in events:
                if isinstance(event, Call | Usage):
                    self._spenders[event.family].add(event.session)

    def notices(self, settings: InForce, now: float) -> list[Event]:
        """The events for the budgets that are overrun, of those whose sums may have grown."""
        with self._lock:
            spenders = self._spenders
            self._spenders = defaultdict(set)
        budget = settings.config.budget
        notices: list[Event] = []
        for root, members in spenders.items():
            if budget.limits_families:
                overruns = limits.family_overruns(budget, root, self._journal.family(root))
                notices += _notices(overruns, root, members, settings, now)
            if budget.limits_days:
                self._since_sum |= members
        if self._since_sum and now >= self._summed + FLEET_EVERY:
            day = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d}"
            overruns = limits.day_overruns(budget, day, self._journal.days(since=day).get(day, {}))
            notices += _notices(overruns, limits.fleet_record(day), self._since_sum, settings, now)
            self._since_sum = set()
            self._summed = now
        return notices


def _notices(
    overruns: Iterable[Overrun], carrier: str, spenders: set[str], settings: InForce, now: float
) -> Iterator[Event]:
    for overrun in overruns:
        yield limits.notice(carrier, overrun, now, settings.version)
        name, _ = overrun
        if name != UNPRICED:
            for session in sorted(spenders - {carrier}):
                yield limits.notice(session, overrun, now, settings.version, carrier)
