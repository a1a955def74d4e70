"""Budgets that span sessions: a session's with its sub-agents, and the fleet's by the day."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from stallwatch.monitor.events import EVENT, Call, Event, Usage
from stallwatch.monitor.limits import overruns
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.spend import spent_in
from stallwatch.monitor.watching import Budget
from stallwatch.streams.store.journal import Journal

log = logging.getLogger(__name__)

FLEET_EVERY = 5  # seconds between two sums over a whole day's requests


class SharedBudgets:
    """Sums are queries on the journal. An overrun is an event with a fixed id, so many workers raise one alert."""

    def __init__(self, journal: Journal, budget: Budget) -> None:
        self._journal = journal
        self._budget = budget
        self._families: set[str] = set()
        self._fleet_due: float | None = None
        self._fleet_summed = 0.0
        self._warned: Recent[str, bool] = Recent(limit=64)

    def note(self, live: Iterable[Event]) -> None:
        for event in live:
            if isinstance(event, Call | Usage):
                self._warn_if_unpriced(event)
                self._fleet_due = self._fleet_summed + FLEET_EVERY
                if self._budget.steps or self._budget.tokens or self._budget.usd:
                    self._families.add(event.family)

    def notices(self, now: float) -> list[Event]:
        seen = datetime.fromtimestamp(now, UTC)
        found = [*self._family_overruns(), *self._fleet_overruns(f"{seen:%Y-%m-%d}", now)]
        envelope = {"v": 1, "type": "notice", "origin": "monitor", "seen": seen}
        return [
            EVENT.validate_python({**envelope, "id": f"stallwatch:{name}", "session": id, "name": name, "why": why})
            for id, name, why in found
        ]

    def _warn_if_unpriced(self, event: Event) -> None:
        if isinstance(event, Usage) and (self._budget.usd or self._budget.daily_usd) and event.model:
            unpriced = event.cost_usd is None and event.list_price_usd is None and (event.input or event.output)
            if unpriced and not self._warned.swap(event.model, True):
                log.warning("%s has no known price, so budgets in dollars miss it; add it to `prices`.", event.model)

    def _family_overruns(self) -> Iterator[tuple[str, str, str]]:
        while self._families:
            family = self._journal.family(root := self._families.pop())
            if children := sum(member.session != root for member in family):
                used = {
                    "steps": sum(member.steps for member in family),
                    "tokens": sum(count or 0 for member in family for _, count in member.tokens),
                    "usd": sum(member.cost_usd or 0 for member in family),
                }
                who = f"With its {children} sub-agent{'s' * (children != 1)}, the session"
                yield from ((root, name, why) for name, why in overruns(self._budget, who, **used))

    def _fleet_overruns(self, day: str, now: float) -> Iterator[tuple[str, str, str]]:
        if not (self._budget.daily_tokens or self._budget.daily_usd) or not self._fleet_due or self._fleet_due > now:
            return
        self._fleet_due, self._fleet_summed = None, now
        tokens, usd = spent_in(self._journal.days(since=day).get(day, {}))
        for name, why in overruns(self._budget, f"On {day} the fleet", daily_tokens=tokens, daily_usd=usd):
            yield f"fleet-{day}", name, why
