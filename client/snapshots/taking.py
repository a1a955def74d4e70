"""Takes one snapshot. Git only lists files here: it takes no lock, runs no filter and writes no object.

The agent does not wait, so it may change a file while the snapshot is being taken. Each path whose inode has changed
since the snapshot was called for is therefore noted, under `meanwhile`.
"""

from __future__ import annotations

import json
import os
import stat
import subprocess
import time
from contextlib import suppress

from stallwatch.client.snapshots.store import SnapshotStore

TYPE_CHECKING = False  # a snapshot races the agent's first edit, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

MAX_FILES = 10_000  # that differ from the commit; with more there is no snapshot
MAX_FILE_BYTES = 10 * 2**20  # a larger file is only named
MAX_REPOSITORIES = 50
SECONDS = 30  # for all that git does
_SUBMODULE = "160000"
_OWN_ENTRIES = ("snapshots/", "spool/", "connections/", "journal.db", "token", "redaction.key")


class _NoSnapshot(Exception):
    """Says why, in words that follow "since"."""


def take(store: SnapshotStore, session: str, cwd: str, moment: str, began: float) -> None:
    """`began` is when the turn started or ended. If there can be no snapshot, the reason is stored in its place."""
    if not os.path.isdir(cwd):
        return
    store.prepare(session)
    top = _first_top(store, session, cwd) or _top_of(cwd)
    try:
        found = _Taker(store, session, top, began).take()
    except _NoSnapshot as reason:
        found = {"fault": str(reason)}
    store.add(session, {"v": 1, "moment": moment, "began": began, "finished": time.time(), "top": top, **found})
    store.prune()


def _first_top(store: SnapshotStore, session: str, cwd: str) -> str | None:
    """An agent's shell may have gone down into a folder or a submodule since the session began."""
    with suppress(OSError, ValueError, LookupError), open(store.files(session)[0], "rb") as file:
        top: str = json.load(file)["top"]
        return top if os.path.join(cwd, "").startswith(os.path.join(top, "")) else None
    return None


