"""The states that a workspace went through, each with what is not known of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.trees import Tree


class Divergence(NamedTuple):
    """A place where the restoration parts from what really happened."""

    call: Call | None
    """None if no step is at fault."""
    why: str

    @property
    def step(self) -> int | None:
        return self.call.step if self.call else None


@dataclass
class State:
    """The workspace after a call, or as a snapshot has it."""

    before: int
    """The place, among all calls, of the next one."""
    call: Call | None
    """None for the start, and for a snapshot."""
    tree: Tree
    scratch: Tree = field(default_factory=dict)
    """What the agent has in /tmp."""
    outside: tuple[tuple[str, "State"], ...] = ()
    """The scripts so far that have changed a container outside the workspace, each with the state that it ran in."""
    unknown: dict[str, Divergence] = field(default_factory=dict)
    """The files that may not be as they really were."""
    doubts: list[Divergence] = field(default_factory=list)
    """The steps that may have written any file."""
    lacks_packages: bool = False
    """The agent has installed something that the sandbox could not."""
    fails_only_here: str = ""
    """The call's script, if it is a check that passed in the log and fails here."""


class States:
    """All states so far. What is learned later is also noted in the earlier ones that it concerns."""

    def __init__(self, start: State) -> None:
        self.all = [start]
        self.diverged: list[Divergence] = []
        self._settled = 0
        """The place of the last state that came from a snapshot, or of the start."""

    @property
    def last(self) -> State:
        return self.all[-1]

    def begin(self, before: int, call: Call | None) -> State:
        """Adds a state that is like the last, for the caller to change."""
        last = self.last
        unknown = dict(last.unknown)
        self.all.append(
            replace(last, before=before, call=call, unknown=unknown, doubts=[*last.doubts], fails_only_here="")
        )
        return self.last

    def diverge(self, divergence: Divergence, files: Iterable[str] = (), is_doubt: bool = False) -> None:
        """Notes that the last state's call could not be done as logged."""
        self._list(divergence)
        for path in files:
            self.last.unknown.setdefault(path, divergence)
        if is_doubt:
            self.last.doubts.append(divergence)

    def distrust(self, path: str, why: str, witness: Call | None = None) -> None:
        """The file has turned out wrong. It is unknown since the earliest step that may be at fault."""
        if path in self.last.unknown:
            return
        since_snapshot = range(self._settled + 1, len(self.all))
        writes = [place for place in since_snapshot if _differs(self.all[place - 1], self.all[place], path)]
        doubts = [place for place in since_snapshot if self.all[place].doubts]
        if doubts:
            divergence = self.all[doubts[0]].doubts[0]
        else:
            divergence = Divergence(self.all[writes[-1]].call if writes else witness, why)
            self._list(divergence)
        # Something that no log shows has changed it, if no step has. The snapshot before is still right.
        for state in self.all[min(writes[:1] + doubts[:1], default=self._settled + 1) :]:
            state.unknown.setdefault(path, divergence)

    def settle_doubts(self) -> None:
        """A snapshot has shown which files are wrong, and so that the others are right."""
        for state in self.all[self._settled :]:
            state.doubts = []

    def settle(self) -> None:
        """The last state has come from a snapshot."""
        self._settled = len(self.all) - 1
        self.last.doubts = []

    def _list(self, divergence: Divergence) -> None:
        if divergence.call and all(divergence.call is not earlier.call for earlier in self.diverged):
            self.diverged.append(divergence)


def _differs(one: State, other: State, path: str) -> bool:
    return one.tree.get(path, ())[:2] != other.tree.get(path, ())[:2]
