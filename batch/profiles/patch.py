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
    path: str
    origin: str
    """Its path before a renaming."""
    added: int
    deleted: int
    before: bytes = b""
    after: bytes = b""


@dataclass(frozen=True)
class Patch:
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
            raise UserError(
                f"{file}: not a unified diff ({error}).".replace(' (allow with "--allow-empty")', "")
            ) from None

    @classmethod
    def of(cls, diff: bytes, repository: Repository) -> "Patch":
        if not diff.strip():
            return cls([])
        diff = _lf(diff).removesuffix(b"\n") + b"\n"
        is_prefixed = b"--- a/" in diff or b"+++ b/" in diff
        tries, faults = [], []
        for strip in ("-p1", "-p0") if is_prefixed else ("-p0", "-p1"):
            try:
                tries.append(_applied(diff, repository, strip))
            except GitError as error:
                faults.append(error)
        if not tries:
            raise faults[0]
        return max(tries, key=lambda patch: (not patch.misfit, sum(f.origin in repository.paths for f in patch.files)))


def _lf(text: bytes) -> bytes:
    """Both the patch and the files lose their carriage returns, so that it fits however either was saved."""
    return text if b"\0" in text else text.replace(b"\r\n", b"\n")


def _applied(diff: bytes, repository: Repository, strip: str) -> Patch:
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()

        def apply(*options: str) -> bytes:
            alone = {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_CONFIG_GLOBAL": "/dev/null"}
            return git(
                folder, "apply", strip, "--unidiff-zero", "--whitespace=nowarn", *options, input=diff, variables=alone
            )

        forward, backward = (
            [row.split("\t", 2) for row in names_in(apply("--numstat", "-z", *r))] for r in ([], ["-R"])
        )
        changes: dict[str, FileChange] = {}
        for (added, deleted, path), (*_, origin) in zip(forward, reversed(backward), strict=True):
            earlier = changes.get(path, FileChange(path, origin, 0, 0))  # a series of commits may change it again
            counts = (0, 0) if added == "-" else (int(added), int(deleted))  # a binary file has no lines
            changes[path] = FileChange(path, earlier.origin, earlier.added + counts[0], earlier.deleted + counts[1])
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
