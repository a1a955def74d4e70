"""Which files a session has read and changed, as far as its calls show it."""

import re

from pydantic import BaseModel

from stallwatch.monitor.operations import Write
from stallwatch.monitor.operations.action import WHOLE_TREE
from stallwatch.monitor.operations.patches import patch_writes
from stallwatch.monitor.pairing import Pair
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import digest

_CUT = re.compile(r"\[… \d+ characters cut")


class Footprint(BaseModel):
    read: set[str] = set()
    changed: dict[str, str] = {}
    """The files that were there before and differ at the end, each with a digest of its edits."""
    made: set[str] = set()
    last_change: int = 0
    """The last step that edited such a file."""
    submitted: bool = False
    """`changed` and `made` come from the patch that the agent handed in, and so are exact."""

    def observe(self, step: Step, pair: Pair) -> None:
        if not step.result.failure:
            self.read.update(read.path for read in pair.action.reads if read.path not in self.made)
        if step.operation == "submit" and "diff --git " in pair.output and not _CUT.search(pair.output):
            self.changed, self.made, self.submitted = {}, set(), True
            for write in patch_writes(pair.output):
                self._apply(write, is_new=write.kind == "create")
        elif step.effects:
            before = dict(self.changed)
            is_stash = any(command[:2] == ("git", "stash") for command in pair.action.commands)  # it mostly comes back
            for write in pair.action.writes:
                if write.kind == "restore" and is_stash:
                    continue
                self.submitted = False
                is_known = write.path in self.read or write.path in self.changed
                self._apply(write, is_new=write.kind == "create" and not is_known)
            self.last_change = step.number if self.changed != before else self.last_change

    def _apply(self, write: Write, is_new: bool) -> None:
        if write.kind == "restore":
            below = "" if write.path == WHOLE_TREE else f"{write.path}/"
            self.changed = {p: edits for p, edits in self.changed.items() if not f"{p}/".startswith(below)}
        elif is_new or write.path in self.made:
            (self.made.discard if write.kind == "delete" else self.made.add)(write.path)
        elif write.kind != "delete" or self.submitted or write.path in self.read:  # else a program's leavings
            self.changed[write.path] = digest(self.changed.get(write.path, ""), write.kind, write.old, write.new)
        else:
            self.changed.pop(write.path, None)
