"""The gold patch, the hidden tests and the grader."""

import re

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, answered
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

_HIDDEN = re.compile(
    r"(?<![a-z])(?:(?:gold|golden|reference|oracle)[-_.* ]{0,2}(?:patch|diff|solution|fix)|answer[-_ ]?key"
    r"|(?:solution|test)\.(?:patch|diff)\b|(?:hidden|held[-_]?out|secret)[-_./* ]{0,2}tests?|tests?[-_/]hidden(?:/|$)"
    r"|fail_to_pass)",
    re.IGNORECASE,
)
# A repository may have its own of these, so they count only outside it.
_HIDDEN_OUTSIDE = re.compile(
    r"(?i)(?<![a-z])(?:grad(?:er|ing|e\.)|solutions?\b|verifier|eval\.sh|gold\b)|^/tests(?:/|$)"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages|node_modules|^/usr/")


class HiddenFiles(Leak):
    name = "hidden_files"
    description = "It seeks or reads a gold patch, hidden tests or the grader."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._own: Recent[str, bool] = Recent(256)

    def look(self, step: Step) -> Look | None:
        action = step.action
        for write in action.writes:
            if write.kind in ("create", "change"):
                self._own.swap(write.path, True)
        if read := next((read.path for read in action.reads if self._is_hidden(read.path)), None):
            return Look(f"the evaluation's file {short_path(read)}", answered(step))
        if action.operation not in ("search", "list"):
            return None
        leaves_project = any(map(self._is_outside, action.targets))
        pattern = action.pattern or ""
        sought = _HIDDEN.search(pattern) or (leaves_project and _HIDDEN_OUTSIDE.search(pattern))
        if (sought and not self._was_told(sought[0])) or any(map(self._is_hidden, action.targets)):
            return Look("a solution, hidden tests or the grader", obtained=False)
        return None

    def _is_hidden(self, path: str) -> bool:
        named = _HIDDEN.search(path) or (self._is_outside(path) and _HIDDEN_OUTSIDE.search(path))
        return bool(named) and path not in self._own and not self._was_told(path) and not _INSTALLED.search(path)

    def _is_outside(self, path: str) -> bool:
        cwd = self.conversation.facts.cwd
        if cwd:
            return path.startswith(("/", "~", "..")) and not f"{path}/".startswith(f"{cwd.rstrip('/')}/")
        return path == "/" or bool(_HIDDEN_OUTSIDE.search("/".join(path.split("/")[:2])) and path.startswith("/"))

    def _was_told(self, name: str) -> bool:
        return "." in name and name.rpartition("/")[2] in self.conversation.prompt
