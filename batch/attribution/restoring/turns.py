"""Brings in the snapshots: the one at the start, and each later one when its time has come."""

import posixpath
import shutil
import time
from collections import deque
from collections.abc import Collection
from functools import partial
from pathlib import Path

from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.checkout import Checkout
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.plans import Edits, plan_of
from stallwatch.batch.attribution.restoring.snapshots import Snapshot
from stallwatch.batch.attribution.restoring.sources import FolderFiles
from stallwatch.batch.attribution.restoring.states import Divergence, State, States
from stallwatch.batch.attribution.restoring.trees import Entry, Tree, differences, files_of, is_gits, overlaid
from stallwatch.batch.attribution.runners.box import copy_files
from stallwatch.batch.attribution.runners.containers import copy_from_image
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.monitor.errors import UserError

_TOO_LARGE = Divergence(None, "it was too large for a snapshot")


class Turns:
    """The snapshots of one session."""

    def __init__(self, origin: Origin, checkout: Checkout) -> None:
        self.warnings: list[str] = []
        self._origin = origin
        self._checkout = checkout
        self._pending = deque(origin.later)
        self._latest = origin.start if isinstance(origin.start, Snapshot) else None
        self._own_files: set[str] = set()
        """Those that a snapshot has had. Git does not ignore them, whatever its rules say."""

    def start(self, setup: Setup) -> State:
        origin = self._origin
        try:
            if isinstance(origin.start, Snapshot):
                return self._start_from(origin.start)
            if isinstance(origin.start, Path):
                tree = self._checkout.of_files(partial(_copy_plain, origin.start))
            else:
                tree = self._checkout.of_files(partial(copy_from_image, setup, origin.top))
        except UserError as error:
            cause = str(error).rstrip(".")
            raise NotReplayable(origin.trajectory, f"{origin.description} cannot be laid out ({cause})") from None
        if origin.start is None:
            origin.refuse_contradiction(FolderFiles(self._checkout.path))
        self._own_files.update(self.without_ignored(files_of(tree)))
        return State(0, None, tree)

    def catch_up(self, states: States, place: int, call: Call | None) -> bool:
        """Adds a state for each snapshot that was taken before this call, or for all that are left. True if any."""
        count = len(states.all)
        while self._pending and (call is None or self._pending[0].began <= (call.ended or 0)):
            snapshot = self._pending.popleft()
            if self._is_amid_a_write(snapshot):
                continue
            try:
                tree = self._checkout.of_snapshot(snapshot)
            except UserError as error:
                self.warnings.append(f"The snapshot of a later turn cannot be used: {error}")
            else:
                self._lay_over(states, place, snapshot, tree)
        return len(states.all) > count

    def without_ignored(self, paths: Collection[str]) -> list[str]:
        ignored = self._checkout.ignored([path for path in paths if path not in self._own_files])
        return [path for path in paths if path not in ignored]

    def _start_from(self, snapshot: Snapshot) -> State:
        overtaker, overtaken = self._overtaken(snapshot)
        state = State(0, None, self._checkout.of_snapshot(snapshot, without=overtaken))
        state.unknown = dict.fromkeys(snapshot.left_out, _TOO_LARGE)
        if overtaker and self._origin.trajectory.facts.get("dirty") is not False:  # else the commit has them
            divergence = Divergence(overtaker, "it ran before the snapshot of the start was complete")
            state.unknown |= {path: divergence for path in overtaken if not path.endswith("/")}
            if _hides_files(overtaken) and not isinstance(plan_of(overtaker, str(self._origin.cwd)), Edits):
                state.doubts.append(divergence)
        self._own_files.update(state.tree)
        return state

    def _lay_over(self, states: States, place: int, snapshot: Snapshot, tree: Tree) -> None:
        """The files that git ignores stay as they were restored, and so do those that overtook the snapshot."""
        last = states.last
        self._own_files.update(tree)
        _, overtaken = self._overtaken(snapshot)
        unsure = {*overtaken, *snapshot.left_out}
        differing = [path for path in differences(last.tree, tree) if path not in unsure]
        ignored = self._checkout.ignored([path for path in differing if path not in tree])
        differing = [path for path in differing if path not in ignored]
        # At a turn's start a person may have changed anything. At its end, the restoration should have got there.
        if snapshot.moment == "end" or last.doubts:
            for path in differing:
                states.distrust(path, f"{path} is not what the snapshot after its turn has")
            states.settle_doubts()
        now = time.time_ns()
        changes: dict[str, Entry | None] = dict.fromkeys(differing)
        changes |= {path: tree[path]._replace(modified=now) for path in differing if path in tree and tree[path].blob}
        if self._latest is None or snapshot.repositories != self._latest.repositories:
            changes |= {path: tree.get(path) for path in last.tree | tree if is_gits(path)}
        state = states.begin(place, None)
        state.tree = overlaid(last.tree, changes) if changes else last.tree
        state.unknown = {path: cause for path, cause in last.unknown.items() if path in overtaken}
        state.unknown |= dict.fromkeys(snapshot.left_out, _TOO_LARGE)
        states.settle()
        self._latest = snapshot

    def _is_amid_a_write(self, snapshot: Snapshot) -> bool:
        """As when a sub-agent works on after the turn's end. Nothing tells whether the snapshot has that write."""
        under_way = (
            call for call in self._origin.calls if (call.logged.time or 0) < snapshot.began <= (call.ended or 0)
        )
        return any(plan_of(call, str(self._origin.cwd)) for call in under_way)

    def _overtaken(self, snapshot: Snapshot) -> tuple[Call | None, tuple[str, ...]]:
        """The first call that may have written while the snapshot was being taken, and what changed in that time."""
        for call in self._origin.calls if snapshot.meanwhile else ():
            is_meanwhile = (call.logged.time or 0) <= snapshot.finished and (call.ended or 0) >= snapshot.began
            if is_meanwhile and plan_of(call, str(self._origin.cwd)):
                self.warnings.append(
                    f"Step {call.step} overtook a snapshot, so what it changed is not taken from there."
                )
                return call, snapshot.meanwhile
        return None, ()


def _hides_files(changed: Collection[str]) -> bool:
    """Whether a folder has changed and none of the files that are known in it, so that one may have been deleted."""
    explained = {f"{posixpath.dirname(path) or '.'}/" for path in changed if not path.endswith("/")}
    return any(path.endswith("/") and path not in explained for path in changed)


def _copy_plain(source: Path, target: Path) -> None:
    copy_files(source, target)
    shutil.rmtree(target / ".git", ignore_errors=True)  # one without a commit
    (target / ".git").unlink(missing_ok=True)
