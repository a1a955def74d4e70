"""The `budget` alert: once for each budget that a session, its family or the day is over."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.config import Budget
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.overruns import UNPRICED, Overrun, budget_alert, session_overruns
from stallwatch.monitor.detectors.protocol import Detector, Timer
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Alert

BUDGET_NOTICES = (*Budget.model_fields, UNPRICED)


class BudgetDetector(Detector):
    """Checks what the session's own events show. A family's or a day's sum comes from outside, as a `Notice`."""

    name = "budget"
    description = "It has used more than you allow."
    subscribes_to = (events.Notice, events.Settings, items.Status)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._session = conversation.session
        self._raised: dict[str, Alert] = {}
        """By the name of the budget."""
        self._budget = conversation.config.budget
        self._tags: dict[str, str] = {}
        """Those that the budget was chosen by."""

    def on_item(self, item: Item) -> Iterator[Alert]:
        if isinstance(item, events.Notice):
            if item.name in BUDGET_NOTICES and not item.carrier:
                yield from self._raise_once(item.name, item.why)
        elif isinstance(item, events.Settings):
            yield from self._choose_budget()
        else:
            yield from self._on_status()

    def timers(self) -> Iterator[Timer]:
        minutes = self._budget.minutes
        activity = self._session.activity
        is_working = activity.owes_event and activity.state != "ended"
        if minutes and is_working and self._session.info.parent is None and "minutes" not in self._raised:
            why = f"The session has worked for longer than its budget of {minutes:g} minutes."
            yield Timer(minutes * 60 - activity.worked, {"type": "notice", "name": "minutes", "why": why})

    def _on_status(self) -> Iterator[Alert]:
        if self.conversation.config.teams and self._tags != self.conversation.tags:
            yield from self._choose_budget()
        if self._budget.limits_sessions:
            for name, why in self._own_overruns():
                yield from self._raise_once(name, why)
            if self._budget.usd:
                yield from self._follow_prices()

    def _own_overruns(self) -> list[Overrun]:
        if self._session.info.parent:  # a sub-agent's spend is the family's
            return []
        minutes = self._session.activity.worked / 60
        return list(session_overruns(self._budget, self._session.steps, minutes, self._session.spend))

    def _choose_budget(self) -> Iterator[Alert]:
        """Resolves the alerts of budgets that were raised. A shared sum that is still over brings a new notice."""
        earlier = self._budget
        self._tags = dict(self.conversation.tags)
        self._budget = self.conversation.config.budget_for(self._tags)
        settled = self._budget.looser_than(earlier) - {name for name, _ in self._own_overruns()}
        if not self._budget.usd and not self._budget.daily_usd:
            settled.add(UNPRICED)
        for name in sorted(settled & self._raised.keys()):
            yield self._raised.pop(name).model_copy(update={"resolved_step": self._session.steps})

    def _raise_once(self, name: str, why: str) -> Iterator[Alert]:
        if name not in self._raised:
            self._raised[name] = budget_alert(self._session.info.id, (name, why), self._session.steps)
            yield self._raised[name]

    def _follow_prices(self) -> Iterator[Alert]:
        """A stream states its cost only at the end of each run, so the alert of a missing price may come and go."""
        alert = self._raised.get(UNPRICED)
        spend = self._session.spend
        if alert is None or not spend.has_had_unpriced:
            return
        is_open = alert.resolved_step is None
        if is_open != bool(spend.unpriced):
            resolved_step = self._session.steps if is_open else None
            self._raised[UNPRICED] = alert.model_copy(update={"resolved_step": resolved_step})
            yield self._raised[UNPRICED]
