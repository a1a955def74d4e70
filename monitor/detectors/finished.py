"""Tells the policy when a turn that ran unattended for long is over, if the setting `finished_after` asks for that."""

from collections.abc import Iterable, Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import Detector, Timer
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.text import excerpt, span

SETTLES_IN = 15  # seconds; a hook may send the agent back to work, and a person who is there may reply
LONGEST_CLOSING = 300  # characters


class FinishedTurn(Detector):
    """Sets a timer at the end of a long turn. Its notice is no trouble, so it raises no alert."""

    name = "finished"
    description = "It has finished a long turn."
    subscribes_to = (items.Prompt, items.Interrupted, items.ClosingWords, items.Status, events.Notice)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._session = conversation.session
        self._attended: float | None = None
        """When a person last spoke or answered. None if no turn is under way, or its end has been told."""
        self._stopped: float | None = None
        """When the agent stopped. A harness tells of that several times, also a minute later."""
        self._was_blocked = False
        self._closing = ""

    def on_item(self, item: Item) -> Iterable[Finding]:
        match item:
            case items.Prompt():
                self._attended = self._session.now
                self._closing = ""
            case items.Interrupted() | events.Notice(name="finished"):
                self._attended = None
            case items.ClosingWords():
                self._closing = excerpt(item.text, LONGEST_CLOSING)
            case items.Status():
                self._stopped = None if item.state == "running" else self._stopped or self._session.now
                is_blocked = self._session.blocking.current is not None
                if self._was_blocked and not is_blocked and self._attended is not None:
                    self._attended = self._session.now
                self._was_blocked = is_blocked
        return ()

    def timers(self) -> Iterator[Timer]:
        session = self._session
        least = self.conversation.config.finished_after
        if not least or not self._attended or not self._stopped or session.info.parent or session.blocking.current:
            return
        seconds = self._stopped - self._attended
        if seconds >= least and (session.activity.state == "waiting" or session.blocking.has_run_ended):
            why = f"It worked for {span(seconds)}. {self._closing}".strip()
            yield Timer(min(SETTLES_IN, least), {"type": "notice", "name": self.name, "why": why})
