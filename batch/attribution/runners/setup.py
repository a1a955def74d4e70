"""What a built-in runner needs to know besides the session."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stallwatch.batch.attribution.runners.limits import Limits
from stallwatch.batch.attribution.runners.task import Task
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.prices import Price


@dataclass(frozen=True)
class Setup:
    """The flags and settings of `stallwatch attribute` that concern a runner."""

    repo: Path | None = None
    commit: str | None = None
    test: str | None = None
    gold: tuple[str, ...] = ()
    model: str | None = None
    model_url: str | None = None
    harness: Path | None = None
    image: str | None = None
    mounts: tuple[Path, ...] = ()
    protect: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    snapshots: Path | None = field(default=None, compare=False)
    """The private store of workspace snapshots."""
    turn: int | None = None
    task: Path | None = None
    benchmark: Task | None = None
    """What `with_task` has found."""
    prices: Mapping[str, Price] = field(default_factory=dict, compare=False)


class NotReplayable(UserError):
    """A built-in runner cannot restore this session."""

    def __init__(self, trajectory: Trajectory, because: str) -> None:
        super().__init__(f"Session {trajectory.session} is not replayable, because {because}.")
        self.because = because


def most_turns(trajectory: Trajectory) -> int:
    """For an agent that had no limit of its own. What it has done by then is judged as it is."""
    return max(50, 3 * sum(len(agent.steps) for agent in (trajectory, *trajectory.helpers)))


def other_harness(trajectory: Trajectory, harness: str) -> str | None:
    own = trajectory.facts.get("harness")
    return None if own == harness else f"its harness is {own or 'unknown'}, and not {harness}"
