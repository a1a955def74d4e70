"""A finished session, as a replay needs it: each call with its arguments and its output."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel, Field

from stallwatch.monitor import events
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.merge.pairing import Pairing
from stallwatch.monitor.merge.spend import Spend
from stallwatch.monitor.operations import Action, interpret
from stallwatch.monitor.session import Session
from stallwatch.monitor.steps.summaries import summary_of
from stallwatch.monitor.text import ends

_START = ("base_commit", "dirty", "snapshot")


class ToolCall(BaseModel, frozen=True):
    """What the runner protocol calls an action."""

    tool: str = Field(min_length=1)
    args: dict[str, Any] = {}

    @cached_property
    def key(self) -> str:
        return json.dumps([self.tool, self.args], sort_keys=True)

    @cached_property
    def meaning(self) -> Action:
        return _meaning(self.key)

    @property
    def summary(self) -> str:
        return summary_of(self.tool, self.meaning)

    @property
    def group(self) -> tuple[str, ...]:
        """Equal for calls that do the same kind of thing to the same target.

        >>> cat, head, other = (ToolCall(tool="bash", args={"command": c}) for c in ("cat a", "head a", "cat b"))
        >>> cat.group == head.group != other.group
        True
        """
        return self.tool, self.meaning.operation, *(self.meaning.targets or [self.meaning.identity])

    def __hash__(self) -> int:
        return hash(self.key)


@lru_cache(maxsize=1024)  # replays mostly repeat each other
def _meaning(key: str) -> Action:
    return interpret(*json.loads(key))


@dataclass(frozen=True)
class LoggedStep:
    call: ToolCall
    output: str | None = ""
    """None if the log shows no result."""
    batch: int | None = None
    """Steps that the model issued together share one."""
    said: str = ""
    """What the agent wrote before the call."""

    def shortened(self, room: int) -> dict[str, str]:
        """Its input and its output, each without its middle if it has more characters than that."""
        call = self.call.meaning.subject if self.call.meaning.in_shell else json.dumps(self.call.args)
        return {"input": ends(call, room), "output": ends(self.output or "", room)}


@dataclass(frozen=True)
class Run:
    session: str
    steps: list[LoggedStep]
    facts: dict[str, Any] = field(default_factory=dict)
    """The fields of its `session` events, and its `outcome` and `parent`."""
    prompts: list[tuple[int, str]] = field(default_factory=list)
    """What a person said, each with the number of steps before it."""
    compacted_after: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    requests: list[dict[str, int]] = field(default_factory=list)
    """The tokens and the cost of each model request, in order."""

    @classmethod
    def of(cls, history: Iterable[events.Event]) -> "Run":
        """From the events of one session, of which there must be at least one."""
        unique: dict[str, events.Event] = {}
        for event in history:
            unique.setdefault(event.id, event)
        joined = cls._of(list(unique.values()))
        # Only the log has outputs as the model read them: a hook reports Claude Code's edit as JSON, for example.
        logged = [event for event in unique.values() if event.origin == "log"]
        calls = sum(isinstance(event, events.Call) for event in logged)
        if len(logged) < len(unique) and calls >= max(1, len(joined.steps)):
            alone = cls._of(logged)
            return replace(joined, steps=alone.steps, prompts=alone.prompts or joined.prompts)
        return joined

    @classmethod
    def _of(cls, history: Sequence[events.Event]) -> "Run":
        session, pairing = Session(history[0].session), Pairing()
        exchanges: list[Exchange] = []
        prompts: dict[tuple[int, str], None] = {}
        said: dict[int, str] = {}
        facts: dict[str, Any] = {}
        compactions = []
        for event in history:
            session.apply(event)
            match event:
                case events.Call():
                    exchanges += pairing.on_call(event)
                case events.Result():
                    exchanges += pairing.on_result(event)
                case events.Message(role="user") if not pairing.joining.is_behind(event.origin):
                    prompts[session.steps, event.text] = None
                case events.Message(role="agent") if not pairing.joining.is_behind(event.origin):
                    said[session.steps + 1] = event.text
                case events.Compaction():
                    compactions.append(session.steps)
                case events.Facts():
                    # A resumed session reports its repository again, but the start is where it began.
                    settled = set(_START) if "base_commit" in facts else set()
                    facts |= event.model_dump(exclude_none=True, exclude=settled | {*events.Envelope.model_fields})
        summary = session.summary()
        return cls(
            session.id,
            [_logged(exchange, said.get(exchange.number, "")) for exchange in exchanges + pairing.seal()],
            facts | summary.model_dump(include={"outcome", "model", "config", "parent"}),
            list(prompts),
            min(compactions, default=None),
            summary.cost_usd,
            session.merger.activity.worked or None,
            _requests(history),
        )

    def shell(self, command: str) -> ToolCall:
        """The command, as a call of the tool with which this agent runs commands."""
        for call in (step.call for step in self.steps if step.call.meaning.in_shell):
            for name in ("command", "cmd", "keystrokes"):
                if name in call.args:
                    is_list = isinstance(call.args[name], list)
                    return ToolCall(tool=call.tool, args={name: ["bash", "-lc", command] if is_list else command})
        return ToolCall(
            tool="Bash" if self.facts.get("harness") == "claude-code" else "bash", args={"command": command}
        )


def _requests(history: Sequence[events.Event]) -> list[dict[str, int]]:
    spend = Spend()
    reports = [spend.add(event) for event in history if isinstance(event, events.Usage)]
    latest = {report.key: report.amounts for report in reports if report and report.origin == spend.origin}
    return [amounts for amounts in latest.values() if any(amounts.values())]


def _logged(exchange: Exchange, said: str) -> LoggedStep:
    call = ToolCall(tool=exchange.call.tool or "unnamed", args=exchange.call.args)
    return LoggedStep(call, exchange.result.output if exchange.result else None, exchange.batch, said)
