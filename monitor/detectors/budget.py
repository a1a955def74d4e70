"""The `budget` alert: once for each budget that a session, its family or the day is over."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.overruns import UNPRICED, budget_alert, session_overruns
from stallwatch.monitor.detectors.protocol import Detector, Timer
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Alert


class BudgetDetector(Detector):
    """Checks what the session's own events show. A family's or a day's sum comes from outside, as a `Notice`."""

    name = "budget"
    description = "It has used more than you allow."
    subscribes_to = (events.Notice, items.Status)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._session = conversation.session
        self._raised: dict[str, Alert] = {}
        """By the name of the budget."""

    def on_item(self, item: Item) -> Iterator[Alert]:
        budget = self.conversation.config.budget
        if isinstance(item, events.Notice):
            if item.name not in ("silent", "blocked"):
                yield from self._raise_once(item.name, item.why)
        elif budget.limits_sessions and self._session.info.parent is None:  # a sub-agent's spend is the family's
            minutes = self._session.activity.worked / 60
            for name, why in session_overruns(budget, self._session.steps, minutes, self._session.spend):
                yield from self._raise_once(name, why)
            if budget.usd:
                yield from self._follow_prices()

    def timers(self) -> Iterator[Timer]:
        minutes = self.conversation.config.budget.minutes
        activity = self._session.activity
        is_working = activity.owes_event and activity.state != "ended"
        if minutes and is_working and self._session.info.parent is None and "minutes" not in self._raised:
            why = f"The session has worked for longer than its budget of {minutes:g} minutes."
            yield Timer(minutes * 60 - activity.worked, {"type": "notice", "name": "minutes", "why": why})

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
