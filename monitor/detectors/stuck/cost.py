"""What the session had spent before and after each step, so that an episode is charged for its own steps alone.

Some logs tell a request's tokens before its call, and some after its result. Where the two share the id of their reply,
that ties them together. Otherwise the first call of a turn shows which way round this log has them.
"""

from stallwatch.monitor.events import Usage
from stallwatch.monitor.merge.spend import Spent, is_a_sum
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Cost
from stallwatch.monitor.steps import Step

REMEMBERED_REPLIES = 16
NOTHING: Spent = (None, None)


class Meter:
    """Ties model requests to the steps that they made."""

    def __init__(self, remembered: int) -> None:
        self._before: Recent[int, Spent] = Recent(remembered)
        """By a step's number, what had been spent before its request."""
        self.after_step = NOTHING
        """What had been spent with the request of the last step."""
        self.before_request = NOTHING
        """What had been spent before the latest request."""
        self._so_far = NOTHING
        self._replies: Recent[str, bool] = Recent(REMEMBERED_REPLIES)
        self._has_new_request = False
        """One has come since the last step or prompt."""
        self._requests_lead: bool | None = None
        self._batch: int | None = None
        self._batches = 0
        self._step_reply: str | None = None
        self._awaits_request = False
        """That of the last step has yet to come."""

    def spent_before(self, step: int) -> Spent:
        """Before the step's request, or else before that of the oldest step that is remembered."""
        return self._before.get(step) or next(iter(self._before.values()), NOTHING)

    def on_prompt(self) -> None:
        self._has_new_request = False

    def on_call(self) -> None:
        if self._requests_lead is None:
            self._requests_lead = self._has_new_request

    def on_step(self, step: Step, so_far: Spent) -> None:
        """The step must still have its text."""
        before = step.spent_before
        if step.batch == self._batch:
            before = self._before.get(step.number - 1, before)
        else:
            self._batches += 1
            self._step_reply = step.exchange.call.reply
            is_tied = self._step_reply in self._replies
            self._awaits_request = not is_tied and not (self._has_new_request and self._came_for(step, so_far))
            if not is_tied and not self._awaits_request and before == so_far:
                before = self.before_request
        self._before.swap(step.number, before)
        self._batch = step.batch
        self._has_new_request = False
        self.after_step = so_far

    def on_request(self, usage: Usage, so_far: Spent) -> bool:
        """Says whether it is a new request that no step so far has come of."""
        if self._is_sum_of_many(usage):
            self._awaits_request = False
            self._so_far = so_far
            self._replies.swap(usage.reply or "", True)
            return False
        is_new = usage.reply is None or not self._replies.swap(usage.reply, True)
        if is_new:
            self.before_request = self._so_far
        self._so_far = so_far
        is_of_step = (is_new and self._awaits_request) or (usage.reply is not None and usage.reply == self._step_reply)
        if is_of_step:
            self._awaits_request = False
            self.after_step = so_far
        elif is_new:
            self._has_new_request = True
        return is_new and not is_of_step

    def on_turn_end(self) -> None:
        """A step whose request was never told must not take that of a later reply."""
        self._awaits_request = False

    def _is_sum_of_many(self, usage: Usage) -> bool:
        """A log that tells only its total, after all its steps, must not have that charged to the last of them."""
        return is_a_sum(usage) and self._so_far == NOTHING and self._batches > 1

    def _came_for(self, step: Step, so_far: Spent) -> bool:
        """Whether the latest request is the step's own: it came while the call was open, or requests come first."""
        return step.spent_before != so_far or bool(self._requests_lead)


def cost_between(steps: int, before: Spent, after: Spent) -> Cost:
    tokens, usd = after
    return Cost(
        steps=steps,
        tokens=None if tokens is None else max(0, tokens - (before[0] or 0)),
        usd=None if usd is None else round(max(0, usd - (before[1] or 0)), 6),
    )
