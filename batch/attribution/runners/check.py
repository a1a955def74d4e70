"""Runs the check that gives an outcome, on tests that the agent cannot have edited."""

import asyncio
import posixpath
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.runners.box import Box
from stallwatch.batch.attribution.runners.protected import ProtectedFiles
from stallwatch.batch.attribution.runners.setup import Setup

_CANNOT_RUN = (126, 127)


@dataclass(frozen=True)
class Checked:
    """One run of the check."""

    outcome: float
    status: int | None
    """None if it ran out of time, which counts as a failure."""
    output: bytes
    edited: list[str] = field(default_factory=list)
    """The tests that the agent had changed, added or deleted. The check ran without those changes."""

    @property
    def cannot_run(self) -> bool:
        return self.status in _CANNOT_RUN


class Check:
    """The user's `--test`, or a benchmark's own check.

    `start` is an untouched copy of the session's first files. Unless it `protects` them, the tests stay as they are.
    """

    def __init__(self, setup: Setup, start: Path, protects: bool = True, cwd: PurePath | None = None) -> None:
        self._cwd = cwd
        self._protects = protects
        self._setup = setup
        self._start = start
        self._protected: ProtectedFiles | None = None

    async def on_copy(self, box: Box, seconds: float | None = None) -> Checked:
        """Leaves the box as it is."""
        async with box.copy() as copy:
            return await self.run(copy, seconds)

    async def run(self, box: Box, seconds: float | None = None) -> Checked:
        """Ends what still runs in the box, and changes its files."""
        command = self._setup.test
        assert command
        await box.end_commands()
        task = self._setup.benchmark
        if task and task.grader and command == task.grader.command:
            return Checked(*await task.grader.grade(box))
        try:
            edited = await asyncio.to_thread(self._put_back, command, box) if self._protects else []
        except OSError as error:
            raise ReplayFailed(f"the tests could not be put back: {error.strerror}") from None
        status, output = await box.run(command, self._cwd, seconds)
        return Checked(float(status == 0), status, output, edited)

    def _put_back(self, command: str, box: Box) -> list[str]:
        if self._protected is None:
            folder = self._cwd or box.cwd
            cwd = posixpath.relpath(folder, box.top)
            # A path from the root names the same file as one from the working folder.
            relative = command.replace(f"{box.top}/", f"{posixpath.relpath(box.top, folder)}/")
            repository = self._setup.repo or Path(box.top)
            self._protected = ProtectedFiles(relative, self._setup.protect, self._start, cwd, repository)
        return self._protected.put_back(box.files)
