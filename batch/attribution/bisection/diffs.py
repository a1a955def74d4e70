"""Patches between two states, made by git in an empty repository of our own."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from stallwatch.batch.attribution.bisection.result import ChangedFile
from stallwatch.batch.attribution.restoring.trees import FOLDER, Blobs, Tree
from stallwatch.batch.git import git, names_in
from stallwatch.batch.secrets import as_logged, without_secrets
from stallwatch.monitor.sources.intake import storable

MOST_FILES = 20  # of one change, that are shown
_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_LARGEST_SHOWN = 2**20  # bytes of one file's diff
_NO_MARK = re.compile(r"^[-+ ]", re.MULTILINE)


class Differ:
    """Compares some files of two trees."""

    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self._repository = folder / "diffs"
        self._blobs = blobs
        git(folder, "init", "--bare", "--template=", self._repository.name, variables=_PLAIN)

    def patch(self, before: Tree, after: Tree, paths: Sequence[str]) -> bytes:
        """For `git apply`, at the project's top. It is not redacted."""
        return self._git(
            "diff-tree", "-r", "--patch", "--binary", self._stored(before, paths), self._stored(after, paths)
        )

    def counts(self, before: Tree, after: Tree, paths: Sequence[str]) -> list[ChangedFile]:
        trees = self._stored(before, paths), self._stored(after, paths)
        rows = (line.split("\t", 2) for line in names_in(self._git("diff-tree", "-r", "--numstat", "-z", *trees)))
        return [
            ChangedFile(path=without_secrets(path), added=_count(added), deleted=_count(deleted))
            for added, deleted, path in rows
        ]

    def shown(self, before: Tree, after: Tree, paths: Sequence[str]) -> str:
        """For people: redacted, and with each file's part cut as a long output is."""
        trees = self._stored(before, paths), self._stored(after, paths)
        parts = (self._git("diff-tree", "-r", "--patch", *trees, "--", path)[:_LARGEST_SHOWN] for path in paths)
        return "".join(_redacted(path, part.decode(errors="replace")) for path, part in zip(paths, parts, strict=True))

    def _stored(self, tree: Tree, paths: Sequence[str]) -> str:
        """The id of a git tree with just these files."""
        files = [path for path in paths if tree.get(path, FOLDER) != FOLDER]
        blobs = b"".join(os.fsencode(self._blobs.path(tree[path].blob)) + b"\n" for path in files)
        ids = self._git("hash-object", "-w", "--no-filters", "--stdin-paths", input=blobs).split()
        lines = (b"%o %s\t%s\0" % (tree[path].mode, id, os.fsencode(path)) for path, id in zip(files, ids, strict=True))
        self._git("read-tree", "--empty")
        self._git("update-index", "-z", "--index-info", input=b"".join(lines))
        return self._git("write-tree").decode().strip()

    def _git(self, *arguments: str, input: bytes = b"") -> bytes:
        return git(self._repository, f"--git-dir={self._repository}", *arguments, input=input, variables=_PLAIN)


def _count(figure: str) -> int | None:
    return int(figure) if figure.isdigit() else None


def _redacted(path: str, diff: str) -> str:
    """The redactor knows a secret by its file and by how its line starts, so it gets the lines without their marks."""
    header, start, hunks = diff.partition("\n@@")
    marks = [line[:1] if _NO_MARK.match(line) else "" for line in (start + hunks).split("\n")]
    lines = (as_logged("Read", {"file_path": storable(path)}, _NO_MARK.sub("", start + hunks)) or "").split("\n")
    if len(lines) != len(marks):  # a secret of several lines has been replaced
        return f"{without_secrets(header)}\n(Its lines are left out, since they hold a secret.)\n"
    clean: str = without_secrets(header + "\n".join(map(str.__add__, marks, lines)))
    return clean
