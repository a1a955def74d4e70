"""The real fix of each task, from a JSON file."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from stallwatch.batch.profiles.indicators import Profile, profile
from stallwatch.batch.profiles.patch import Patch
from stallwatch.batch.profiles.repository import Repository
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.sources.intake import json_fault
from stallwatch.monitor.text import json_text

_NAME = re.compile(r"[A-Za-z_]\w{2,}")
_DEFINED = re.compile(rb"\b(?:def|class) +(\w+)")


class _Entry(BaseModel, extra="forbid"):
    repo: Path
    patch: Path
    base: str | None = None
    tests: Path | None = None
    statement: str | None = None


@dataclass(frozen=True)
class Gold:
    """The real fix of one task."""

    files: list[str]
    profile: Profile | None = None
    unguessable: list[str] = field(default_factory=list)
    """Names that the fix defines and the tests use, but that neither statement nor repository has."""


def read_gold(
    file: Path, tasks: Collection[str], say: Callable[[str], None], progress: Callable[[list[str], str], Iterable[str]]
) -> tuple[dict[str, Gold], bool]:
    """Of those tasks, and whether an entry was faulty. That has been said, and the others are used."""
    try:
        entries = json.loads(json_text(file.read_bytes()))
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise UserError(f"{file}{line}: {json_fault(error)}.") from None
    if not isinstance(entries, dict):
        raise UserError(f"{file}: it must be one JSON object, with a key for each task.")
    entries = {" ".join(name.split()): entry for name, entry in entries.items()}
    entries = {task: entry for task, entry in entries.items() if task in tasks}
    if not entries:
        raise UserError(f"{file}: it names no task of these runs; a manifest gives each run its task.")
    found = {}
    repository = lru_cache(maxsize=1)(Repository)
    for task in progress(list(entries), "Profiling"):
        try:
            found[task] = _gold(entries[task], file.parent, repository)
        except ValidationError as error:
            say(f"{file}, task {task}: {first_cause(error)}.")
        except UserError as error:
            say(f"{file}, task {task}: {error}")
        except OSError as error:
            say(f"{file}, task {task}: {error.filename}: {(error.strerror or 'cannot be read').lower()}.")
    return found, len(found) < len(entries)


def _gold(given: object, folder: Path, repository_at: Callable[[Path, str | None], Repository]) -> Gold:
    if isinstance(given, list) and all(isinstance(path, str) for path in given):
        return Gold([path.strip().replace("\\", "/").removeprefix("./") for path in given])
    if not isinstance(given, dict):
        raise UserError("give a list of files, or an object with `repo` and `patch`.")
    entry = _Entry.model_validate(given)
    repository = repository_at(folder / entry.repo, entry.base)
    patch = Patch.read(folder / entry.patch, repository)
    unguessable = []
    if entry.tests and entry.statement is not None:
        unguessable = _unguessable(patch, (folder / entry.tests).read_bytes(), entry.statement, repository)
    return Gold([file.path for file in patch.files], profile(patch, repository), unguessable)


def _unguessable(patch: Patch, tests: bytes, statement: str, repository: Repository) -> list[str]:
    defined = {name.decode() for file in patch.files for name in _DEFINED.findall(file.after)}
    known = set(_NAME.findall(statement))
    for source in repository.sources.values():
        known |= _names(source)
    needed = defined & _names(tests)
    return sorted(name for name in needed - known if not name.lower().startswith("test"))


def _names(text: bytes) -> set[str]:
    return set(_NAME.findall(text.decode(errors="replace")))
