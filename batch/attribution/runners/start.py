"""The files with which a session began. The user's repository is only ever read."""

import posixpath
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.batch.git import GitError, git
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.client.context import SNAPSHOT
from stallwatch.monitor.errors import UserError


@dataclass(frozen=True)
class Start:
    """The state of the repository in which a session began."""

    repository: Path
    base: str
    files: str
    """The commit that holds the work tree: a snapshot, or the base."""
    top: PurePosixPath
    """Where the agent saw the repository. Its commands and outputs hold that path."""
    cwd: PurePosixPath

    @classmethod
    def of(cls, trajectory: Trajectory, setup: Setup) -> "Start":
        logged = PurePosixPath(posixpath.normpath(trajectory.facts.get("cwd") or "."))
        if not (setup.repo or logged.is_absolute()):
            raise NotReplayable(trajectory, "its log names no folder; give the repository with --repo")
        folder = setup.repo or Path(logged)
        found = _git_or_none(folder, "rev-parse", "--show-toplevel")
        if not found:
            raise NotReplayable(trajectory, f"{folder} is no git repository; give one with --repo")
        repository = Path(found)
        base, files = (_commit(trajectory, repository, name) for name in _revisions(trajectory, setup))
        cwd = logged if logged.is_absolute() and logged.name else PurePosixPath(folder.resolve())
        top = PurePosixPath(repository) if cwd.is_relative_to(repository) else cwd
        return cls(repository, base, files, top, cwd)

    def lay_out(self, folder: Path) -> list[str]:
        """Makes a repository of its own, without the later commits, which may hold the fix. Gives its files."""
        branch = _git_or_none(self.repository, "symbolic-ref", "--short", "HEAD") or "main"
        folder.mkdir()
        _git(folder, "init", "--template=", f"--initial-branch={branch}")
        options = "--no-tags", "--no-write-fetch-head", "--update-shallow"
        _git(folder, "fetch", *options, str(self.repository), self.files)
        _git(folder, "reset", "--hard", self.files)
        files = _git(folder, "ls-files", "-z").strip("\0").split("\0")
        _git(folder, "reset", "--mixed", self.base)
        _git(folder, "config", "user.name", "agent")
        _git(folder, "config", "user.email", "agent@localhost")
        (folder / self.cwd.relative_to(self.top)).mkdir(parents=True, exist_ok=True)
        return files


def _revisions(trajectory: Trajectory, setup: Setup) -> tuple[str, str]:
    if setup.commit:
        return setup.commit, setup.commit
    base = trajectory.facts.get("base_commit")
    snapshot = trajectory.facts.get("snapshot")
    if not base:
        raise NotReplayable(trajectory, "nothing tells the commit on which it began; give that with --commit")
    if not snapshot and trajectory.facts.get("dirty") is not False:
        began = "began" if trajectory.facts.get("dirty") else "may have begun"
        remedy = f"set {SNAPSHOT}=1 for future sessions, or accept a clean start with --commit {base[:12]}"
        raise NotReplayable(trajectory, f"it {began} with uncommitted changes, of which there is no snapshot; {remedy}")
    return base, snapshot or base


def _commit(trajectory: Trajectory, repository: Path, name: str) -> str:
    if commit := _git_or_none(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
        return commit
    raise NotReplayable(trajectory, f"{repository} has no commit {name}")


def _git_or_none(folder: Path, *arguments: str) -> str | None:
    try:
        return _git(folder, *arguments)
    except UserError:
        return None


def _git(folder: Path, *arguments: str) -> str:
    try:
        return git(folder, *arguments, for_copy=True).decode(errors="replace").strip()
    except GitError as error:
        raise UserError(f"git {arguments[0]} failed: {error.last_line}") from None
