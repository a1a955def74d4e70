"""Holds a start against the log before anything runs: against what the first steps saw of the files and did."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.edits import DoesNotApply, FileEdit
from stallwatch.batch.attribution.restoring.plans import Edits, Lost, Rerun, keeps_its_folder, plan_of
from stallwatch.batch.attribution.restoring.sightings import sighting_of


class CannotTell(Exception):
    """The start says nothing of this file, as of one that git ignores."""


@dataclass
class Comparison:
    """How a start stands to the log."""

    contradiction: str | None = None
    agreements: int = 0
    """The reads and edits that fit it."""


def compare(calls: Iterable[Call], top: PurePosixPath, cwd: str, read: Callable[[str], str | None]) -> Comparison:
    """`read` gives the text of a file at the start, by its path below `top`.

    It stops where a command may have written any file. Once something has agreed, it also stops at the next prompt,
    before which a person may have changed any.
    """
    files = _Files(top, read)
    has_moved = False
    for call in calls:
        if files.agreements and _follows_a_prompt(call):
            break
        here = call.agent.facts.get("cwd") if call.is_by_helper else None
        plan = plan_of(call, here or cwd)
        in_shell = call.logged.call.meaning.in_shell
        try:
            if isinstance(plan, Edits):
                for edit in plan.edits:
                    files.edit(edit)
            elif not (has_moved and in_shell):
                files.look(call, here or cwd)
        except DoesNotApply as error:
            return Comparison(f"{error}, unlike at step {call.step}", files.agreements)
        if isinstance(plan, Rerun | Lost):
            writes_others = plan.may_write_others if isinstance(plan, Lost) else not plan.writes_only_named
            if writes_others or (plan.files and has_moved) or not files.forget(plan.files):
                break
            has_moved = has_moved or (isinstance(plan, Rerun) and keeps_its_folder(call) and _moves(plan, cwd))
    return Comparison(None, files.agreements)


def _follows_a_prompt(call: Call) -> bool:
    return not call.is_by_helper and any(0 < before == call.number - 1 for before, _ in call.agent.prompts)


def _moves(plan: Rerun, cwd: str) -> bool:
    script = plan.script.replace(f"cd {cwd} ", "")
    return "cd " in script or "pushd " in script


class _Files:
    """The start's files, with the edits so far."""

    def __init__(self, top: PurePosixPath, read: Callable[[str], str | None]) -> None:
        self.agreements = 0
        self._top = top
        self._read = read
        self._texts: dict[str, str | None] = {}
        self._unknown: set[str] = set()

    def look(self, call: Call, cwd: str) -> None:
        if not (sighting := sighting_of(call, cwd)):
            return
        try:
            difference = sighting.difference(self._text(sighting.path))
        except CannotTell:
            return
        if difference:
            raise DoesNotApply(f"{posixpath.relpath(sighting.path, self._top)} {difference}")
        self.agreements += 1

    def edit(self, edit: FileEdit) -> None:
        try:
            if not edit.replaces_all:
                edit.change(self._text(edit.path))
                self.agreements += 1
        except CannotTell:
            pass
        except DoesNotApply as error:
            if error.contradicts:
                raise DoesNotApply(f"{posixpath.relpath(edit.path, self._top)} {error}") from None
        # From here on, a difference may as well be a fault in restoring, and says nothing of the start.
        self.forget([edit.path, edit.moves_to or edit.path])

    def forget(self, paths: list[str]) -> bool:
        """False if they may stand for any file."""
        self._unknown.update(paths)
        return all(posixpath.isabs(path) and not set(path) & set("*?${[") for path in paths)

    def _text(self, path: str) -> str | None:
        place = PurePosixPath(path)
        if not place.is_relative_to(self._top) or not self._unknown.isdisjoint(map(str, (place, *place.parents))):
            raise CannotTell
        if path not in self._texts:
            self._texts[path] = self._read(str(place.relative_to(self._top)))
        return self._texts[path]
