"""The calls of a session and its sub-agents, in the order in which they ran."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stallwatch.batch.attribution.bisection.result import Place
from stallwatch.batch.runs.trajectory import LoggedStep, Trajectory
from stallwatch.monitor.operations import Action, interpret

_DRIVE = re.compile(r"[A-Za-z]:/")


@dataclass(frozen=True, eq=False)
class Call:
    """One step of the session, or of one of its sub-agents."""

    step: int
    """The session's own step. All that a sub-agent does counts to the step that started it."""
    agent: Trajectory
    number: int
    """The step among those of its own agent."""
    is_by_helper: bool = False
    hides_helper: bool = False
    """It started a sub-agent of which there is no log."""

    @property
    def logged(self) -> LoggedStep:
        return self.agent.steps[self.number - 1]

    @property
    def tool(self) -> str:
        return self.logged.call.tool.lower()

    @property
    def place(self) -> Place:
        if self.is_by_helper:
            return Place(step=self.step, agent=self.agent.session, agent_step=self.number)
        return Place(step=self.step)

    @cached_property
    def args(self) -> dict[str, Any]:
        """Not redacted, as far as the originals are known. Nothing that is made from them may be shown as it is."""
        whole: dict[str, Any] = self.agent.originals.whole(self.logged.call.args)
        return whole

    @property
    def ended(self) -> float | None:
        result = self.logged.result
        return result.happened if result and result.time else self.logged.time

    def action(self, cwd: str) -> Action:
        return interpret(self.tool, self.args, cwd)


def in_sandbox(path: str) -> str:
    r"""A logged path as the sandbox has it.

    >>> in_sandbox(r"C:\shop\cart.py"), in_sandbox("/shop/cart.py")
    ('/C:/shop/cart.py', '/shop/cart.py')
    """
    path = path.replace("\\", "/")
    return f"/{path}" if _DRIVE.match(path) else path


def calls_of(trajectory: Trajectory) -> list[Call]:
    """Agents that worked at once are interleaved by time. Without times, a sub-agent works within its parent's call."""
    calls = list(_nested(trajectory, trajectory, None))
    if not trajectory.helpers or any(call.ended is None for call in calls):
        return calls
    by_agent: dict[str, list[Call]] = {}
    for call in calls:
        by_agent.setdefault(call.agent.session, []).append(call)
    return list(heapq.merge(*by_agent.values(), key=_moment))


def _moment(call: Call) -> float:
    """A call may wait long for a permission, so its end says best when it wrote. A sub-agent starts at once."""
    is_spawn = call.logged.call.meaning.operation == "spawn"
    return (call.logged.time if is_spawn else call.ended) or 0


def _nested(root: Trajectory, agent: Trajectory, step: int | None) -> Iterator[Call]:
    started: dict[int, list[Trajectory]] = {}
    for helper in root.helpers:
        if helper.facts.get("parent") == agent.session:
            started.setdefault(_starter(agent, helper, taken=set(started)), []).append(helper)
    for number, logged in enumerate(agent.steps, 1):
        hides_helper = logged.call.meaning.operation == "spawn" and number not in started
        yield Call(step or number, agent, number, agent is not root, hides_helper)
        for helper in started.get(number, ()):
            yield from _nested(root, helper, step or number)


def _starter(parent: Trajectory, helper: Trajectory, taken: set[int]) -> int:
    """The parent's step that started the sub-agent: by an id, or else by its prompt, or else by the time."""
    steps = dict(enumerate(parent.steps, 1))
    for number, step in steps.items():
        is_named = step.result is not None and step.result.child == helper.session
        if is_named or (step.call_id and step.call_id == helper.facts.get("spawned_by")):
            return number
    began = next((step.time for step in helper.steps), None)
    earlier = [number for number, step in steps.items() if not (began and step.time and step.time > began)]
    spawns = [number for number in earlier if steps[number].call.meaning.operation == "spawn"]
    free = [number for number in spawns if number not in taken]
    prompts = [text for _, text in helper.prompts]
    briefed = [number for number in free if any(value in prompts for value in steps[number].call.args.values())]
    return (briefed or free or spawns or earlier or [1])[-1 if began else 0]
