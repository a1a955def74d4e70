"""The files with which a session began. The user's repository is only ever read."""

import os
import posixpath
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.run import Run
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.client.context import SNAPSHOT
from stallwatch.monitor.errors import UserError


@dataclass(frozen=True)
class Start:
    repository: Path
    base: str
    files: str
    """The commit that holds the work tree: a snapshot, or the base."""
    top: PurePosixPath
    """Where the agent saw the repository. Its commands and outputs hold that path."""
    cwd: PurePosixPath

    @classmethod
    def of(cls, run: Run, setup: Setup) -> "Start":
        logged = PurePosixPath(posixpath.normpath(run.facts.get("cwd") or "."))
        folder = setup.repo or (Path(logged) if logged.is_absolute() else None)
        if folder is None:
            raise NotReplayable(run, "its log names no folder; give the repository with --repo")
        if not (found := _asked(folder, "rev-parse", "--show-toplevel")):
            raise NotReplayable(run, f"{folder} is no git repository; give one with --repo")
        repository = Path(found)
        base, files = (_commit(run, repository, name) for name in _revisions(run, setup))
        cwd = logged if logged.is_absolute() and logged.name else PurePosixPath(folder.resolve())
        return cls(repository, base, files, PurePosixPath(repository) if cwd.is_relative_to(repository) else cwd, cwd)

    def lay_out(self, folder: Path) -> list[str]:
        """Makes a repository of its own, without the later commits, which may hold the fix. Gives its files."""
        branch = _asked(self.repository, "symbolic-ref", "--short", "HEAD") or "main"
        folder.mkdir()
        _git(folder, "init", "--template=", f"--initial-branch={branch}")
        _git(
            folder, "fetch", "--no-tags", "--no-write-fetch-head", "--update-shallow", str(self.repository), self.files
        )
        _git(folder, "reset", "--hard", self.files)
        files = _git(folder, "ls-files", "-z").strip("\0").split("\0")
        _git(folder, "reset", "--mixed", self.base)
        _git(folder, "config", "user.name", "agent")
        _git(folder, "config", "user.email", "agent@localhost")
        (folder / self.cwd.relative_to(self.top)).mkdir(parents=True, exist_ok=True)
        return files


def _revisions(run: Run, setup: Setup) -> tuple[str, str]:
    if setup.commit:
        return setup.commit, setup.commit
    base, snapshot = run.facts.get("base_commit"), run.facts.get("snapshot")
    if not base:
        raise NotReplayable(run, "nothing tells the commit on which it began; give that with --commit")
    if not snapshot and run.facts.get("dirty") is not False:
        began = "began" if run.facts.get("dirty") else "may have begun"
        remedy = f"set {SNAPSHOT}=1 for future sessions, or accept a clean start with --commit {base[:12]}"
        raise NotReplayable(run, f"it {began} with uncommitted changes, of which there is no snapshot; {remedy}")
    return base, snapshot or base


def _commit(run: Run, repository: Path, name: str) -> str:
    if commit := _asked(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
        return commit
    raise NotReplayable(run, f"{repository} has no commit {name}")


class _GitFailed(UserError):
    pass


def _asked(folder: Path, *arguments: str) -> str | None:
    try:
        return _git(folder, *arguments)
    except _GitFailed:
        return None


def _git(folder: Path, *arguments: str) -> str:
    # GIT_DIR and its like, as a git hook sets them, would turn `reset --hard` on the user's own repository.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = [
        "git",
        "-C",
        str(folder),
        "-c",
        f"core.hooksPath={os.devnull}",
        "-c",
        "maintenance.auto=false",
        *arguments,
    ]
    done = subprocess.run(command, input="", env=variables, capture_output=True, errors="replace", check=False)
    if done.returncode:
        raise _GitFailed(f"git {arguments[0]} failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    return done.stdout.strip()
