"""What the built-in runners share: a fresh start in a sandbox, the check against the log, and the outcome."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayResult, TakenStep
from stallwatch.batch.attribution.runners.processes import finish, last_line
from stallwatch.batch.attribution.runners.sandbox import HOME, Mount, sandbox_for
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.attribution.runners.start import Start
from stallwatch.batch.runs.paths import Files, named_in
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.secrets import as_logged, without_secrets
from stallwatch.client.redact import without_digests
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import without_noise

_CANNOT_RUN = (126, 127)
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
        if missing := [path for path in setup.mounts if not path.exists()]:
            raise UserError(f"--mount {missing[0]}: no such file or directory.")
        self._sandbox = sandbox_for(setup.image)
        self._mounts = [Mount(path.resolve(), PurePath(os.path.abspath(path))) for path in setup.mounts]
        self._folder = Path()
        self._files = Files()
        self.identity = repr((self._start, setup.test or setup.gold, setup.image, self._mounts))

    @asynccontextmanager
    async def prepared(self) -> AsyncIterator[None]:
        """Tries the sandbox and the test first, before any money is spent."""
        with TemporaryDirectory(prefix="stallwatch-", ignore_cleanup_errors=True) as folder:
            self._folder = Path(folder)
            self._files = Files(self._start.lay_out(self._folder / "start"))
            try:
                async with self.fresh() as inside:
                    await self._check(inside)
            except ReplayFailed as failure:
                raise UserError(f"The sandbox cannot be used: {failure}.") from None
            yield

    @asynccontextmanager
    async def fresh(self, *more: Mount) -> AsyncIterator[list[str]]:
        """Gives the words that run a command at the session's start. Nothing is ever run on the copy from outside."""
        with TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            work = Path(folder, "work")
            scratch = Path(folder, "tmp")
            (scratch / PurePath(HOME).name).mkdir(parents=True)
            await asyncio.to_thread(shutil.copytree, self._folder / "start", work, symlinks=True)
            own = [Mount(scratch, PurePath("/tmp"), writable=True), Mount(work, self._start.top, writable=True)]
            mounts = sorted([*self._mounts, *own, *more], key=lambda mount: len(mount.inside.parts))
            async with self._sandbox.around(mounts, self._start.cwd) as inside:
                yield inside

    async def answer(
        self, inside: Sequence[str], restored: Sequence[str | None], steps: list[TakenStep], last_words: str
    ) -> ReplayResult:
        """`restored` holds what each step of the prefix gave this time."""
        differences = {}
        for number, (step, output) in enumerate(zip(self._trajectory.steps, restored, strict=False), 1):
            if how := difference(step.output, as_logged(step.call.tool, step.call.args, output)):
                differences[number] = how
        example = next((f"Step {number} gave {how}." for number, how in differences.items()), None)
        answer = partial(ReplayResult, steps=steps, diverged=list(differences), difference=example)
        if self._setup.test:
            status, _ = await finish([*inside, "sh", "-c", self._setup.test])
            return answer(outcome=float(status == 0))
        calls = [*(step.call for step in self._trajectory.steps[: len(restored)]), *steps]
        paths = [*named_in(last_words), *(write.path for call in calls for write in call.meaning.writes)]
        named = {file for path in paths for file in self._files.matching(path) if len(file) <= len(path)}
        recall = len(named & set(self._setup.gold)) / len(set(self._setup.gold))
        return answer(outcome=recall, named=len(named))

    async def _check(self, inside: Sequence[str]) -> None:
        status, said = await finish([*inside, "true"])
        if status:
            raise ReplayFailed(last_line(said))
        if self._setup.test:
            status, said = await finish([*inside, "sh", "-c", self._setup.test])
            if status in _CANNOT_RUN:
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
