"""How an agent goes about its steps. Only kinds and sizes count, never a name, a path or a word of the text."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from stallwatch.monitor.operations import Action
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.atoms import KINDS


class _Scale(NamedTuple):
    """A habit for each range of sizes."""

    sentence: str
    cuts: tuple[int, ...]

    def names(self) -> list[str]:
        middle = (f"{low + 1} to {high}" for low, high in pairwise(self.cuts))
        return [self.sentence.format(span) for span in (f"up to {self.cuts[0]}", *middle, f"over {self.cuts[-1]}")]

    def at(self, size: int) -> str:
        return self.names()[bisect_left(self.cuts, size)]


_SAYS = _Scale("says {} characters before a step", (80, 160, 240, 320, 480, 640, 1280))
_REASONS = _Scale("reasons for {} characters before a step", (200, 1000))
_READS = _Scale("reads {} lines at a time", (15, 40, 120))
_CHAINS = _Scale("chains {} programs in a command", (2, 4))
_RUNS = _Scale("runs a command of {} characters", (60, 200, 1000))
_WRITES = {
    "create": _Scale("writes a whole file of {} characters", (0, 300, 1000, 3000)),
    "replace": _Scale("replaces a passage by {} characters", (100, 300, 1000)),
    "change": _Scale("edits by position or script, in {} characters", (100, 300, 1000, 3000)),
    "append": _Scale("appends {} characters to a file", (300,)),
}
_EFFECTS = {
    "again": "makes the same edit again",
    "undo": "undoes an edit",
    "redo": "puts in text that it had put in before",
    "restart": "starts over on a restored file",
    "resume": "goes back to its edit after checking the committed state",
}
_PLAIN = {
    "silent": "takes a step without a word",
    "whole": "reads a whole file",
    "top": "reads the top of a file",
    "window": "reads without naming lines",
    "onward": "reads on without naming a file",
    "several": "reads several files in a step",
    "in file": "searches within one file",
    "in tree": "searches a folder",
    "alternatives": "searches for several things at once",
    "empty": "looks and finds nothing",
    "repeats": "repeats a call and gets the same result",
    "fails again": "fails twice in a row",
    "parallel": "issues several calls at once",
    "stays": "stays on the file of the step before",
    "own": "goes back to a file that it made",
    "no shell": "uses a tool other than the shell",
}
_BY_KIND = {
    "tool": "uses a tool other than the shell for `{}`",
    "chained": "chains programs for `{}`",
    "first": "opens with `{}`",
    "last": "ends with `{}`",
}
HABITS = (
    *(name for scale in (_SAYS, _REASONS, _READS, _CHAINS, _RUNS, *_WRITES.values()) for name in scale.names()),
    *_EFFECTS.values(),
    *_PLAIN.values(),
    *(sentence.format(kind) for sentence in _BY_KIND.values() for kind in KINDS),
)
OF_THE_HARNESS = frozenset([_PLAIN["no shell"], *(_BY_KIND["tool"].format(kind) for kind in KINDS)])
"""These depend as much on the tools on offer as on the agent."""


class Habits:
    """Counts the steps of one session that show each habit."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._before: Step | None = None
        self._made: set[str] = set()

    def on_call(self, said: int, reasoned: int) -> None:
        """Takes the characters of the messages and of the reasoning that came before a call."""
        self._counts[_SAYS.at(said) if said else _PLAIN["silent"]] += 1
        if reasoned:
            self._counts[_REASONS.at(reasoned)] += 1

    def on_step(self, step: Step) -> None:
        self._counts.update({*_manner(step), *self._course(step)})
        if self._before is None:
            self._counts[_BY_KIND["first"].format(step.atoms[0].kind)] = 1
        self._made |= {write.path for write in step.action.writes if write.kind == "create"}
        self._before = step

    def counts(self, last: Step | None) -> dict[str, int]:
        ending = [_BY_KIND["last"].format(last.atoms[-1].kind)] if last else []
        return self._counts | Counter(ending)

    def _course(self, step: Step) -> Iterator[str]:
        """The habits that show in how the step follows from the earlier ones."""
        before = self._before
        conditions = {
            "repeats": step.is_repeat,
            "empty": step.result.empty and step.operation in ("read", "search", "list"),
            "own": not self._made.isdisjoint(step.targets),
            "fails again": before and before.result.failure and step.result.failure,
            "parallel": before and before.batch == step.batch,
            "stays": before and step.targets and before.targets == step.targets,
        }
        return (_PLAIN[key] for key, holds in conditions.items() if holds)


def _manner(step: Step) -> Iterator[str]:
    """The habits that show in the step by itself."""
    action = step.action
    kind = step.atoms[0].kind
    if not action.in_shell:
        yield from (_PLAIN["no shell"], _BY_KIND["tool"].format(kind))
    elif len(action.commands) > 1:
        yield from (_CHAINS.at(len(action.commands)), _BY_KIND["chained"].format(kind))
    if kind == "read":
        yield from _reading(action)
    elif kind == "search":
        in_file = len(action.targets) == 1 and "." in action.targets[0].rpartition("/")[2][1:]
        yield _PLAIN["in file" if in_file else "in tree"]
        if "|" in (action.pattern or ""):
            yield _PLAIN["alternatives"]
    elif kind in ("run", "test"):
        yield _RUNS.at(len(action.subject))
    yield from (_WRITES[write.kind].at(len(write.new)) for write in action.writes if write.kind in _WRITES)
    yield from (_EFFECTS[effect] for effect in step.effects.values() if effect in _EFFECTS)


def _reading(action: Action) -> Iterator[str]:
    if len(action.targets) != 1:
        yield _PLAIN["several" if action.targets else "onward"]
    for read in action.reads:
        if read.first and read.last:
            yield _READS.at(read.last - read.first + 1)
        if read.first == 1:
            yield _PLAIN["top" if read.last else "whole"]
        elif not read.last:
            yield _PLAIN["window"]
