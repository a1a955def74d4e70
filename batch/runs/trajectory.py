"""The part of a run that a replay needs: each call with its whole arguments and its output."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel, Field

from stallwatch.batch.runs.originals import Originals
from stallwatch.monitor import events
from stallwatch.monitor.merge.items import Exchange, Text
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.merge.spend import Spend
from stallwatch.monitor.operations import Action, interpret
from stallwatch.monitor.session import Session
from stallwatch.monitor.sources.registry import harness_named
from stallwatch.monitor.steps.summaries import summary_of
from stallwatch.monitor.text import ends

_FACTS_OF_THE_START = ("base_commit", "dirty", "snapshot")


class ToolCall(BaseModel, frozen=True):
    """A tool with its arguments, which the runner protocol calls an action."""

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
    """A call as the log has it, with its output."""

    call: ToolCall
    output: str | None = ""
    """None if the log shows no result."""
    batch: int | None = None
    """Steps that the model issued together share one."""
    said: str = ""
    """What the agent wrote before the call."""
    call_id: str | None = field(default=None, compare=False)
    time: float | None = field(default=None, compare=False)
    """When it was made, in seconds since 1970. None if the log has no times."""
    result: events.Result | None = field(default=None, compare=False, repr=False)

    def shortened(self, room: int) -> dict[str, str]:
        """Its input and its output, each without its middle if it has more characters than that."""
        call = self.call.meaning.subject if self.call.meaning.in_shell else json.dumps(self.call.args)
        return {"input": ends(call, room), "output": ends(self.output or "", room)}


@dataclass(frozen=True)
class Trajectory:
    """All that one session was asked, did and got back. It is about as large as the log."""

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
    helpers: tuple["Trajectory", ...] = ()
    """All the sub-agents below it, each after its parent. `families.py` adds these and the originals."""
    originals: Originals = field(default_factory=Originals, compare=False)

    @classmethod
    def of(cls, history: Iterable[events.Event]) -> "Trajectory":
        """From the events of one session, of which there must be at least one."""
        everything = list(events.without_repeats(history))
        merged = _trajectory_of(everything)
        # Only the log has outputs as the model read them: a hook reports Claude Code's edit as JSON, for example.
        logged = [event for event in everything if event.origin == "log"]
        logged_calls = sum(isinstance(event, events.Call) for event in logged)
        if len(logged) == len(everything) or logged_calls < max(1, len(merged.steps)):
            return merged
        of_the_log = _trajectory_of(logged)
        return replace(merged, steps=of_the_log.steps, prompts=of_the_log.prompts or merged.prompts)

    @property
    def is_whole(self) -> bool:
        """Whether its calls and prompts can be had as they were before they were redacted and cut."""
        return self.originals.is_whole([[step.call.args for step in self.steps], [text for _, text in self.prompts]])

    def shell(self, command: str) -> ToolCall:
        """The command, as a call of the tool with which this agent runs commands."""
        for call in (step.call for step in self.steps if step.call.meaning.in_shell):
            for name in ("command", "cmd", "keystrokes"):
                if name in call.args:
                    is_list = isinstance(call.args[name], list)
                    return ToolCall(tool=call.tool, args={name: ["bash", "-lc", command] if is_list else command})
        tool = harness_named(self.facts.get("harness")).shell_tool
        return ToolCall(tool=tool, args={"command": command})


class _Builder:
    """Gathers a trajectory from the events of one session.

    The session's own steps would not do. It gives up on a result at the next prompt, and drops the result of a call
    that we have blocked, but the model read both. So the calls pass through a merger that is told of neither.
    """

    def __init__(self, session: str) -> None:
        self._session = Session(session)
        self._merger = Merger(session)
        self._exchanges: list[Exchange] = []
        self._prompts: list[tuple[int, str]] = []
        self._said_before: dict[int, str] = {}
        self._facts: dict[str, Any] = {}
        self._compacted_after: int | None = None

    def on_event(self, event: events.Event) -> None:
        self._session.apply(event)
        steps = self._session.steps
        match event:
            case events.Call() | events.Result():
                self._exchanges += [item for item in self._merger.push(event) if isinstance(item, Exchange)]
            case events.Message(role="user") if not self._is_late(event):
                self._prompts.append((steps, event.text))
            case events.Message(role="agent") if not self._is_late(event):
                self._said_before[steps + 1] = event.text
            case events.Compaction() if self._compacted_after is None:
                self._compacted_after = steps
            case events.Facts():
                self._merger.push(event)  # how calls are merged depends on the harness
                self._on_facts(event)

    def finish(self, requests: list[dict[str, int]]) -> Trajectory:
        summary = self._session.summary()
        return Trajectory(
            session=self._session.id,
            steps=[self._logged_step(exchange) for exchange in self._exchanges + self._merger.seal()],
            facts=self._facts | summary.model_dump(include={"outcome", "model", "config", "parent"}),
            prompts=list(dict.fromkeys(self._prompts)),
            compacted_after=self._compacted_after,
            cost_usd=summary.cost_usd,
            seconds=self._session.merger.activity.worked or None,
            requests=requests,
        )

    def _is_late(self, message: events.Message) -> bool:
        """The merger gets it as the harness's words, since a prompt would seal the open calls."""
        items = self._merger.push(message.model_copy(update={"role": "harness"}))
        return any(isinstance(item, Text) and item.is_late for item in items)

    def _on_facts(self, facts: events.Facts) -> None:
        left_out = set(events.Envelope.model_fields)
        # A resumed session reports its repository again, but the start is where it began.
        if "base_commit" in self._facts:
            left_out.update(_FACTS_OF_THE_START)
        self._facts |= facts.model_dump(exclude_none=True, exclude=left_out)

    def _logged_step(self, exchange: Exchange) -> LoggedStep:
        return LoggedStep(
            call=ToolCall(tool=exchange.call.tool or "unnamed", args=exchange.call.args),
            output=exchange.result.output if exchange.result else None,
            batch=exchange.batch,
            said=self._said_before.get(exchange.number, ""),
            call_id=exchange.call.call_id,
            time=exchange.call.happened if exchange.call.time else None,
            result=exchange.result,
        )


def _trajectory_of(history: Sequence[events.Event]) -> Trajectory:
    builder = _Builder(history[0].session)
    for event in history:
        builder.on_event(event)
    return builder.finish(_requests(history))


def _requests(history: Sequence[events.Event]) -> list[dict[str, int]]:
    """The last report of each request that counts towards the session's spend."""
    spend = Spend()
    reports = [spend.add(event) for event in history if isinstance(event, events.Usage)]
    latest = {report.key: report.amounts for report in reports if report and report.origin == spend.origin}
    return [amounts for amounts in latest.values() if any(amounts.values())]
