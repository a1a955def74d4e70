"""Budgets that span sessions: a session's with its sub-agents, and the fleet's by the day."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from stallwatch.monitor.detectors import overruns as limits
from stallwatch.monitor.detectors.config import Budget
from stallwatch.monitor.events import Call, Event, Usage
from stallwatch.streams.store.journal import Journal

FLEET_EVERY = 5  # seconds between two sums over a whole day's requests


class SharedBudgets:
    """The check of the budgets that no one session can see. Sums are queries on the journal."""

    def __init__(self, journal: Journal, budget: Budget) -> None:
        self._journal = journal
        self._budget = budget
        self._families: set[str] = set()
        self._fleet_due: float | None = None
        self._fleet_summed = 0.0

    def on_live_events(self, events: Iterable[Event]) -> None:
        """Notes which sums may have grown."""
        for event in events:
            if isinstance(event, Call | Usage):
                self._fleet_due = self._fleet_summed + FLEET_EVERY
                if self._budget.limits_families:
                    self._families.add(event.family)

    def notices(self, now: float) -> list[Event]:
        """The events for the budgets that are overrun, of those whose sums may have grown."""
        return [*self._family_notices(now), *self._fleet_notices(now)]

    def _family_notices(self, now: float) -> Iterator[Event]:
        while self._families:
            root = self._families.pop()
            for overrun in limits.family_overruns(self._budget, root, self._journal.family(root)):
                yield limits.notice(root, overrun, now)

    def _fleet_notices(self, now: float) -> Iterator[Event]:
        if not self._budget.limits_days or not self._fleet_due or self._fleet_due > now:
            return
        self._fleet_due = None
        self._fleet_summed = now
        day = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d}"
        for overrun in limits.day_overruns(self._budget, day, self._journal.days(since=day).get(day, {})):
            yield limits.notice(limits.fleet_record(day), overrun, now)
