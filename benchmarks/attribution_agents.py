"""Simulated agents, whose true values are known."""

import random
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from stallwatch.batch.attribution.protocol import ReplayResult, TakenStep
from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall, Trajectory


def shell(command):
    return ToolCall(tool="bash", args={"command": command})


def levels(steps, start, changes):
    """The value of each prefix, where `changes` gives some steps an effect."""
    return [start + sum(change for step, change in changes.items() if step <= prefix) for prefix in range(steps + 1)]


@dataclass
class Agent:
    """Both a logged run and the runner that replays it. Each output names the files `lead_N.py` and `note_N.py`."""

    values: list[float]
    fixed: bool = False
    """It always repeats the logged action."""
    better: dict[tuple[int, ToolCall], float] = field(default_factory=dict)
    """The value with an action forced at a step. Any other forced action does as well as the logged one."""
    fractional: bool = False
    identity: str = "simulated"
    files: tuple = ()
    requests: list = field(default_factory=list)

    def __post_init__(self):
        numbers = range(1, len(self.values))
        self.run = Trajectory(
            "simulated", [LoggedStep(shell(f"cat {n}.py"), f"lead_{n}.py\nnote_{n}.py") for n in numbers]
        )

    def delta(self, step):
        return self.values[step] - self.values[step - 1]

    def theta(self, step, action):
        return self.better.get((step, action), self.values[step]) - self.values[step]

    @asynccontextmanager
    async def jobs(self, count):
        yield [self.replay] * count

    async def replay(self, request):
        self.requests.append(request)
        rng, step = random.Random(request.seed), request.prefix + 1
        value = self.values[request.prefix]
        if request.action:
            value = self.values[step] + self.theta(step, request.action)
        action = request.action or shell(f"cat {step if self.fixed else rng.randrange(step, step + 4)}.py")
        parts = 4 if self.fractional else 1  # as the recall of four gold files
        outcome = sum(rng.random() < value for _ in range(parts)) / parts
        return ReplayResult(outcome=outcome, steps=[TakenStep(tool=action.tool, args=action.args)])
