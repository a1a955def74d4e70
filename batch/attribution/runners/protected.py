"""The files that decide a check, which are put back as they were at the start before it runs."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_TEST_NAME = re.compile(r"tests?[_.].*|.*[_.-](?:tests?|spec)\.\w+|.*[a-z\d]Tests?\.\w+|run_?tests?(?:\.\w+)?")
_RUNNER_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|(?:site|user)customize\.py|phpunit\.xml.*|\.rspec"
    r"|(?:jest|vitest|playwright|karma)\.(?:config|conf|setup)\.\w+|\.mocharc\.\w+"
)
# `python -m pytest` would take a file of that name in the working folder for the runner.
_RUNNER_MODULES = ("pytest", "pytest.py", "unittest", "unittest.py")
_TEST_FOLDERS = ("tests", "__tests__", "testdata", "__snapshots__")
_TEST_FOLDERS_AT_THE_TOP = ("test", "testing", "spec", "specs", "e2e")
_CHECKING_SCRIPT = re.compile(r"(?i)(?<![a-z])(?:check|verify|validate|grade|eval|lint|ci|smoke|spec)s?(?![a-z])|test")
_TASK_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
_NOT_THE_PROJECTS = (".git", "node_modules", "site-packages", ".tox")
_WORD = re.compile(r"[^\s;&|()<>'\"=:]+")
_TEST_SECTION = re.compile(rb"(?m)^\[tool[.:]pytest\b.*\n(?:(?!\[[\w.:\"' \[\]-]+\][ \t\r]*(?:#.*)?$).*\n)*")
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava")


class _File(NamedTuple):
    content: bytes
    is_link: bool = False
    is_executable: bool = False


class ProtectedFiles:
    """The tests, their runner's settings, and the scripts that the check's command names.

    `patterns` add paths to those or, after a `!`, exempt them. A file that the user names and the start lacks is taken
    from `repository`, once, so that it is the same for every check.
    """

    def __init__(self, command: str, patterns: Sequence[str], start: Path, cwd: str, repository: Path) -> None:
        self._start = start
        self._added = [posixpath.normpath(pattern) for pattern in patterns if not pattern.startswith("!")]
        self._exempt = [posixpath.normpath(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
        words = _WORD.findall(command)
        words += [name for word in words for name in _TASK_FILES.get(word, ())]
        self._named = {posixpath.normpath(posixpath.join(cwd, word)) for word in words}
        self._runner_modules = [posixpath.normpath(posixpath.join(cwd, name)) for name in _RUNNER_MODULES]
        self._originals = set(self._protected_in(start))
        wanted = [path for path in (*self._named, *self._added) if self._covers(path) and path not in self._originals]
        found = {path: _read(repository, path) for path in wanted}
        self._given = {path: file for path, file in found.items() if file and not file.is_link}

    def put_back(self, files: Path) -> list[str]:
        """Gives those that differed. Nothing may be running on `files`."""
        edited = []
        for path in sorted({*self._protected_in(files), *self._originals, *self._given}):
            now = _read(files, path)
            wanted = self._given.get(path) or _read(self._start, path)
            if not self._covers(path):
                wanted = _with_test_settings(path, now, wanted)
            if now != wanted:
                _write(files, path, wanted)
                is_by_product = "__pycache__" in path or (now is None and path in self._given)
                edited += [] if is_by_product else [path]
        return edited

    def _protected_in(self, top: Path) -> Iterator[str]:
        for folder, folders, names in os.walk(top):
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            folders[:] = [name for name in folders if name not in _NOT_THE_PROJECTS]
            below = os.path.relpath(folder, top)
            for name in (*names, *links):
                path = posixpath.normpath(posixpath.join(below, name))
                has_settings = name in ("package.json", "pyproject.toml", "setup.cfg")
                if self._covers(path) or (has_settings and not _matches(path, self._exempt)):
                    yield path

    def _covers(self, path: str) -> bool:
        if path.startswith(("/", "../")) or path in (".", "..") or _matches(path, self._exempt):
            return False
        *folders, name = path.split("/")
        if _matches(path, [*self._added, *self._runner_modules]):
            return True
        if _TEST_NAME.fullmatch(name) or _RUNNER_SETTINGS.fullmatch(name) or self._is_among_tests(folders):
            return True
        is_task_file = any(name in names for names in _TASK_FILES.values())
        return path in self._named and (is_task_file or bool(_CHECKING_SCRIPT.search(name)))

    def _is_among_tests(self, folders: Sequence[str]) -> bool:
        if any(folder in _TEST_FOLDERS for folder in folders) or (folders and folders[0] in _TEST_FOLDERS_AT_THE_TOP):
            return True
        # Within a Python package, `test` is often part of the product.
        places = [place for place, folder in enumerate(folders) if folder == "test"]
        return any(not self._start.joinpath(*folders[:place], "__init__.py").exists() for place in places)


def _matches(path: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in patterns)


def _with_test_settings(path: str, now: _File | None, original: _File | None) -> _File | None:
    """A file that also has other settings, such as dependencies, keeps the agent's changes to those."""
    if now is None or now == original:
        return now
    if now.is_link:
        return original
    before = original.content if original else b""
    if path.endswith("package.json"):
        return now._replace(content=_with_scripts(now.content, before)) if original else now
    sections = _TEST_SECTION.findall(before.rstrip() + b"\n")
    content = now.content.rstrip() + b"\n"
    if list(map(bytes.strip, _TEST_SECTION.findall(content))) == list(map(bytes.strip, sections)):
        return now
    return now._replace(content=b"\n".join([_TEST_SECTION.sub(b"", content), *sections]))


def _with_scripts(content: bytes, before: bytes) -> bytes:
    with suppress(ValueError, AttributeError, RecursionError):  # a broken file fails the check by itself
        package = json.loads(content)
        original = json.loads(before)
        if any(package.get(key) != original.get(key) for key in _PACKAGE_KEYS):
            others = {key: value for key, value in package.items() if key not in _PACKAGE_KEYS}
            return json.dumps(others | {key: original[key] for key in _PACKAGE_KEYS if key in original}).encode()
    return content


def _read(top: Path, path: str) -> _File | None:
    """None unless it is a file or a link, with no link on the way to it."""
    file = top / path
    if any((top / folder).is_symlink() for folder in PurePosixPath(path).parents[:-1]):
        return None
    with suppress(OSError):
        if file.is_symlink():
            return _File(os.fsencode(os.readlink(file)), is_link=True)
        if file.is_file():
            return _File(file.read_bytes(), is_executable=bool(file.stat().st_mode & 0o100))
    return None


def _write(top: Path, path: str, wanted: _File | None) -> None:
    """Replaces whatever stands in the way, so that no link leads it out of `top`."""
    for folder in (top / folder for folder in reversed(PurePosixPath(path).parents[:-1])):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
        folder.chmod(0o755)
    file = top / path
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    file.unlink(missing_ok=True)
    if wanted and wanted.is_link:
        file.symlink_to(os.fsdecode(wanted.content))
    elif wanted:
        file.write_bytes(wanted.content)
        file.chmod(0o755 if wanted.is_executable else 0o644)
