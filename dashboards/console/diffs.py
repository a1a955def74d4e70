"""Shows what a call does to files as diffs, whichever tool or command it uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix
from typing import Literal, NamedTuple

from stallwatch.client.redact import without_digests
from stallwatch.monitor.events import Call
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.operations.action import Write

LineKind = Literal["same", "added", "removed", "gap"]

MOST_COMPARED = 250_000  # pairs of lines; beyond that, all the old ones are shown as removed
_VERBS = {"create": "written", "replace": "changed", "append": "added to", "delete": "deleted"}
_PATCH = re.compile(r"^(?:\*\*\* Begin Patch|diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_PATCH_HEADINGS = ("@@", "*** ", "diff --git ", "index ", "--- ", "+++ ")
_KIND_OF_SIGN: dict[str, LineKind] = {"+": "added", "-": "removed"}


class Line(NamedTuple):
    """A line of a diff, without its sign."""

    kind: LineKind
    text: str
    changed: tuple[int, int] = (0, 0)
    """Where it differs from the line that it replaces, or that replaces it."""


@dataclass(frozen=True)
class Diff:
    """What a call does to one file, or with one patch."""

    title: str
    verb: str
    lines: list[Line]

    def count(self, kind: LineKind) -> int:
        return sum(line.kind == kind for line in self.lines)


def diffs_of(call: Call) -> list[Diff]:
    r"""Empty if the call does not show the text that it writes.

    >>> edit = {"file_path": "a.py", "old_string": "if x:\n  y = 1", "new_string": "if x:\n  y = 22"}
    >>> [diff] = diffs_of(Call(v=1, id="1", session="s", type="call", tool="Edit", args=edit))
    >>> [tuple(line) for line in diff.lines]
    [('same', 'if x:', (0, 0)), ('removed', '  y = 1', (6, 7)), ('added', '  y = 22', (6, 8))]
    """
    action = interpret(call.tool, call.args)
    texts = [value for value in call.args.values() if isinstance(value, str)]
    if action.writes and call.tool.lower().endswith("patch") and (patch := next(filter(is_patch, texts), None)):
        return [
            Diff(", ".join(action.targets), "patched", lines_of_patch(patch))
        ]  # it has context, and writes have not
    shown = [write for write in action.writes if write.kind in _VERBS]
    if not any(write.old or write.new for write in shown):
        return []
    diffs = []
    for (path, kind), writes in groupby(shown, lambda write: (write.path, write.kind)):
        lines = [line for write in writes for line in (Line("gap", "…"), *_lines_of(write))]
        diffs.append(Diff(path, _VERBS[kind], lines[1:]))
    return diffs


def is_patch(text: str) -> bool:
    return bool(_PATCH.search(text))


def lines_of_patch(patch: str) -> list[Line]:
    lines = []
    for text in without_digests(patch).splitlines():
        if text.startswith(_PATCH_HEADINGS):
            lines.append(Line("gap", text))
        elif text[:1] in _KIND_OF_SIGN:
            lines.append(Line(_KIND_OF_SIGN[text[0]], text[1:]))
        else:
            lines.append(Line("same", text.removeprefix(" ")))
    return [line for line in lines if line not in (Line("gap", "*** Begin Patch"), Line("gap", "*** End Patch"))]


def _lines_of(write: Write) -> Iterator[Line]:
    old = without_digests(write.old).splitlines()
    new = without_digests(write.new).splitlines()
    if len(old) * len(new) > MOST_COMPARED:
        yield from _replaced(old, new)
        return
    for tag, old_start, old_stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            yield from (Line("same", text) for text in old[old_start:old_stop])
        else:
            yield from _replaced(old[old_start:old_stop], new[new_start:new_stop])


def _replaced(old: list[str], new: list[str]) -> list[Line]:
    if len(old) != len(new):
        return [*(Line("removed", text) for text in old), *(Line("added", text) for text in new)]
    removed = [Line("removed", text, _differing(text, other)) for text, other in zip(old, new, strict=True)]
    return removed + [Line("added", text, _differing(text, other)) for text, other in zip(new, old, strict=True)]


def _differing(text: str, other: str) -> tuple[int, int]:
    """The part between their common start and their common end. None of it, if they have little in common."""
    start = len(commonprefix([text, other]))
    common_end = len(commonprefix([text[start:][::-1], other[start:][::-1]]))
    is_alike = 3 * (start + common_end) >= max(len(text), len(other))
    return (start, len(text) - common_end) if is_alike else (0, 0)
