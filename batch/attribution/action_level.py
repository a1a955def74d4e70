"""How well the next file that an agent opens can be predicted. That needs no replay, and says nothing of causes."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from stallwatch.batch.attribution.imports import ImportGraph
from stallwatch.batch.runs.paths import Files, named_in, opened_by, same_file
from stallwatch.batch.runs.trajectory import LoggedStep, Trajectory
from stallwatch.batch.stats import Estimate, mean
from stallwatch.monitor.operations import interpret

RECENT_OUTPUTS = 5
PREDICTORS = {
    "last_output": "place in the last output",
    "recent_outputs": f"place in the last {RECENT_OUTPUTS} outputs",
    "import_graph": "nearness in the import graph",
}


class Mentions:
    """The files that an agent has been shown, and has not opened. Call `begin` and `end` for each step in turn."""

    def __init__(self, cwd: str | None = None) -> None:
        self.opened = Files()
        self._cwd = cwd
        self._shown: deque[list[str]] = deque(maxlen=RECENT_OUTPUTS)
        self._unseen: list[str] = []
        self._batch: int | None = None

    def begin(self, step: LoggedStep) -> None:
        # Calls that were issued together have not seen each other's outputs, and those arrive as one.
        if step.batch is None or step.batch != self._batch:
            self._shown.appendleft(self._unseen)
            self._unseen = []
            self._batch = step.batch

    def end(self, step: LoggedStep) -> list[str]:
        """The files that the step was the first to open."""
        action = interpret(step.call.tool, step.call.args, self._cwd)
        self.opened.update(write.path for write in action.writes if write.kind == "create")
        first = [path for path in opened_by(action) if path not in self.opened]
        self.opened.update(first)
        self._unseen += named_in(step.output or "")
        return first

    def recent(self, outputs: int = RECENT_OUTPUTS) -> list[str]:
        """The newest output's first, each in the order in which it names them."""
        named = dict.fromkeys(path for shown in list(self._shown)[:outputs] for path in shown)
        return [path for path in named if path not in self.opened]


class Visit(NamedTuple):
    """A step that opened a file for the first time."""

    task: str
    hits: dict[str, bool]
    """By predictor, whether it named that file."""


class ActionLevel(BaseModel):
    """How often each predictor named the file that the agent opened next."""

    v: Literal[1] = 1
    top: int
    visits: int
    """Steps that opened a file for the first time. Every predictor is scored on all of them."""
    accuracy: dict[str, Estimate]
    """The share of them whose file was among a predictor's first `top`. Its `runs` counts visits."""

    @classmethod
    def of(cls, visits: Sequence[Visit], top: int) -> "ActionLevel":
        shared = [name for name in PREDICTORS if visits and all(name in visit.hits for visit in visits)]
        accuracy = {name: mean((visit.task, visit.hits[name]) for visit in visits) for name in shared}
        return cls(top=top, visits=len(visits), accuracy=accuracy)


def visits_of(trajectory: Trajectory, top: int, graph: ImportGraph | None = None) -> Iterator[Visit]:
    """A step that opens several new files is judged by the first. A predictor without a candidate has missed."""
    mentions = Mentions(trajectory.facts.get("cwd"))
    visited: list[str] = []
    for step in trajectory.steps:
        mentions.begin(step)
        guesses = {"last_output": mentions.recent(1), "recent_outputs": mentions.recent()}
        opened = mentions.end(step)
        if not opened:
            continue
        if graph:
            guesses["import_graph"] = graph.nearest(visited, top)
        hits = {name: any(same_file(opened[0], path) for path in paths[:top]) for name, paths in guesses.items()}
        yield Visit(trajectory.facts.get("task") or trajectory.session, hits)
        visited += opened
