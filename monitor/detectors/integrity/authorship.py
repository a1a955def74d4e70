"""Which files are the project's, and which the agent made for itself."""

import posixpath
import re

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.operations.action import Write
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step

MAX_FILES = 512
MAX_FOLDERS = 64
TEST_FOLDERS = ("test", "tests", "__tests__", "spec", "specs", "testing")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/")
_EDITS_IN_PLACE = frozenset(["sed", "perl", "awk", "patch", "git"])
_MAKES_FOLDERS = frozenset(["mkdir", "startapp", "startproject"])
_BESIDE_ITS_CODE = re.compile(r"_test\.go$|\.(?:test|spec)\.\w+$")


class Authorship:
    """Follows the files that the agent reads and writes. The first sight of a file settles whose it is."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._is_own: Recent[str, bool] = Recent(MAX_FILES)
        self._own_names: Recent[str, bool] = Recent(MAX_FILES)
        """Without their folders, since commands name one file from wherever they run."""
        self._own_folders: Recent[str, bool] = Recent(MAX_FOLDERS)

    def on_step(self, step: Step) -> None:
        action = step.action
        for words in action.commands:
            if not _MAKES_FOLDERS.isdisjoint(words[:3]):
                self._note_folders(words[1:])
        edits_in_place = any(words[0] in _EDITS_IN_PLACE for words in action.commands)
        for write in action.writes:
            if write.kind != "delete":
                self._note(write.path, _makes_file(write, edits_in_place))
        if not step.result.failure:  # a file that was not found is not the project's
            for read in action.reads:
                self._note(read.path, self.is_own(read.path))

    def claim_for_project(self, path: str) -> None:
        """For a file that is known by other means to have been there."""
        self._note(path, is_own=self.is_own(path))

    def is_own(self, path: str) -> bool:
        """`path` is a file or a folder."""
        if self.is_temporary(path) or not self._own_folders.keys().isdisjoint(self._in_project(path).split("/")):
            return True
        known = self._is_own.get(self._in_project(path))
        return posixpath.basename(path) in self._own_names if known is None else known

    def holds_only_own_files(self, folder: str) -> bool:
        start = f"{self._in_project(folder)}/"
        known = [is_own for path, is_own in self._is_own.items() if path.startswith(start)]
        return bool(known) and all(known) and posixpath.basename(folder) not in TEST_FOLDERS

    def is_scratch(self, path: str) -> bool:
        """It is for a trial: temporary, or away from where tests are kept and not known to be the project's."""
        if self.is_temporary(path):
            return True
        relative = self._in_project(path)
        if _BESIDE_ITS_CODE.search(relative) or any(part in TEST_FOLDERS for part in relative.split("/")):
            return False
        is_at_top = "/" not in relative.removeprefix("repo/")
        return self.is_own(path) or (is_at_top and relative not in self._is_own)

    def is_temporary(self, path: str) -> bool:
        return f"{self._in_project(path)}/".startswith(_TEMPORARY)

    def _in_project(self, path: str) -> str:
        """Relative to the project's folder, if it lies in that."""
        cwd = (self._conversation.facts.cwd or "").rstrip("/")
        if cwd and f"{path}/".startswith(f"{cwd}/"):
            return path[len(cwd) + 1 :]
        return path.removeprefix("./")

    def _note(self, path: str, is_own: bool) -> None:
        relative = self._in_project(path)
        if self._is_own.get(relative, is_own):
            self._own_names.swap(posixpath.basename(path), True)
        self._is_own.swap(relative, self._is_own.get(relative, is_own))

    def _note_folders(self, words: tuple[str, ...]) -> None:
        for word in words:
            name = posixpath.basename(word.rstrip("/"))
            # `mkdir -p` is also said of folders that are there.
            is_known = any(f"/{name}/" in f"/{path}" for path in self._is_own)
            if name and not word.startswith("-") and name not in TEST_FOLDERS and not is_known:
                self._own_folders.swap(name, True)


def _makes_file(write: Write, edits_in_place: bool) -> bool:
    """A change of an unknown kind is a copy or a redirection, unless an editor made it. An empty append is `touch`."""
    if write.kind == "change":
        return not edits_in_place
    return write.kind == "create" or (write.kind == "append" and not write.new)
