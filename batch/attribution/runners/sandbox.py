"""Where a model's commands run: no network, none of the user's files or variables, and limits on what they use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from stallwatch.batch.attribution.runners.box import Box, Mount, scratch_folder
from stallwatch.batch.attribution.runners.bubblewrap import BubblewrapBox, bubblewrap
from stallwatch.batch.attribution.runners.containers import ContainerBox, engine
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.monitor.errors import UserError


@dataclass(frozen=True)
class Sandbox:
    """A way to run commands apart from the user's machine."""

    setup: Setup

    @asynccontextmanager
    async def open(self, files: Path, top: PurePath, cwd: PurePath, *more: Mount) -> AsyncIterator[Box]:
        """The commands see the folder `files` at `top`, and can change it."""
        kind = ContainerBox if self.setup.image else BubblewrapBox
        with scratch_folder() as own:
            async with kind(self.setup, files, top, cwd, own).opened(more) as box:
                yield box


def sandbox_for(setup: Setup) -> Sandbox:
    """Starts nothing. Raises UserError if something that it needs is missing."""
    if missing := [path for path in setup.mounts if not path.exists()]:
        raise UserError(f"--mount {missing[0]}: no such file or directory.")
    if setup.image:
        engine()
    else:
        bubblewrap()
    return Sandbox(setup)
