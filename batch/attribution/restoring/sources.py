"""The files from which a session without a snapshot can start: those of a commit, or of a plain folder."""

import os
import stat
from pathlib import Path, PurePosixPath
from typing import Protocol

from stallwatch.batch.attribution.restoring.checkout import ignored_among
from stallwatch.batch.attribution.restoring.contradictions import CannotTell
from stallwatch.batch.attribution.restoring.trees import read_text
from stallwatch.batch.git import GitError, git, names_in


class Source(Protocol):
    """Files by their paths from the top."""

    def __contains__(self, path: object) -> bool: ...

    def read(self, path: str) -> str | None:
        """None if the file is not there. Raises CannotTell if it need not be."""


class CommitFiles:
    """The files of a commit in the user's repository."""

    def __init__(self, repository: Path, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        entries = (line.partition("\t") for line in names_in(git(repository, "ls-tree", "-rtz", commit)))
        self._modes = {path: int(about.split()[0], 8) for about, _, path in entries}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and stat.S_ISREG(self._modes.get(path, 0))

    def read(self, path: str) -> str | None:
        if path in self:
            text = git(self._repository, "cat-file", "blob", f"{self._commit}:{path}").decode(errors="surrogateescape")
            if not text.startswith("version https://git-lfs"):
                return text
        folders = (self._modes.get(str(folder), stat.S_IFDIR) for folder in PurePosixPath(path).parents)
        is_elsewhere = path in self._modes or any(mode != stat.S_IFDIR for mode in folders)  # a link or a submodule
        if is_elsewhere or path.startswith(".git/") or ignored_among([path], self._repository):
            raise CannotTell
        return None


class FolderFiles:
    """The files of a folder, as they are now."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and os.path.isfile(self._folder / path)

    def read(self, path: str) -> str | None:
        try:
            if path.startswith(".git/") or os.path.isdir(self._folder / path):
                raise CannotTell
            return read_text(self._folder / path)
        except (OSError, ValueError):
            raise CannotTell from None


def ask_git(folder: Path, *arguments: str) -> str | None:
    """None if it fails or says nothing."""
    try:
        return os.fsdecode(git(folder, *arguments)).strip() or None
    except GitError:
        return None
