"""The `silent` alert: the agent owes an event, and none has come for too long."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import Detector, Timer
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Exchange, Item
from stallwatch.monitor.record import Alert
from stallwatch.monitor.steps.summaries import summary_of
from stallwatch.monitor.text import span

# A sub-agent speaks for itself. A tool that takes no time is waiting for a person's answer or permission.
_MAY_WAIT = ("spawn", "ask", "edit", "read", "plan")


class SilenceDetector(Detector):
    """Sets a timer while the agent owes an event, alerts when it fires, and resolves at the next sign of life."""

    name = "silent"
    description = "A command hangs, or the model does not reply."
    subscribes_to = (events.Notice, events.Settings, items.Prompt, items.ModelRequest, items.Status)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._open: Alert | None = None
        self._steps = 0
        """Before the event in hand."""
        self._has_replied = False

    def on_item(self, item: Item) -> Iterator[Alert]:
        match item:
            case events.Notice(name="silent") if not self._open:
                alerts = self.conversation.alerts
                id = alerts.id_for(self.name, str(alerts.count))
                self._open = Alert(id=id, kind="silent", step=self._steps, why=item.why)
                yield self._open
            case events.Settings() if self._open and not self._is_watched():
                yield self._open.model_copy(update={"resolved_step": self._steps})
                self._open = None
            case items.Prompt() | items.ModelRequest():
                self._has_replied = isinstance(item, items.ModelRequest)
            case items.Status():
                if self._open and item.agent_was_heard:
                    yield self._open.model_copy(update={"resolved_step": self._steps})
                    self._open = None
                self._steps = item.steps

    def timers(self) -> Iterator[Timer]:
        conversation = self.conversation
        activity = conversation.session.activity
        if self._open or not activity.owes_event or activity.state == "ended" or not self._is_watched():
            return
        if self._has_replied and not conversation.session.steps:
            return  # one request and no call, as for a title; telemetry does not tell that such a turn is over
        calls = conversation.session.unanswered_calls
        seconds = conversation.config.silence + max((call.action.pause for call in calls), default=0)
        yield Timer(seconds, {"type": "notice", "name": self.name, "why": _why(seconds, calls)})

    def _is_watched(self) -> bool:
        conversation = self.conversation
        if not conversation.config.silence or conversation.is_exempt:
            return False
        return not any(map(self._may_take_long, conversation.session.unanswered_calls))

    def _may_take_long(self, exchange: Exchange) -> bool:
        action = exchange.action
        if action.operation in _MAY_WAIT and not action.in_shell:
            return True
        return self.conversation.config.exempts_call(exchange.call.tool, action.subject)


def _why(seconds: float, calls: list[Exchange]) -> str:
    if not calls:
        return f"The model has not replied for {span(seconds)}, though the turn is not over."
    running = summary_of(calls[0].call.tool, calls[0].action)
    return f"`{running}` has not answered for {span(seconds)}; it hangs, or waits for a permission."
