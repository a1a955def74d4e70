"""Turns a snapshot or a commit into files. The user's repository is only read, and no model's command runs here."""

import os
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from stallwatch.batch.attribution.restoring.snapshots import Repository, Snapshot
from stallwatch.batch.attribution.restoring.trees import Blobs, Entry, Folder, Tree, git_mode, overlaid
from stallwatch.batch.git import GitError, git, names_in
from stallwatch.monitor.errors import UserError

# The user's own settings could name filters, which need the network.
_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_LAZY_FETCH": "1"}
_LENGTH_OF_SHA256 = 64


class Checkout:
    """A repository of our own. It has no commit later than the one that is asked for, since that may hold the fix."""

    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self._blobs = blobs
        self._folder = Folder(folder / "checkout", blobs)
        self._rules = folder / "rules"
        self._places: set[str] = set()
        _git(folder, "init", "--bare", "--template=", str(self._rules))

    @property
    def path(self) -> Path:
        return self._folder.path

    def of_snapshot(self, snapshot: Snapshot, without: Collection[str] = ()) -> Tree:
        """The files named in `without` stay as the commit has them. Raises UserError if something is gone."""
        places = {repository.place for repository in snapshot.repositories if repository.commit}
        if self._places - places or "" not in places:
            self._folder.show({})
        self._places = places
        for repository in snapshot.repositories:
            self._check_out(repository)
        changes = {path: self._entry(snapshot, file) for path, file in snapshot.files.items() if path not in without}
        if changes:
            self._folder.show(overlaid(self._folder.capture(), changes))
        for repository in snapshot.repositories:
            staged = b"\0".join(map(os.fsencode, repository.staged))
            if staged:
                _git(self.path / repository.place, "update-index", "--add", "--remove", "-z", "--stdin", input=staged)
        return self._folder.capture()

    def of_files(self, fill: Callable[[Path], object]) -> Tree:
        """Of plain files. They are committed if they come without a repository, for the agent's git commands."""
        fill(self.path)
        if not os.path.lexists(self.path / ".git"):
            _init(self.path, "main")
            _git(self.path, "add", "--all")
            _git(self.path, "commit", "--allow-empty", "--message=Start")
        return self._folder.capture()

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git would ignore, by the rules of the latest snapshot."""
        return ignored_among(paths, self.path, f"--git-dir={self._rules}", f"--work-tree={self.path}")

    def _check_out(self, repository: Repository) -> None:
        folder = self.path / repository.place
        if repository.objects is None:
            return
        if not (folder / ".git").exists():
            folder.mkdir(parents=True, exist_ok=True)
            _init(folder, repository.branch or "main", len(repository.commit or "") == _LENGTH_OF_SHA256)
            for rules in (folder / ".git", *([] if repository.place else [self._rules])):
                with suppress(OSError):
                    (rules / "info").mkdir(exist_ok=True)
                    shutil.copyfile(repository.objects / "info" / "exclude", rules / "info" / "exclude")
        if not repository.commit:
            return
        files = repository.work_tree or repository.commit
        depth = "--depth=1" if repository.place else "--update-shallow"
        try:
            _git(folder, "fetch", "--no-tags", "--no-write-fetch-head", depth, str(repository.objects), files)
        except UserError:
            if repository.place:  # such as another agent's worktree, which has been removed since
                return
            raise
        _git(folder, "checkout", "--force", *(["-B", repository.branch] if repository.branch else ["--detach"]), files)
        _git(folder, "clean", "--force", "-dx")
        if repository.work_tree:
            _git(folder, "reset", "--mixed", repository.commit)

    def _entry(self, snapshot: Snapshot, file: tuple[int, str] | None) -> Entry | None:
        if file is None:
            return None
        mode, blob = file
        try:
            return Entry(git_mode(mode), self._blobs.add_file(str(snapshot.blobs / blob)), time.time_ns())
        except OSError:
            raise UserError("A file of its snapshot has been deleted.") from None


def ignored_among(paths: Collection[str], folder: Path, *options: str) -> set[str]:
    if not paths:
        return set()
    asked = b"".join(b"./%s\0" % os.fsencode(path) for path in paths)
    try:
        found = git(
            folder, *options, "--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin", input=asked
        )
    except GitError:  # as it also does if none is ignored
        return set()
    return {name.removeprefix("./") for name in names_in(found)}


def _init(folder: Path, branch: str, is_sha256: bool = False) -> None:
    kind = ["--object-format=sha256"] if is_sha256 else []
    _git(folder, "init", "--template=", f"--initial-branch={branch}", *kind)
    _git(folder, "config", "user.name", "agent")
    _git(folder, "config", "user.email", "agent@localhost")


def _git(folder: Path, *arguments: str, input: bytes = b"") -> None:
    try:
        git(folder, *arguments, input=input, variables=_PLAIN, for_copy=True)
    except GitError as error:
        raise UserError(f"git {arguments[0]} failed: {error.last_line}") from None
