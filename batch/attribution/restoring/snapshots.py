"""The snapshots of a session, as `client/snapshots` has stored them."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from stallwatch.client.snapshots.store import SnapshotStore
from stallwatch.monitor.sources.bounds import loads


class Repository(BaseModel, frozen=True):
    """A git repository in the workspace."""

    place: str = ""
    """Its folder, with a slash at the end. Empty for the workspace's top."""
    objects: Path | None = None
    """Where its commits are found on this machine. None if the folder is no repository."""
    commit: str | None = None
    branch: str | None = None
    staged: tuple[str, ...] = ()
    work_tree: str | None = None
    """A commit that holds its uncommitted changes, as earlier releases made them."""


class Snapshot(BaseModel, frozen=True):
    """A workspace at one moment: commits, and the files that differ from them."""

    v: Literal[1] = 1
    moment: Literal["start", "end"] = "start"
    began: float = 0
    finished: float = 0
    top: str = ""
    repositories: tuple[Repository, ...] = ()
    files: dict[str, tuple[int, str] | None] = {}
    """The mode and the blob of each, or None if it was deleted."""
    left_out: tuple[str, ...] = ()
    """Files that differ, and were too large or could not be read."""
    meanwhile: tuple[str, ...] = ()
    """Files and folders that changed while it was being taken."""
    fault: str | None = None
    """Why it holds nothing."""
    blobs: Path = Path()


def snapshots_of(folder: Path | None, session: str) -> list[Snapshot]:
    """Oldest first. One that is damaged is left out."""
    if folder is None:
        return []
    store = SnapshotStore(folder)
    snapshots = []
    for file in store.files(session):
        with suppress(OSError, ValueError, TypeError):
            fields = loads(Path(file).read_text(encoding="ascii"))  # pydantic's own reader refuses names in Latin-1
            snapshots.append(Snapshot.model_validate(fields | {"blobs": store.path(session, "blobs")}))
    return snapshots
