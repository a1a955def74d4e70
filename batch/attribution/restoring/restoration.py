"""A session's workspace, restored once and then to be had as it was at any step."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.restoring.bench import Bench
from stallwatch.batch.attribution.restoring.checkout import Checkout
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.restorer import Restorer
from stallwatch.batch.attribution.restoring.states import Divergence, State, States
from stallwatch.batch.attribution.restoring.trees import Blobs, Folder, files_of
from stallwatch.batch.attribution.restoring.turns import Turns
from stallwatch.batch.attribution.runners.box import Box, Mount, scratch_folder
from stallwatch.batch.attribution.runners.processes import last_line
from stallwatch.batch.attribution.runners.sandbox import sandbox_for
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.monitor.errors import UserError

_REDO_SECONDS = 300


@dataclass(frozen=True)
class Restoration:
    """Each state of a session's workspace. It lasts as long as the block of `restore`."""

    origin: Origin
    states: list[State]
    diverged: list[Divergence]
    turns: Turns
    blobs: Blobs
    folder: Path
    """Private, and for whoever needs room as long as this lasts."""

    def before(self, step: int) -> State:
        """The state just before one of the session's own steps, with what a person changed before that turn."""
        calls = self.origin.calls
        own = (place for place, call in enumerate(calls) if not call.is_by_helper and call.step >= step)
        place = next(own, len(calls))
        return [state for state in self.states if state.before <= place][-1]

    def lay_out(self, files: Path, before: int) -> list[str]:
        """Fills a folder with the workspace, and gives the names of its files."""
        tree = self.before(before).tree
        Folder(files, self.blobs).show(tree)
        return files_of(tree)

    def lay_out_scratch(self, scratch: Path, before: int) -> None:
        Folder(scratch, self.blobs).show(self.before(before).scratch)

    async def redo(self, box: Box, state: State, files: Folder | None = None) -> None:
        """Brings a new sandbox to a state, with its /tmp and what was changed elsewhere in a container."""
        files = files or Folder(box.files, self.blobs)
        scratch = Folder(box.scratch, self.blobs)
        for script, earlier in state.outside:
            await asyncio.to_thread(files.show, earlier.tree)
            await asyncio.to_thread(scratch.show, earlier.scratch)
            await box.run(script, box.top, _REDO_SECONDS)
        await asyncio.to_thread(files.show, state.tree)
        await asyncio.to_thread(scratch.show, state.scratch)


@asynccontextmanager
async def restore(
    origin: Origin, setup: Setup, seconds: float | None = None, progress: Callable[[int], None] = lambda done: None
) -> AsyncIterator[Restoration]:
    """`seconds` is the time for each command. `progress` is told how many calls are done."""
    sandbox = sandbox_for(setup)
    with scratch_folder() as folder:
        blobs = Blobs(folder / "blobs")
        turns = Turns(origin, Checkout(folder, blobs))
        states = States(await asyncio.to_thread(turns.start, setup))
        files = Folder(folder / "files", blobs)
        files.show(states.last.tree)
        try:
            async with sandbox.open(files.path, origin.top, origin.cwd, *origin.mounts, *above(origin, folder)) as box:
                await _try(box)
                bench = Bench(box, files, blobs, has_image=bool(setup.image))
                states.last.tree = files.capture()  # with the folders on which the sandbox has mounted something
                states.last.scratch = bench.scratch.capture()
                restorer = Restorer(bench, turns, states, seconds)
                for place, call in enumerate(origin.calls):
                    if turns.catch_up(states, place, call):
                        files.show(states.last.tree)
                    await restorer.restore(place, call)
                    progress(place + 1)
        except ReplayFailed as failure:
            raise UserError(f"The sandbox cannot be used: {failure}.") from None
        turns.catch_up(states, len(origin.calls), None)
        yield Restoration(origin, states.all, states.diverged, turns, blobs, folder)


async def _try(box: Box) -> None:
    status, said = await box.run("true", box.top)
    if status:
        raise ReplayFailed(last_line(said))


def above(origin: Origin, folder: Path) -> list[Mount]:
    """An agent that began above the project may keep notes there."""
    if origin.cwd.is_relative_to(origin.top) or origin.cwd.is_relative_to("/tmp"):
        return []
    (folder / "above").mkdir()
    return [Mount(folder / "above", PurePath(origin.cwd), writable=True)]
