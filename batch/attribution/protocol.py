"""What the estimator asks of a runner, and of the store in which replays are kept."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel, Field

from stallwatch.batch.runs.trajectory import ToolCall


class Arm(NamedTuple):
    """A way to replay: after this many logged steps, with or without a forced action."""

    prefix: int
    action: ToolCall | None = None


@dataclass(eq=False)
class Bill:
    """What one replay may cost, and what it has cost. It outlives a replay that fails or is cancelled."""

    max_usd: float | None = None
    usd: float | None = None
    """So far, from a runner that sees each model request. Otherwise the answer's `cost_usd` counts."""
    peak_usd: float = 0
    """The least `max_usd` with which it could have come so far, since a request needs room for its worst case."""


@dataclass(frozen=True)
class ReplayRequest:
    """One replay to do."""

    prefix: int
    """The number of logged steps to restore."""
    action: ToolCall | None
    seed: int
    bill: Bill = field(default_factory=Bill, compare=False)


class TakenStep(ToolCall, frozen=True):
    """A step that the agent took in a replay."""

    output: Any = None


class ReplayResult(BaseModel):
    """A runner's answer to one request."""

    outcome: float = Field(ge=0, le=1, strict=True)
    steps: list[TakenStep] = []
    """All that came after the prefix."""
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    diverged: list[int] = []
    """The steps of the prefix whose output was not the log's when they were run again."""
    difference: str | None = None
    """How the first of them differed."""
    named: int | None = None
    """How many files the agent named, where the outcome is a recall."""
    caveats: list[str] = []
    """Sentences for the report's warnings."""


class ReplayFailed(Exception):
    """This replay has no outcome. The job can take the next one."""

    def __init__(self, cause: str, cost_usd: float | None = None) -> None:
        super().__init__(cause)
        self.cost_usd = cost_usd


Job = Callable[[ReplayRequest], Awaitable[ReplayResult]]
"""Does one replay at a time. When it is cancelled, it ends all that the replay has started."""


class Runner(Protocol):
    """A way to replay one session."""

    @property
    def identity(self) -> str:
        """Differs between runners whose replays must not be mixed. Only its digest is stored."""

    @property
    def files(self) -> Sequence[Path]:
        """Those that it may depend on. A stored replay counts only while they are as they were."""

    def jobs(self, count: int) -> AbstractAsyncContextManager[Sequence[Job]]: ...


class Cache(Protocol):
    """A place that keeps replays, so that an attribution can resume."""

    def replays(self, session: str, scope: str) -> dict[str, str]:
        """Each saved body, by its key."""

    def save_replay(self, session: str, scope: str, key: str, body: str) -> None: ...


class Store(Cache, Protocol):
    """A cache that also keeps each session's last attribution."""

    def save_attribution(self, session: str, body: str) -> None: ...
