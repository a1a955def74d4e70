"""Pairs calls with their results, and releases them in the order of the calls."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from stallwatch.monitor.events import UNTOLD, Call, Result
from stallwatch.monitor.joining import Joining, Sighting
from stallwatch.monitor.operations import Action, interpret
from stallwatch.monitor.spend import Spent
from stallwatch.monitor.text import canonical, digest

MAX_OPEN_CALLS = 128
LOG_LAG = 8  # calls


@dataclass
class Pair:
    sighting: Sighting
    batch: int
    call: Call
    action: Action
    spent: Spent
    result: Result | None = None
    sealed: bool = False
    turned_away: bool = False

    @property
    def output(self) -> str:
        return (self.result.output if self.result else None) or ""

    @property
    def is_blank(self) -> bool:
        """Detectors could make nothing of it, so it waits for another origin as long as it can."""
        return UNTOLD in self.call.args


class Pairing:
    """A call waits for its result until the agent has moved on. The wait is counted in events, never in seconds,
    so a log gives the same steps however fast it is read. Each method returns the pairs that it has released.
    """

    def __init__(self) -> None:
        self.cwd: str | None = None
        self.joining = Joining()
        self._batch = 0
        self._reply: str | None = None
        self._open: deque[Pair] = deque()
        # Gemini CLI's hooks report a sub-agent's calls as the parent's, inside the call that started it.
        self._delegating = 0

    def call(self, call: Call, spent: Spent = (None, None)) -> list[Pair]:
        untold = UNTOLD in call.args
        action = interpret("" if untold else call.tool, call.args, self.cwd)
        if call.origin == "hook" and call.call_id is None:
            nested = bool(self._delegating)
            if action.operation == "spawn":
                self._delegating += 1
            if nested:
                return []
        sighting = self.joining.sight(call, None if untold else _identity(call.tool, call.args), action)
        if sighting is None:
            return []
        if len(sighting.origins) > 1:
            if sighting.number == self.joining.calls:
                self._reply = call.reply or self._reply
            for pair in self._open:
                if pair.sighting is sighting and (pair.is_blank or pair.call.origin == "stream"):
                    pair.call, pair.action = call, action
            return []
        if not self._joins_batch(call):
            self._batch += 1
            # Hooks miss some failures and telemetry some outputs, and both may run ahead of the log that has them.
            patience = LOG_LAG if call.origin != "log" and self.joining.has_several_origins else 0
            for pair in self._open:
                moved_on = (patience or call.origin in pair.sighting.origins) and not pair.is_blank
                pair.sealed |= bool(moved_on) and sighting.number - pair.sighting.number > patience
        self._reply = call.reply
        self._open.append(Pair(sighting, self._batch, call, action, spent))
        self._open[0].sealed |= len(self._open) > MAX_OPEN_CALLS
        return self._release()

    def result(self, result: Result) -> list[Pair]:
        if self._delegating and result.origin == "hook" and result.tool and not result.call_id:
            self._delegating -= interpret(result.tool, result.args or {}, self.cwd).operation == "spawn"
        if pair := self._answered_by(result):
            told = pair.result.model_dump(exclude_none=True) if pair.result else {}
            if "output" not in told:
                told.pop("id", None)  # the console finds the output by it
            pair.result = result.model_copy(update=told) if told else result
            # Telemetry often leaves the output out, and then another origin's is worth the wait.
            pair.sealed |= pair.result.output is not None or not (self.joining.has_several_origins or pair.is_blank)
        return self._release()

    def seal(self) -> list[Pair]:
        """Gives up on the results that are still missing."""
        self._delegating = 0
        for pair in self._open:
            pair.sealed = True
        return self._release()

    @property
    def open(self) -> list[Pair]:
        return list(self._open)

    def turn_away(self, call_id: str | None) -> list[Pair]:
        """We have blocked this call, or with no id the last. What the harness says of that is no news of the task."""
        waiting = [pair for pair in self.unanswered() if call_id in (None, pair.sighting.call_id)]
        if waiting and (call_id or not self._delegating):
            waiting[-1].sealed = waiting[-1].turned_away = True
        return self._release()

    def unanswered(self) -> list[Pair]:
        return [pair for pair in self._open if pair.result is None and not pair.sealed]

    def _release(self) -> list[Pair]:
        released = []
        while self._open and self._open[0].sealed:
            released.append(self._open.popleft())
        return released

    def _answered_by(self, result: Result) -> Pair | None:
        waiting = [pair for pair in self._open if pair.result is None or pair.result.origin != result.origin]
        if result.call_id:
            return next(
                (pair for pair in waiting if result.call_id in (pair.sighting.call_id, pair.sighting.stream_id)), None
            )
        identity = result.tool and UNTOLD not in (result.args or {}) and _identity(result.tool, result.args or {})
        own = (pair for pair in waiting if result.origin in pair.sighting.origins)
        return next((pair for pair in own if not identity or pair.sighting.identity == identity), None)

    def _joins_batch(self, call: Call) -> bool:
        if call.origin == "log" and self.joining.is_catching_up:
            return True  # it only stands next to the last call, and was no reaction to it
        if call.reply is not None:
            return call.reply == self._reply
        # The source does not tell: a call made before the last one was answered cannot be a reaction to it.
        return bool(self._open) and self._open[-1].result is None


def _identity(tool: str, args: dict[str, Any]) -> str:
    """Not the action's, which depends on the working folder: one origin may know that before another does."""
    return digest(tool, canonical(args))
