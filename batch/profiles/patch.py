"""A unified diff. git reads it, and applies it to copies of its files in a temporary folder."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from stallwatch.batch.git import GitError, git, names_in
from stallwatch.batch.profiles.repository import Repository
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import json_text


@dataclass(frozen=True)
class FileChange:
    """What a patch does to one file. Only a Python file has its text before and after."""

    path: str
    origin: str
    """Its path before a renaming."""
    added: int
    deleted: int
    before: bytes = b""
    after: bytes = b""


@dataclass(frozen=True)
class Patch:
    """The changes of a diff, file by file."""

    files: list[FileChange]
    misfit: str | None = None
    """Why it does not apply. The files then have no text."""

    @classmethod
    def read(cls, file: Path, repository: Repository) -> "Patch":
        diff = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
        # Text that is not UTF-8 may be a source file's own, so only a byte order mark is a reason to decode.
        has_mark = diff.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
        try:
            return cls.of(json_text(diff).encode() if has_mark else diff, repository)
        except GitError as error:
            cause = str(error).replace(' (allow with "--allow-empty")', "")
            raise UserError(f"{file}: not a unified diff ({cause}).") from None

    @classmethod
    def of(cls, diff: bytes, repository: Repository) -> "Patch":
        if not diff.strip():
            return cls([])
        diff = _lf(diff).removesuffix(b"\n") + b"\n"
        is_prefixed = b"--- a/" in diff or b"+++ b/" in diff
        likeliest_first = ("-p1", "-p0") if is_prefixed else ("-p0", "-p1")
        tries = []
        faults = []
        for strip in likeliest_first:
            try:
                tries.append(_applied(diff, repository, strip))
            except GitError as error:
                faults.append(error)
        if not tries:
            raise faults[0]

        def fit(patch: Patch) -> tuple[bool, int]:
            return not patch.misfit, sum(file.origin in repository.paths for file in patch.files)

        return max(tries, key=fit)


def _lf(text: bytes) -> bytes:
    """Both the patch and the files lose their carriage returns, so that it fits however either was saved."""
    return text if b"\0" in text else text.replace(b"\r\n", b"\n")


def _changes(forward: bytes, backward: bytes) -> dict[str, FileChange]:
    """From the `--numstat` of a patch and of its reverse, which names each file as it was before a renaming."""
    changes: dict[str, FileChange] = {}
    for row, reverse_row in zip(names_in(forward), reversed(names_in(backward)), strict=True):
        added, deleted, path = row.split("\t", 2)
        *_, origin = reverse_row.split("\t", 2)
        change = changes.get(path, FileChange(path, origin, 0, 0))  # a series of commits may change it again
        if added != "-":  # a binary file has no lines
            change = replace(change, added=change.added + int(added), deleted=change.deleted + int(deleted))
        changes[path] = change
    return changes


def _applied(diff: bytes, repository: Repository, strip: str) -> Patch:
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()

        def apply(*options: str) -> bytes:
            alone = {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_CONFIG_GLOBAL": "/dev/null"}
            return git(
                folder, "apply", strip, "--unidiff-zero", "--whitespace=nowarn", *options, input=diff, variables=alone
            )

        changes = _changes(forward=apply("--numstat", "-z"), backward=apply("--numstat", "-z", "-R"))
        python = [change for change in changes.values() if change.path.endswith(".py")]
        before = {path: _lf(text) for path, text in repository.read([change.origin for change in python]).items()}
        for path, text in before.items():
            if ".." not in path.split("/"):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(text)
        try:
            apply("--include=*.py")
        except GitError as error:
            return Patch(list(changes.values()), f"the patch does not apply to the base ({error})")
        for change in python:
            file = folder / change.path
            after = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            changes[change.path] = replace(change, before=before.get(change.origin, b""), after=after)
        return Patch(list(changes.values()))
