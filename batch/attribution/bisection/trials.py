"""Runs the check on each state, and again wherever one run could mislead.

Every state is checked, and not just a few by halving, since a check may pass and fail more than once. The two states
at the last change from passing to failing are then checked several times, and so is each earlier break. If any state
both passes and fails, the check is flaky. Each state after the last pass must then fail so often that a state as good
as the others would not have.
"""

import asyncio
import hashlib
import math
import posixpath
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.restoring.readings import watching
from stallwatch.batch.attribution.restoring.restoration import Restoration
from stallwatch.batch.attribution.restoring.states import Divergence, State
from stallwatch.batch.attribution.restoring.trees import Entry, Folder, git_mode, is_gits, overlaid
from stallwatch.batch.attribution.runners.check import Check, Checked
from stallwatch.batch.attribution.runners.limits import OverLimit
from stallwatch.batch.attribution.runners.sandbox import sandbox_for
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.monitor.errors import UserError

REPEATS = 5
MOST_REPEATS = 40
CHANCE = 0.002  # with which a flaky check may fail every time on a good state
FIRST_SECONDS = 600  # for the check, until it has passed once
LEAST_SECONDS = 10
SLOWER = 10  # times as long as the slowest pass
PATIENCE = 3  # times as long again, to confirm that it hangs
_KEPT = 20_000  # bytes at the end of an output


@dataclass
class Trials:
    """The runs of the check on one set of files."""

    state: State
    runs: list[Checked] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    """The unknown files that it has read."""
    seconds: float = 0
    """The time that its last run was given."""

    @property
    def passes(self) -> int:
        return sum(run.outcome == 1 for run in self.runs)

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < len(self.runs)

    @property
    def hangs(self) -> bool:
        return bool(self.runs) and all(run.status is None for run in self.runs)


@dataclass(frozen=True)
class Point:
    """A state that differs from the one before, in its files or in what is known of them."""

    state: State
    trials: Trials

    @property
    def obstacles(self) -> list[Divergence]:
        """What the check may have depended on there, and could not be restored."""
        return [*self.state.doubts, *(cause for path, cause in self.state.unknown.items() if path in self.trials.read)]


class Tester:
    """Runs the trials of one bisection."""

    def __init__(self, restoration: Restoration, setup: Setup, seconds: float | None, repeats: int) -> None:
        """`seconds` is the time for one run."""
        self._restoration = restoration
        self._test = setup.test or ""
        self._sandbox = sandbox_for(setup)
        self._seconds = seconds
        self._repeats = repeats
        self._slowest: float | None = None
        self._files = Folder(restoration.folder / "checked", restoration.blobs)
        self._stand_in = Entry(git_mode(0), restoration.blobs.add(b""))
        start = restoration.folder / "start"
        if setup.protect:
            restoration.lay_out(start, before=0)
        self._check = Check(setup, start, protects=bool(setup.protect))
        self.points = self._points()

    async def run(self, deadline: float, progress: Callable[[int], None]) -> bool:
        """False if the time ran out. The last states come first, since they say most."""
        for done, point in enumerate([self.points[0], *reversed(self.points[1:])]):
            if time.monotonic() > deadline:
                return False
            if not point.trials.runs:
                await self._try(point.trials)
            progress(done + 1)
        while trials := self._in_need():
            if time.monotonic() > deadline:
                return False
            await self._try(trials)
        return True

    def _points(self) -> list[Point]:
        asks_git = re.search(r"\bgit\b", self._test)
        points: list[Point] = []
        known: dict[object, Trials] = {}
        tree = None
        files = b""
        for state in self._restoration.states:
            if state.tree is not tree:
                tree = state.tree
                entries = (f"{path!r} {entry[:2]}" for path, entry in tree.items() if asks_git or not is_gits(path))
                files = hashlib.sha256("".join(sorted(entries)).encode()).digest()
            trials = known.setdefault((files, len(state.outside), frozenset(state.unknown)), Trials(state))
            last = points[-1] if points else None
            if not (last and last.trials is trials and last.state.doubts == state.doubts):
                points.append(Point(state, trials))
        return points

    def _in_need(self) -> Trials | None:
        """The next that needs another run before anything can be said."""
        every = [point.trials for point in self.points]
        good = [place for place, trials in enumerate(every) if trials.passes]
        if not good:
            ends = [trials for trials in (every[0], every[-1]) if not (trials.hangs or trials.runs[0].cannot_run)]
            return next((trials for trials in ends if len(trials.runs) < self._repeats), None)
        last_good, *failing = every[good[-1] :]
        if len(last_good.runs) < self._repeats:
            return last_good
        is_flaky = any(trials.is_flaky for trials in every)
        # An earlier break is reported too, and may be the only sign that the check is flaky.
        for before, after in () if is_flaky else pairwise(every[: good[-1]]):
            if before.passes and not (after.passes or after.hangs) and len(after.runs) < self._repeats:
                return after
        needed = self._runs_against_chance([every[place] for place in good]) if is_flaky else self._repeats
        for trials in reversed(failing):
            is_tested_in_full = is_flaky or trials is failing[0]
            if trials.hangs:
                if trials.seconds < self._limit(is_patient=trials is failing[0]):
                    return trials
            elif is_tested_in_full and len(trials.runs) < needed:
                return trials
        return None

    def _runs_against_chance(self, good: list[Trials]) -> int:
        # These states were picked for having passed, so one pass of each is left out of the rate.
        passes = sum(trials.passes - 1 for trials in good if len(trials.runs) > 1)
        rate = max(passes, 0.5) / (sum(len(trials.runs) - 1 for trials in good) + 1)
        return min(MOST_REPEATS, max(self._repeats, math.ceil(math.log(CHANCE) / math.log(1 - rate))))

    def _limit(self, is_patient: bool) -> float:
        if self._seconds or self._slowest is None:
            return self._seconds or FIRST_SECONDS
        return max(LEAST_SECONDS, SLOWER * self._slowest) * (PATIENCE if is_patient else 1)

    async def _try(self, trials: Trials) -> None:
        origin = self._restoration.origin
        state = trials.state
        trials.seconds = self._limit(is_patient=bool(trials.runs))
        # A missing file cannot show that the check would have read it, so an empty one stands in.
        missing = dict.fromkeys((path for path in state.unknown if path not in state.tree), self._stand_in)
        tree = overlaid(state.tree, {**missing}) if missing else state.tree
        await asyncio.to_thread(self._files.show, tree)
        try:
            async with self._sandbox.open(self._files.path, origin.top, origin.check_cwd, *origin.mounts) as box:
                if state.outside or state.scratch:
                    await self._restoration.redo(box, State(0, None, tree, state.scratch, state.outside), self._files)
                async with watching(box, self._files, state.unknown) as read:
                    began = time.monotonic()
                    checked = await self._check.run(box, trials.seconds)
                    took = time.monotonic() - began
        except OverLimit as error:
            checked, read = Checked(0, 1, str(error).encode()), list(state.unknown)
        except ReplayFailed as failure:
            raise UserError(f"The check cannot be run: {failure}.") from None
        if checked.outcome == 1:
            self._slowest = max(self._slowest or 0, took)
        trials.runs.append(Checked(checked.outcome, checked.status, checked.output[-_KEPT:]))
        trials.read.update(read, (path for path in state.unknown if posixpath.basename(path) in self._test))