def _top_of(cwd: str) -> str:
    """That of the repository, by the name under which the agent sees it. Outside any, the folder itself."""
    for start in (os.path.abspath(cwd), os.path.realpath(cwd)):
        folder = start
        while not _is_repository(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        # A home that is a repository of settings is not the project, and has keys among its untracked files.
        if _is_repository(folder) and not _holds_home(folder):
            return folder
    return os.path.abspath(cwd)


def _holds_home(folder: str) -> bool:
    home = os.path.join(os.path.realpath(os.path.expanduser("~")), "")
    return home.startswith(os.path.join(os.path.realpath(folder), ""))


def _is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git", "HEAD")) or os.path.isfile(os.path.join(folder, ".git"))


class _Taker:
    """Reads a workspace: the repository at its top, and the submodules and other repositories within it."""

    def __init__(self, store: SnapshotStore, session: str, top: str, began: float) -> None:
        self._store = store
        self._session = session
        self._top = top
        self._began = began
        self._deadline = time.monotonic() + SECONDS
        data = os.path.relpath(os.path.realpath(os.path.dirname(store.folder)), os.path.realpath(top))
        self._own_data = _OWN_ENTRIES if data == "." else (f"{data}/",)
        """How the paths begin that are stallwatch's own, should its data folder lie in the workspace."""
        self._repositories: list[dict[str, Any]] = []
        self._differing: dict[str, bool] = {}
        """Whether each file that differs from its commit is there."""
        self._tracked: list[str] = []

    def take(self) -> dict[str, Any]:
        pending = [""]
        for place in pending:
            pending += self._list(place)
            if len(self._differing) > MAX_FILES or len(pending) > MAX_REPOSITORIES:
                raise _NoSnapshot(f"the workspace has over {MAX_FILES:,} changed files, or too many repositories")
        listed = time.time()
        files, left_out = self._copy()
        meanwhile = self._changed_meanwhile(listed)
        return {"repositories": self._repositories, "files": files, "left_out": left_out, "meanwhile": meanwhile}

    def _list(self, place: str) -> list[str]:
        """Notes one repository, whose `place` is empty or ends in a slash. Gives the places of those within it."""
        folder = os.path.join(self._top, place)
        options = self._without_filters(folder) if _is_repository(folder) else self._without_repository(folder)
        asked = "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=all", "--ignore-submodules=all"
        status = self._git(folder, *options, "status", "-z", "--no-renames", *asked)
        repository: dict[str, Any] = {"place": place, "staged": []}
        inner = [place + name for line in status if (name := self._note(repository, line))]
        if _is_repository(folder):
            for line in self._git(folder, "ls-files", "-z", "--stage"):
                name = place + line.partition("\t")[2]
                if not line.startswith(_SUBMODULE):
                    self._tracked.append(name)
                elif _is_repository(os.path.join(self._top, name)):
                    inner.append(f"{name}/")
            # The commit is found there even after a worktree has been removed.
            common = self._git(folder, "rev-parse", "--git-common-dir")[0].removesuffix("\n")
            repository["objects"] = os.path.realpath(os.path.join(folder, common))
        self._repositories.append(repository)
        return inner

    def _note(self, repository: dict[str, Any], line: str) -> str | None:
        """Takes in a line of `git status`. Gives its name if it is another repository."""
        kind, _, rest = line.partition(" ")
        if kind == "#":
            heading, _, value = rest.partition(" ")
            if heading in ("branch.oid", "branch.head") and not value.startswith("("):
                repository["commit" if heading == "branch.oid" else "branch"] = value
        elif kind == "?" and rest.endswith("/"):
            return rest
        elif kind == "?":
            self._differing[repository["place"] + rest] = True
        else:
            fields = rest.split(" ", 7 if kind == "1" else 9)
            in_index, in_folder = fields[0][0], fields[0][1]
            self._differing[repository["place"] + fields[-1]] = kind == "u" or "D" not in (in_index, in_folder)
            if in_index != "." and in_folder == ".":
                repository["staged"].append(fields[-1])
        return None

    def _without_filters(self, folder: str) -> list[str]:
        """To compare a file, git may run its filter, and that of Git LFS writes to the repository."""
        names = self._git(folder, "config", "-z", "--name-only", "--list")
        return [word for name in names if name.startswith("filter.") for word in ("-c", f"{name}=")]

    def _without_repository(self, folder: str) -> list[str]:
        """An empty repository of our own lets git apply the rules of what to ignore."""
        if _holds_home(folder) or os.path.normpath(folder) == "/tmp":
            raise _NoSnapshot("the session ran in a home or system folder, and not in a project")
        empty = self._store.path(self._session, "empty")
        for part in (empty, f"{empty}/objects", f"{empty}/refs"):
            with suppress(FileExistsError):
                os.mkdir(part, 0o700)
        self._store.write(self._session, "empty/HEAD", b"ref: refs/heads/main\n")
        return ["--git-dir", empty, "--work-tree", folder]

    def _git(self, folder: str, *arguments: str) -> list[str]:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name
        }
        try:
            left = self._deadline - time.monotonic()
            done = subprocess.run(command, input=b"", env=variables, capture_output=True, timeout=left, check=True)
        except subprocess.TimeoutExpired:
            raise _NoSnapshot(f"git took more than {SECONDS} seconds to list the files") from None
        except (OSError, subprocess.CalledProcessError):
            raise _NoSnapshot("git could not list the files") from None
        return [os.fsdecode(line) for line in done.stdout.split(b"\0") if line]

    def _copy(self) -> tuple[dict[str, Any], list[str]]:
        """Each file's mode and blob, or None if it is gone; and those that there was no room for, or no right to."""
        files: dict[str, Any] = dict.fromkeys(name for name, is_there in self._differing.items() if not is_there)
        found = []
        for name in self._differing.keys() - files.keys():
            if not name.startswith(self._own_data):
                try:
                    status = os.lstat(os.path.join(self._top, name))
                    found.append((status.st_size, name, status.st_mode))
                except OSError:
                    files[name] = None
        left_out = []
        room = self._store.room(self._session)
        for size, name, mode in sorted(found):
            content = _content(os.path.join(self._top, name), mode) if size <= min(room, MAX_FILE_BYTES) else None
            if content is None:
                left_out.append(name)
            else:
                files[name] = [mode, self._store.add_blob(self._session, content)]
                room -= size
        return files, left_out

    def _changed_meanwhile(self, listed: float) -> list[str]:
        """A folder ends in a slash, and stands for whatever was made or deleted in it."""
        now = time.time()
        names = {*self._tracked, *self._differing}
        folders = {os.path.join(os.path.dirname(name), "") or "./" for name in names} | {"./"}
        changed = []
        for name in sorted(names | folders):
            with suppress(OSError):
                # Once git has found a file equal to its commit, a later change does no harm.
                until = now if name in self._differing else listed
                if self._began <= os.lstat(os.path.join(self._top, name)).st_ctime <= until:
                    changed.append(name)
        gone = (name for name in self._differing if not os.path.lexists(os.path.join(self._top, name)))
        return changed + [name for name in gone if self._was_emptied(os.path.dirname(name))]

    def _was_emptied(self, folder: str) -> bool:
        """Whether a file that is gone from this folder may have gone since the snapshot was called for."""
        while folder and not os.path.isdir(os.path.join(self._top, folder)):
            folder = os.path.dirname(folder)
        return os.stat(os.path.join(self._top, folder)).st_ctime >= self._began


def _content(path: str, mode: int) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISLNK(mode):
            return os.fsencode(os.readlink(path))
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                return file.read(MAX_FILE_BYTES)
    return None
