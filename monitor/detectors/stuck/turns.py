"""Follows what happens between the steps: prompts, replies and model requests."""

from stallwatch.monitor import events
from stallwatch.monitor.detectors.stuck.cost import NOTHING, Meter
from stallwatch.monitor.detectors.stuck.pace import Pace
from stallwatch.monitor.detectors.stuck.replies import IdleReply, Replies
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.steps import Exemption, Step


def is_from_person(item: Item) -> bool:
    """Where the log does not say who has written a prompt, it is taken for a person's."""
    if isinstance(item, items.Interrupted):
        return not item.is_by_stop
    return isinstance(item, items.Prompt) and item.author != "machine"


class Turns:
    """Gives each item to the three that need it: `Replies`, `Pace` and the `Meter`."""

    def __init__(self, session: Merger, charged_steps: int) -> None:
        self.meter = Meter(charged_steps)
        self._session = session
        self._replies = Replies()
        self._pace = Pace()

    @property
    def exemption(self) -> Exemption:
        """That of the present turn."""
        return self._pace.exemption

    def on_step(self, step: Step) -> IdleReply | None:
        """The step must still have its text. Returns the idle reply that it shows to be over, as `on_item` does."""
        self.meter.on_step(step, self._spent)
        self._pace.on_step(step, self._now)
        reply = self._replies.on_step(step, self._spent)
        self._replies.after_step(self._spent)
        return reply

    def on_item(self, item: Item) -> IdleReply | None:
        match item:
            case items.CallStarted():
                self.meter.on_call()
                self._replies.on_call()
            case items.Prompt() | items.RepeatedPrompt() | items.Interrupted():
                return self._on_prompt(item.text if isinstance(item, items.Prompt) else "", is_from_person(item))
            case items.Text(is_late=False) if not self._is_calling:
                return self._on_text(item)
            case items.ModelRequest():
                return self._on_request(item)
            case items.TurnEnded() if not self._is_calling:
                self.meter.on_turn_end()
                if not item.ends_session:
                    self._pace.on_reply(self._now)
                    return self._replies.on_turn_end(self._spent, is_told_once=not self._session.has_several_origins)
        return None

    def _on_prompt(self, text: str, is_person: bool) -> IdleReply | None:
        self.meter.on_prompt()
        if is_person:
            self._replies.on_person(text)
            self._replies.after_step(self._spent)
            self._pace.on_person(text, self._now)
            return None
        self._pace.on_machine(text, self._now, is_prompt=True)
        return self._replies.on_prompt(text, self._spent)

    def _on_text(self, text: items.Text) -> IdleReply | None:
        if text.role == "reasoning":
            self._replies.on_thought()
        elif text.role == "agent":
            self._pace.on_reply(self._now)
            tells_requests = self.meter.before_request != NOTHING
            return self._replies.on_agent_text(text.text, self._spent, tells_requests)
        elif text.role == "harness" and not text.text.startswith(events.MARK):
            self._pace.on_machine(text.text, self._now, is_prompt=False)
            return self._replies.on_harness_text(text.text, self._spent)
        return None

    def _on_request(self, request: items.ModelRequest) -> IdleReply | None:
        after_step = self.meter.after_step
        is_without_call = self.meter.on_request(request.usage, self._spent)
        if self.meter.after_step != after_step:
            self._replies.after_step(self.meter.after_step)
        if not is_without_call:
            return None
        if self._is_calling or not (request.is_in_line or request.usage.output == 0):
            return None
        return self._replies.on_request(self.meter.before_request)

    @property
    def _spent(self) -> Spent:
        return self._session.spend.so_far

    @property
    def _now(self) -> float:
        """By the log's own clock where it has one, since `scan` sees all its events at once."""
        updated = self._session.activity.updated
        return updated.timestamp() if updated else self._session.now

    @property
    def _is_calling(self) -> bool:
        return bool(self._session.unanswered_calls)
