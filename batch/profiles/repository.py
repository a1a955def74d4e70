"""A repository at the base of a patch: a commit, or a plain folder."""

import io
import os
import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from stallwatch.batch.attribution.imports import files_in, resolved
from stallwatch.batch.git import GitError, git, names_in
from stallwatch.batch.profiles.code import Module
from stallwatch.monitor.errors import UserError

CHURN_DAYS = 180
_DAY = 86400  # seconds
_LINK_MODE = "120000"


class Unknown(Exception):
    """The reason for which an indicator is null."""


class Repository:
    """The files and the history that a patch applies to. It is only ever read."""

    def __init__(self, folder: Path, base: str | None = None) -> None:
        if not os.path.isdir(folder):
            raise UserError(f"{folder}: no such folder.")
        self.folder = folder
        self.commit: str | None = None
        self._blobs: dict[str, str] = {}
        self._links: list[str] = []
        self._no_history = f"{folder} is not the top of a git repository with a commit"
        try:
            found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{base or 'HEAD'}^{{commit}}")
            is_top = not git(folder, "rev-parse", "--show-prefix").strip()
            if is_top:
                self.commit = found.decode().strip()
        except FileNotFoundError:
            raise UserError("A profile needs git, which is not on the PATH.") from None
        except GitError as error:
            if "ownership" in str(error):
                self._no_history = f"git refuses the repository ({error})"
        if base and not self.commit:
            raise UserError(f"{folder} is not the top of a git repository that has the commit {base}.")
        if self.commit:
            self._list_tree(self.commit)
        self.paths = set(self._blobs if self.commit else files_in(folder))

    def _list_tree(self, commit: str) -> None:
        for entry in names_in(git(self.folder, "ls-tree", "-rz", commit)):
            about, _, path = entry.partition("\t")
            mode, kind, blob = about.split()
            if mode == _LINK_MODE:
                self._links.append(path)
            if kind == "blob":
                self._blobs[path] = blob

    def read(self, paths: Collection[str]) -> dict[str, bytes]:
        """Those that it has."""
        known = [path for path in paths if path in self.paths]
        if not self.commit:
            return {path: (self.folder / path).read_bytes() for path in known}
        wanted = "".join(f"{self._blobs[path]}\n" for path in known).encode()
        stream = io.BytesIO(git(self.folder, "cat-file", "--batch", input=wanted))
        contents = {}
        for path in known:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise UserError(f"{self.folder} is a partial clone that lacks {path}.")
            contents[path] = stream.read(int(size) + 1)[:-1]
        return contents

    @cached_property
    def sources(self) -> dict[str, bytes]:
        return self.read([path for path in self.paths if path.endswith(".py")])

    @cached_property
    def modules(self) -> dict[str, Module]:
        """Its Python files, but for those that do not parse."""
        return {path: found for path, source in self.sources.items() if (found := Module.of(path, source))}

    def imports(self) -> list[tuple[str, str]]:
        """Each pair of a Python file and another that it imports, also through a linked folder."""
        real = {path: path for path in self.sources}
        for link, target in self.read(self._links).items():
            folder = posixpath.normpath(posixpath.join(posixpath.dirname(link), os.fsdecode(target)))
            real |= {link + path.removeprefix(folder): path for path in self.sources if path.startswith(f"{folder}/")}
        named = {(path, real[name]) for path, module in self.modules.items() for name in resolved(module.imports, real)}
        return [(path, other) for path, other in named if path != other]

    def churn(self, paths: Collection[str]) -> float:
        """The share of the recent commits that changed any of these files."""
        if not self.commit:
            raise Unknown(self._no_history)
        made = int(git(self.folder, "rev-list", "--timestamp", "-1", self.commit).split()[0])
        recent = "rev-list", "--count", f"--max-age={max(0, made - CHURN_DAYS * _DAY)}", self.commit
        is_shallow = git(self.folder, "rev-parse", "--is-shallow-repository").strip() == b"true"
        if is_shallow and int(git(self.folder, *recent, "--max-parents=0")):
            raise Unknown(f"the clone is shallow, and has less than {CHURN_DAYS} days of history")
        commits = int(git(self.folder, *recent, "--no-merges"))
        if not commits:
            raise Unknown(f"the last {CHURN_DAYS} days have only merges")
        return int(git(self.folder, *recent, "--no-merges", "--full-history", "--", *paths)) / commits

    def patch_of(self, commit: str) -> bytes:
        """From the base to that commit."""
        options = "-p", "-M", "--binary", "--ignore-submodules", "--end-of-options"
        return git(self.folder, "diff-tree", *options, str(self.commit), commit, "--")
