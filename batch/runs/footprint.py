"""Which files a session has read and changed, as far as its calls show it."""

import re
from posixpath import basename

from pydantic import BaseModel

from stallwatch.batch.runs.paths import Files, same_file
from stallwatch.monitor.operations import Action, Write
from stallwatch.monitor.operations.action import WHOLE_TREE, Effects
from stallwatch.monitor.operations.patches import patch_writes
from stallwatch.monitor.operations.python import run_python
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import digest

_CUT = re.compile(r"\[… \d+ characters cut")
_ADDED = re.compile(r"^A (.+)$", re.MULTILINE)  # Codex's answer to a patch, which is whole even if the patch was cut
_IN_PLACE = ("sed", "perl", "python", "patch", "ed", "ex")


class Footprint(BaseModel):
    """The files that a session has read, changed and made."""

    read: set[str] = set()
    changed: dict[str, str] = {}
    """The files that were there before and differ at the end, each with a digest of its edits."""
    made: set[str] = set()
    last_change: int = 0
    """The last step that edited a file that was there before."""
    submitted: bool = False
    """`changed` and `made` come from the patch that the agent handed in, and so are exact."""


class FootprintTracker:
    """Follows a session's steps, and keeps `files` up to date."""

    def __init__(self, files: Footprint) -> None:
        self._files = files
        self._known = Files()
        """Those that were there before the agent wrote to them."""
        self._added = Files()
        """Those that a patch's answer calls new."""
        self._scripts: dict[str, list[Write]] = {}
        """What each of the agent's Python scripts writes when it is run."""

    def on_step(self, step: Step) -> None:
        if step.operation == "submit" and "diff --git " in step.output and not _CUT.search(step.output):
            self._take_submission(step.output)
            return
        changed_before = dict(self._files.changed)
        if step.effects:
            self._take_writes(step)
        if not step.result.failure:
            self._take_script_runs(step.action)
            read = [read.path for read in step.action.reads if read.path not in self._files.made]
            self._files.read.update(read)
            self._known.update(read)
        if self._files.changed != changed_before:
            self._files.last_change = step.number
            self._files.submitted = False

    def _take_submission(self, patch: str) -> None:
        """The patch is exact, so it replaces what the calls have suggested."""
        self._files.changed = {}
        self._files.made = set()
        self._files.submitted = True
        for write in patch_writes(patch):
            self._apply(write, is_new=write.kind == "create")

    def _take_writes(self, step: Step) -> None:
        action = step.action
        if not action.in_shell:
            self._added.update(_ADDED.findall(step.output))
        is_stash = any(command[:2] == ("git", "stash") for command in action.commands)  # it mostly comes back
        is_edit = not action.in_shell or any(command[0] in _IN_PLACE for command in action.commands)
        for write in action.writes:
            if not (is_stash and write.kind == "restore"):
                was_there = write.kind == "replace" or (is_edit and write.kind in ("change", "append"))
                self._apply(write, is_new=not was_there and write.path not in self._known)
            if write.kind == "create" and write.path.endswith(".py"):
                effects = Effects()
                run_python(write.new, effects)
                self._scripts[basename(write.path)] = effects.writes

    def _take_script_runs(self, action: Action) -> None:
        arguments = [word for command in action.commands if command[0] == "python" for word in command[1:]]
        for argument in arguments:
            for write in self._scripts.get(basename(argument), ()):
                self._apply(write, is_new=write.path not in self._known)

    def _apply(self, write: Write, is_new: bool) -> None:
        files = self._files
        path = write.path
        if write.kind == "restore":
            files.changed = {
                other: edits
                for other, edits in files.changed.items()
                if not (path == WHOLE_TREE or same_file(other, path) or other.startswith(f"{path}/"))
            }
        elif is_new or path in files.made or (path in self._added and path not in files.changed):
            if write.kind == "delete":
                files.made.discard(path)
            else:
                files.made.add(path)
        else:
            files.changed[path] = digest(files.changed.get(path, ""), write.kind, write.old, write.new)
            self._known.update([path])
