"""Folders as values. A model's commands have been in them, so no link in them is ever followed out."""

import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

# These follow from the other files, and Python misses a change that comes within a second of its cached module.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_SETTLED = 50_000_000  # nanoseconds after which a second change to a file is sure to get another time


class Entry(NamedTuple):
    """A file, a link or a folder."""

    mode: int
    """As git has it."""
    blob: str = ""
    modified: int = 0
    """In nanoseconds. Build tools go by it, but it is no difference between two trees."""


Tree = dict[str, Entry]
"""By path. A folder stands before what it holds."""

FOLDER = Entry(stat.S_IFDIR)


def git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def is_gits(path: str) -> bool:
    return "/.git/" in f"/{path}/"


def files_of(tree: Tree) -> list[str]:
    """Without folders, and without git's own."""
    return [path for path, entry in tree.items() if entry != FOLDER and not is_gits(path)]


def differences(one: Tree, other: Tree) -> list[str]:
    """The files that differ, without git's own."""
    paths = {path for path, _ in one.items() ^ other.items() if not is_gits(path)}
    return sorted(path for path in paths if one.get(path, FOLDER)[:2] != other.get(path, FOLDER)[:2])


def overlaid(tree: Tree, changes: dict[str, Entry | None]) -> Tree:
    """The tree with these entries put in, or taken out where they are None."""
    result = {path: entry for path, entry in tree.items() if path not in changes}
    for path, entry in changes.items():
        if entry:
            result |= dict.fromkeys(map(str, PurePosixPath(path).parents[:-1]), FOLDER)
            result[path] = entry
    kept: Tree = {}
    for path, entry in sorted(result.items()):
        if "/" not in path or kept.get(path.rpartition("/")[0]) == FOLDER:
            kept[path] = entry
    return kept


class Blobs:
    """The contents of files, each once, under its hash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir()

    def path(self, blob: str) -> Path:
        return self._folder / blob

    def add(self, content: bytes) -> str:
        blob = hashlib.sha256(content).hexdigest()
        self.path(blob).write_bytes(content)
        return blob

    def add_file(self, file: str) -> str:
        with open(file, "rb", opener=_without_links) as source:
            blob = hashlib.file_digest(source, "sha256").hexdigest()
            if not self.path(blob).exists():
                source.seek(0)
                with self.path(blob).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        return blob


class Folder:
    """A folder that can be captured as a tree, or made equal to one. Both touch only the files that have changed."""

    def __init__(self, path: Path, blobs: Blobs) -> None:
        self.path = path
        self._blobs = blobs
        self._known: dict[str, tuple[tuple[int, ...], Entry]] = {}
        path.mkdir(exist_ok=True)

    def capture(self) -> Tree:
        tree: Tree = {}
        settled = time.time_ns() - _SETTLED
        for name, status in self._walk():
            if stat.S_ISDIR(status.st_mode):
                if name.rpartition("/")[2] not in _CACHES:
                    tree[name] = FOLDER
            elif entry := self._unchanged(name, status) or self._read(name, status):
                tree[name] = entry
                if min(status.st_ctime_ns, status.st_mtime_ns) < settled:
                    self._known[name] = _signature(status), entry
        return tree

    def show(self, tree: Tree) -> None:
        kept = set()
        for name, status in list(self._walk()):
            is_folder = stat.S_ISDIR(status.st_mode)
            if name in tree and tree[name] == (FOLDER if is_folder else self._unchanged(name, status)):
                kept.add(name)
            elif is_folder:
                shutil.rmtree(self.path / name, ignore_errors=True)
            else:
                (self.path / name).unlink(missing_ok=True)
        for name, entry in tree.items():
            if name not in kept:
                self._write(name, entry)

    def inside(self, name: str) -> Path | None:
        """Where that path leads. None if a link leads it out of the folder."""
        real = Path(os.path.realpath(self.path / name))
        return real if real.is_relative_to(os.path.realpath(self.path)) else None

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        pending = [""]
        for folder in pending:
            for found in _listed(f"{self.path}/{folder}"):
                with suppress(OSError):
                    status = found.stat(follow_symlinks=False)
                    yield sys.intern(folder + found.name), status  # all trees share their paths
                    if stat.S_ISDIR(status.st_mode) and found.name not in _CACHES:
                        pending.append(f"{folder}{found.name}/")

    def _unchanged(self, name: str, status: os.stat_result) -> Entry | None:
        signature, entry = self._known.get(name, (None, None))
        return entry if signature == _signature(status) else None

    def _read(self, name: str, status: os.stat_result) -> Entry | None:
        """None for a pipe or a socket, and for a file that cannot be read."""
        file = f"{self.path}/{name}"
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                return Entry(stat.S_IFLNK, self._blobs.add(os.fsencode(os.readlink(file))))
            if stat.S_ISREG(status.st_mode):
                return Entry(git_mode(status.st_mode), self._blobs.add_file(file), status.st_mtime_ns)
        return None

    def _write(self, name: str, entry: Entry) -> None:
        file = f"{self.path}/{name}"
        if entry == FOLDER:
            os.makedirs(file, exist_ok=True)
            return
        if stat.S_ISLNK(entry.mode):
            os.symlink(os.fsdecode(self._blobs.path(entry.blob).read_bytes()), file)
        else:
            shutil.copyfile(self._blobs.path(entry.blob), file)
            os.chmod(file, stat.S_IMODE(entry.mode))
            os.utime(file, ns=(entry.modified, entry.modified))
        self._known[name] = _signature(os.lstat(file)), entry


def read_text(file: Path) -> str | None:
    """Any bytes make a text, which `write_text` turns into the same bytes."""
    if not file.is_file():
        return None
    with open(file, encoding="utf-8", errors="surrogateescape", newline="", opener=_without_links) as stream:
        return stream.read()


def write_text(file: Path, text: str | None) -> None:
    if text is None:
        file.unlink(missing_ok=True)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "w", encoding="utf-8", errors="surrogateescape", newline="", opener=_without_links) as stream:
        stream.write(text)


def below(paths: Iterable[str], folder: str) -> list[str]:
    return [path for path in paths if path.startswith(f"{folder}/")]


def _without_links(path: str, flags: int) -> int:
    """Nor does it wait for the other end of a pipe."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def _listed(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError):
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(folder, 0o755)
        return list(os.scandir(folder))
    return []


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns
