"""The `blocked` alert: the agent cannot go on without a person. merge/blocking.py says when that is so."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import Detector, Timer
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.blocking import OpenBlock
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Alert

LONGEST_BLOCK = 86_400  # seconds; not every harness says that it was closed, so no session may wait for ever
NEWS_FOR = 1800  # seconds for which it is worth telling that a run has died


class BlockedDetector(Detector):
    """Sets a timer while the agent is blocked, alerts when it fires, and resolves when the block is over."""

    name = "blocked"
    description = "It cannot go on without a person."
    subscribes_to = (events.Notice, items.Status)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._session = conversation.session
        self._open: Alert | None = None
        self._handled: str | None = None
        """The id of the last block that needs no timer any more."""

    def on_item(self, item: Item) -> Iterator[Alert]:
        current = self._session.blocking.current
        match item:
            case events.Notice(name="blocked") if current and current.id != self._handled:
                self._handled = current.id
                if self._is_news(current):
                    block = current.block
                    id = _alert_id(self.conversation, current)
                    self._open = Alert(id=id, kind="blocked", step=block.step, pattern=block.pattern, why=block.why)
                    yield self._open
            case items.Status() if self._open:
                is_over = current is None or current.id != self._handled
                if is_over or not self.conversation.config.blocked_after:
                    yield self._open.model_copy(update={"resolved_step": item.steps})
                    self._open = None

    def timers(self) -> Iterator[Timer]:
        seconds = _seconds_until_due(self.conversation)
        current = self._session.blocking.current
        if seconds is None or (current and current.id == self._handled):
            return
        # A run that has died of an error may end by itself, before anyone has heard of that.
        if self._session.activity.state != "ended" or (current and self._session.blocking.has_run_ended):
            yield Timer(seconds, {"type": "notice", "name": self.name, "why": "No one has answered."})

    def _is_news(self, current: OpenBlock) -> bool:
        overdue = self._session.now - current.timed_from - self.conversation.config.blocked_after
        return not self._session.blocking.has_run_ended or overdue < NEWS_FOR


def time_for_person(conversation: Conversation) -> float:
    """The seconds by which a blocked agent's session outlasts `idle`.

    Until a log's block has raised its alert, that is only the time for the alert. So an old log ends, and raises none.
    """
    seconds = _seconds_until_due(conversation)
    current = conversation.session.blocking.current
    if seconds is None or current is None:
        return seconds or 0
    id = _alert_id(conversation, current)
    if id in conversation.alerts:
        is_dismissed = all(alert.id != id for alert in conversation.alerts.open)
        return 0 if is_dismissed else LONGEST_BLOCK
    return LONGEST_BLOCK if current.is_announced else max(0, seconds)


def _seconds_until_due(conversation: Conversation) -> float | None:
    """From when the agent was last heard. None if no alert is in sight."""
    session = conversation.session
    after = conversation.config.blocked_after
    if not after:
        return None
    if current := session.blocking.current:
        return current.timed_from + after - session.activity.last_heard
    suspect = session.blocking.suspect(session.unanswered_calls) if session.activity.owes_event else None
    if suspect is None or any(alert.kind == "silent" for alert in conversation.alerts.open):
        return None  # a person who has heard of the call needs no guess at its cause
    return after + suspect.longest


def _alert_id(conversation: Conversation, block: OpenBlock) -> str:
    return conversation.alerts.id_for(BlockedDetector.name, block.id)
