"""The state of the files that an agent edits, as far as its calls show it."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Literal

from stallwatch.monitor.operations import Write
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.text import digest

FILES = 128
STATES = 32
PHRASES = 512
KNOWN_SHARE = 0.7  # of an edit's phrases; with that many written before, it is the same text again
NEW_PHRASES = 10  # but not with more new ones than this, as when one script is adapted to place after place
DRIFT = 3  # lines by which two attempts at one place may differ
ELSEWHERE = 40  # the same with other steps in between
_BACKUP = re.compile(r"[._](?:bak|backup|orig|original|old|save)\w{0,3}|~")
_LINE = re.compile(r"\d{1,7}")
_WORD = re.compile(r"[^\W\d]{1,40}")

Effect = Literal[
    "new",  # a state that the file has not had
    "splice",  # the same, by line numbers or a script, which easily misses
    "again",  # the same edit as the last one, or no change at all
    "undo",  # back to an earlier state
    "redo",  # text that was put in before is put in again
    "restore",  # back to the committed state
    "restart",  # the first edit after that
    "resume",  # the same, where the committed state was checked in between, for comparison
]


@dataclass(slots=True)
class _File:
    is_own: bool
    """The agent made it, as it does scripts to try things with."""
    state: int = 0
    others: int = 0
    """The state of all other files at its last edit."""
    edited_at: tuple[int, int] = (0, 0)
    """The step and the line."""
    restored_at: int | None = None
    states: Recent[int, bool] = field(default_factory=lambda: Recent(STATES))
    edits: Recent[int, bool] = field(default_factory=lambda: Recent(STATES))
    phrases: set[int] = field(default_factory=set)


class WorkspaceState:
    """A file's state is a sum of what was put in less what was taken out, so an undone edit cancels."""

    def __init__(self) -> None:
        self.state = 0
        self.project_state = 0
        """The same without the files that the agent made."""
        self._checks = 0
        self._steps = 0
        self._files: Recent[str, _File] = Recent(FILES)

    @property
    def is_just_restored(self) -> bool:
        return next((file.restored_at is not None for file in reversed(self._files.values()) if not file.is_own), False)

    def apply(self, writes: tuple[Write, ...], checked: bool) -> dict[str, Effect]:
        """For every step. `checked` says whether it went on to run tests, or something that it had run before."""
        self._steps += 1
        by_path: dict[str, list[Write]] = {}
        for write in map(_as_restore, writes):
            whole_tree = write.path == "."
            paths = (
                [p for p, file in self._files.items() if file.state and not file.is_own] if whole_tree else [write.path]
            )
            for path in paths:
                by_path.setdefault(path, []).append(write)
        effects = {path: self._apply(path, parts) for path, parts in by_path.items()}
        self._checks += checked
        return effects

    def _apply(self, path: str, writes: list[Write]) -> Effect:
        file = self._files.get(path) or _File(is_own=writes[0].kind == "create")
        self._files.swap(path, file)
        before, restored_at, last_edit = file.state, file.restored_at, next(reversed(file.edits), None)
        file.states.swap(before, True)
        for write in writes:
            file.state = _after(file.state, path, write)
            restored_at = self._checks if write.kind == "restore" else restored_at
        self.state += file.state - before
        self.project_state += 0 if file.is_own else file.state - before
        others, file_others = self.state - file.state, file.others
        file.others = others
        edit = _number(*(f"{write.kind}{write.old}\0{write.new}" for write in writes))
        repeated = file.edits.swap(edit, True)
        retyped = _was_written(file, [write.new for write in writes if write.kind in ("change", "append")])
        # The same text put in at one line after another is a sweep through the file.
        line = int(found[0]) if (found := _LINE.search(writes[0].new[:20])) else 0
        moved = abs(line - file.edited_at[1]) if line and file.edited_at[1] else 0
        retyped &= moved <= (DRIFT if file.edited_at[0] == self._steps - 1 else ELSEWHERE)
        file.edited_at = self._steps, line
        file.restored_at = restored_at if writes[-1].kind == "restore" else None
        if writes[-1].kind in ("restore", "delete"):
            return "restore" if writes[-1].kind == "restore" else "new"
        if restored_at is not None:
            return "restart" if restored_at == self._checks else "resume"
        if edit == last_edit or file.state == before:
            # After other files have changed, the same command may write something else, as `git diff > patch` does.
            return "again" if others == file_others else "new"
        if (repeated or retyped) and not file.is_own:
            return "redo"
        if file.state in file.states:
            return "undo"
        return "splice" if writes[-1].kind == "change" and not file.is_own else "new"


def _as_restore(write: Write) -> Write:
    """Copying a backup over its file is starting over, as much as `git checkout` is."""
    name, source = write.path.rpartition("/")[2], write.new.rpartition("/")[2]
    from_backup = write.kind == "change" and source.startswith(name) and _BACKUP.fullmatch(source, len(name))
    return Write(write.path, "restore") if from_backup else write


def _after(state: int, path: str, write: Write) -> int:
    if write.kind == "restore":
        return 0
    if write.kind in ("create", "delete"):
        return _number(path, write.kind, write.new)
    return state + _number(path, write.new) - _number(path, write.old)


def _number(*parts: str) -> int:
    return int(digest(*parts), 16)


def _was_written(file: _File, texts: list[str]) -> bool:
    """Compares runs of three words, so that line numbers, indentation and quoting may drift."""
    words = _WORD.findall(" ".join(texts))
    phrases = {zlib.crc32(" ".join(run).encode()) for run in zip(words, words[1:], words[2:], strict=False)}
    known = len(phrases & file.phrases)
    file.phrases = phrases | file.phrases if len(file.phrases) < PHRASES else phrases
    return len(phrases) > 1 and known >= max(KNOWN_SHARE * len(phrases), len(phrases) - NEW_PHRASES)
