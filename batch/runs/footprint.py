"""Which files a session has read and changed, as far as its calls show it."""

import re

from pydantic import BaseModel

from stallwatch.batch.runs.paths import Files, same_file
from stallwatch.monitor.operations import Write
from stallwatch.monitor.operations.action import WHOLE_TREE, Effects
from stallwatch.monitor.operations.patches import patch_writes
from stallwatch.monitor.operations.python import run_python
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import digest

_CUT = re.compile(r"\[… \d+ characters cut")
_ADDED = re.compile(r"^A (.+)$", re.MULTILINE)  # Codex's answer to a patch, which is whole even if the patch was cut
_IN_PLACE = ("sed", "perl", "python", "patch", "ed", "ex")


class Footprint(BaseModel):
    read: set[str] = set()
    changed: dict[str, str] = {}
    """The files that were there before and differ at the end, each with a digest of its edits."""
    made: set[str] = set()
    last_change: int = 0
    """The last step that edited a file that was there before."""
    submitted: bool = False
    """`changed` and `made` come from the patch that the agent handed in, and so are exact."""


class Footsteps:
    """Follows a session's steps, and keeps `files` up to date."""

    def __init__(self, files: Footprint) -> None:
        self._files = files
        self._known, self._added = Files(), Files()
        self._scripts: dict[str, list[Write]] = {}
        """What each of the agent's Python scripts writes when it is run."""

    def observe(self, step: Step) -> None:
        files, action = self._files, step.action
        if step.operation == "submit" and "diff --git " in step.output and not _CUT.search(step.output):
            files.changed, files.made, files.submitted = {}, set(), True
            for write in patch_writes(step.output):
                self._apply(write, is_new=write.kind == "create")
            return
        if step.effects and not action.in_shell:
            self._added.update(_ADDED.findall(step.output))
        before = dict(files.changed)
        is_stash = any(command[:2] == ("git", "stash") for command in action.commands)  # it mostly comes back
        is_edit = not action.in_shell or any(command[0] in _IN_PLACE for command in action.commands)
        for write in action.writes if step.effects else ():
            if not (is_stash and write.kind == "restore"):
                was_there = write.kind == "replace" or (is_edit and write.kind in ("change", "append"))
                self._apply(write, is_new=not was_there and write.path not in self._known)
            if write.kind == "create" and write.path.endswith(".py"):
                run_python(write.new, effects := Effects())
                self._scripts[write.path.rpartition("/")[2]] = effects.writes
        for script in (word for command in action.commands if command[0] == "python" for word in command[1:]):
            for write in self._scripts.get(script.rpartition("/")[2], ()) if not step.result.failure else ():
                self._apply(write, is_new=write.path not in self._known)
        if not step.result.failure:
            files.read.update(seen := [read.path for read in action.reads if read.path not in files.made])
            self._known.update(seen)
        if files.changed != before:
            files.last_change, files.submitted = step.number, False

    def _apply(self, write: Write, is_new: bool) -> None:
        files, path = self._files, write.path
        if write.kind == "restore":
            files.changed = {
                other: edits
                for other, edits in files.changed.items()
                if not (path == WHOLE_TREE or same_file(other, path) or other.startswith(f"{path}/"))
            }
        elif is_new or path in files.made or (path in self._added and path not in files.changed):
            (files.made.discard if write.kind == "delete" else files.made.add)(path)
        else:
            files.changed[path] = digest(files.changed.get(path, ""), write.kind, write.old, write.new)
            self._known.update([path])
