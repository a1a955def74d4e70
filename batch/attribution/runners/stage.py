"""What the built-in runners share: a fresh start in a sandbox, the check against the log, and the outcome."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayResult, TakenStep
from stallwatch.batch.attribution.runners.box import Box, Mount, copy_files, scratch_folder
from stallwatch.batch.attribution.runners.check import Check
from stallwatch.batch.attribution.runners.processes import last_line
from stallwatch.batch.attribution.runners.sandbox import sandbox_for
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.attribution.runners.start import Start
from stallwatch.batch.runs.paths import Files, named_in
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.secrets import as_logged, without_secrets
from stallwatch.client.redact import without_digests
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import without_noise

_CUT = " characters cut, "
_COMPARED_OF_A_CUT = 5000  # characters at each end
_QUOTED = 100


class Stage:
    """The sandbox with a copy of the repository. Enter `prepared` once, and `fresh` for each replay."""

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        self._trajectory = trajectory
        self._setup = setup
        self._start = Start.of(trajectory, setup)
        if not (setup.test or setup.gold):
            raise UserError("A built-in runner needs an outcome: give --test COMMAND, or --gold FILE.")
        self._sandbox = sandbox_for(setup)
        self._folder = Path()
        self._files = Files()
        self.identity = repr((self._start, setup.test or setup.gold, setup.image, setup.mounts))

    @asynccontextmanager
    async def prepared(self) -> AsyncIterator[None]:
        """Tries the sandbox and the test first, before any money is spent."""
        with TemporaryDirectory(prefix="stallwatch-", ignore_cleanup_errors=True) as folder:
            self._folder = Path(folder)
            self._files = Files(self._start.lay_out(self._folder / "start"))
            self._test = Check(self._setup, self._folder / "start")
            try:
                async with self.fresh() as box:
                    await self._check(box)
            except ReplayFailed as failure:
                raise UserError(f"The sandbox cannot be used: {failure}.") from None
            yield

    @asynccontextmanager
    async def fresh(self, *more: Mount) -> AsyncIterator[Box]:
        """A sandbox at the session's start."""
        with scratch_folder() as folder:
            await asyncio.to_thread(copy_files, self._folder / "start", folder / "files")
            async with self._sandbox.open(folder / "files", self._start.top, self._start.cwd, *more) as box:
                yield box

    async def answer(
        self, box: Box, restored: Sequence[str | None], steps: list[TakenStep], last_words: str
    ) -> ReplayResult:
        """`restored` holds what each step of the prefix gave this time."""
        differences = {}
        for number, (step, output) in enumerate(zip(self._trajectory.steps, restored, strict=False), 1):
            if how := difference(step.output, as_logged(step.call.tool, step.call.args, output)):
                differences[number] = how
        example = next((f"Step {number} gave {how}." for number, how in differences.items()), None)
        answer = partial(ReplayResult, steps=steps, diverged=list(differences), difference=example)
        if self._setup.test:
            return answer(outcome=(await self._test.run(box)).outcome)
        calls = [*(step.call for step in self._trajectory.steps[: len(restored)]), *steps]
        paths = [*named_in(last_words), *(write.path for call in calls for write in call.meaning.writes)]
        named = {file for path in paths for file in self._files.matching(path) if len(file) <= len(path)}
        recall = len(named & set(self._setup.gold)) / len(set(self._setup.gold))
        return answer(outcome=recall, named=len(named))

    async def _check(self, box: Box) -> None:
        status, said = await box.run("true")
        if status:
            raise ReplayFailed(last_line(said))
        if self._setup.test:
            checked = await self._test.run(box)
            said = checked.output
            if checked.cannot_run:
                raise UserError(f"--test cannot run in the sandbox ({last_line(said)}); --mount adds what it needs.")
        elif unknown := [path for path in self._setup.gold if path not in self._files.matching(path)]:
            raise UserError(f"--gold {unknown[0]}: no such file at the start; give its path from the repository's top.")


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
