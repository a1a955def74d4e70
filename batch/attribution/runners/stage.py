"""What the built-in runners share: the files of a prefix in a fresh sandbox, and the outcome."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayResult, TakenStep
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.restoration import Restoration, above, restore
from stallwatch.batch.attribution.restoring.states import State
from stallwatch.batch.attribution.restoring.trees import Folder, differences, overlaid
from stallwatch.batch.attribution.runners.box import Box, Mount, scratch_folder
from stallwatch.batch.attribution.runners.check import Check, Checked
from stallwatch.batch.attribution.runners.processes import last_line
from stallwatch.batch.attribution.runners.sandbox import sandbox_for
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.runs.paths import Files, named_in
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.secrets import as_logged, without_secrets
from stallwatch.client.redact import without_digests
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import without_noise

_CUT = " characters cut, "
_COMPARED_OF_A_CUT = 5000  # characters at each end
_QUOTED = 100
_GIVES_A_TASK = ("followup_task", "send_input", "sendmessage")  # to a sub-agent that has had one
_PATIENCE = 5  # times as long as the slowest check that has passed
_LEAST_PATIENCE = 30  # seconds
_TO_TRY_THE_CHECK = 60  # seconds, by which a check that cannot run has said so


class Stage:
    """Enter `prepared` once, and `fresh` for each replay. No prefix is longer than `last`, with which its turn ends."""

    _restoration: Restoration
    _check: Check

    def __init__(self, trajectory: Trajectory, setup: Setup, last: int) -> None:
        self._trajectory = trajectory
        self._setup = setup
        self._last = last
        self._origin = Origin.of(trajectory, setup)
        if not (setup.test or setup.gold):
            raise UserError("A built-in runner needs an outcome: give --test COMMAND, or --gold FILE.")
        self._sandbox = sandbox_for(setup)
        self._files = Files()
        self._slowest_pass: float | None = None
        outcome = setup.test or setup.gold, setup.protect, setup.benchmark
        self.identity = repr((self._origin.identity, outcome, setup.image, setup.mounts))

    @asynccontextmanager
    async def prepared(self) -> AsyncIterator[None]:
        """Restores the session, and tries the check, before any money is spent."""
        # A runner that ends at the start runs each prefix again by itself.
        origin = self._origin if self._last else replace(self._origin, calls=[], later=[])
        async with restore(origin, self._setup) as restoration:
            self._restoration = restoration
            start = restoration.folder / "start of the replays"
            self._files = Files(await asyncio.to_thread(restoration.lay_out, start, 1))
            self._check = Check(self._setup, start, cwd=origin.check_cwd)
            try:
                await self._try_outcome()
            except ReplayFailed as failure:
                raise UserError(f"The sandbox cannot be used: {failure}.") from None
            yield

    @asynccontextmanager
    async def fresh(self, prefix: int, *more: Mount) -> AsyncIterator[Box]:
        """A sandbox with the files as they were after that many steps."""
        origin = self._origin
        state = self._state(prefix)
        with scratch_folder() as folder:
            files = Folder(folder / "files", self._restoration.blobs)
            await asyncio.to_thread(files.show, state.tree)
            mounts = [*origin.mounts, *above(origin, folder), *more]
            async with self._sandbox.open(files.path, origin.top, origin.cwd, *mounts) as box:
                if state.outside or state.scratch:
                    await self._restoration.redo(box, state, files)
                yield box

    async def answer(
        self, box: Box, prefix: int, steps: list[TakenStep], last_words: str, restored: Sequence[str | None] = ()
    ) -> ReplayResult:
        """`restored` holds what each step of the prefix gave, if the runner has run them again."""
        hows = self._differences(restored) if restored else self._divergences(prefix)
        example = next((hows[number] for number in sorted(hows)), None)
        answer = partial(ReplayResult, steps=steps, diverged=sorted(hows), difference=example)
        caveats = list(self._origin.warnings)
        if self._setup.test:
            checked = await self._checked(box)
            if checked.edited:
                caveats.append(f"The agent's changes to tests, as to {checked.edited[0]}, were undone for the check.")
            return answer(outcome=checked.outcome, caveats=caveats)
        calls = [*(step.call for step in self._trajectory.steps[:prefix]), *steps]
        paths = [*named_in(last_words), *(write.path for call in calls for write in call.meaning.writes)]
        named = {file for path in paths for file in self._files.matching(path) if len(file) <= len(path)}
        recall = len(named & set(self._setup.gold)) / len(set(self._setup.gold))
        return answer(outcome=recall, named=len(named), caveats=caveats)

    async def _checked(self, box: Box) -> Checked:
        """Code that makes the check hang has failed it. How long that is, only a check that has passed can tell."""
        began = time.monotonic()
        patience = self._slowest_pass and max(_LEAST_PATIENCE, _PATIENCE * self._slowest_pass)
        checked = await self._check.run(box, patience)
        if checked.outcome == 1:
            self._slowest_pass = max(self._slowest_pass or 0, time.monotonic() - began)
        return checked

    def _state(self, prefix: int) -> State:
        """With the whole work of the sub-agents that the prefix has started, even if they were still at it."""
        states = self._restoration.states
        calls = self._restoration.origin.calls
        own = (place for place, call in enumerate(calls) if not call.is_by_helper and call.step > prefix)
        place = next(own, len(calls))
        state = self._restoration.before(prefix + 1)
        if prefix == self._last > 0:  # what a person has changed before the next turn is no part of this one
            earlier = [one for one in states if one.before < place or (one.before == place and one.call)]
            state = earlier[-1] if earlier else state
        tasks = (
            at for at, call in enumerate(calls) if at >= place and not call.is_by_helper and call.tool in _GIVES_A_TASK
        )
        end = next(tasks, len(calls))
        for before, after in pairwise(states):
            if place < after.before <= end and after.call and after.call.is_by_helper and after.call.step <= prefix:
                changes = {path: after.tree.get(path) for path in differences(before.tree, after.tree)}
                state = replace(state, tree=overlaid(state.tree, changes))
        return state

    def _divergences(self, prefix: int) -> dict[int, str]:
        """The steps for which the prefix's files may not be the run's."""
        state = self._state(prefix)
        faults = [*state.unknown.values(), *state.doubts]
        return {fault.step: f"At step {fault.step}, {fault.why}." for fault in faults if fault.step}

    def _differences(self, restored: Sequence[str | None]) -> dict[int, str]:
        hows = {}
        for number, (step, output) in enumerate(zip(self._trajectory.steps, restored, strict=False), 1):
            if how := difference(step.output, as_logged(step.call.tool, step.call.args, output)):
                hows[number] = f"Step {number} gave {how}."
        return hows

    async def _try_outcome(self) -> None:
        if not self._setup.test:
            if unknown := [path for path in self._setup.gold if path not in self._files.matching(path)]:
                raise UserError(
                    f"--gold {unknown[0]}: no such file at the start; give its path from the repository's top."
                )
            return
        # Also at the end, since the check may need what the agent has made.
        for prefix in dict.fromkeys((0, self._last)):
            async with self.fresh(prefix) as box:
                checked = await self._check.run(box, _TO_TRY_THE_CHECK)
            if not checked.cannot_run:
                return
        raise UserError(f"--test cannot run in the sandbox ({last_line(checked.output)}); --mount adds what it needs.")


def difference(logged: str | None, again: str | None) -> str | None:
    """Where two outputs part: but for times and random ids, and as far as the log, which is redacted and cut, can tell.

    >>> difference("1 failed in 0.31s", "1 failed in 0.52s"), difference("ran\\n1 failed", "ran\\n2 failed")
    (None, '"2 failed" where the log has "1 failed"')
    """
    if logged is None or again is None:
        return None
    first, second = (without_noise(without_digests(text)) for text in (logged, without_secrets(again)))
    if _CUT in first and _CUT in second:
        room = min(_COMPARED_OF_A_CUT, first.index(_CUT) // 2)
        first, second = (text[:room] + text[-room:] for text in (first, second))
    if first == second:
        return None
    same = len(os.path.commonprefix([first, second]))
    start = max(first.rfind("\n", 0, same) + 1, same - _QUOTED // 2)
    was, now = (text[start : start + _QUOTED] for text in (first, second))
    return f'"{now}" where the log has "{was}"'
