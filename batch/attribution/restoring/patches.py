"""Applies a patch in the language of Codex's `apply_patch`, which has no line numbers, as Codex does."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from stallwatch.batch.attribution.restoring.edits import DoesNotApply, FileEdit

BEGIN = "*** Begin Patch"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE = "*** Move to: "
_PLAIN_MARKS = {
    ord(mark): plain
    for plain, marks in {"-": "‐‑‒–—―−", "'": "‘’‚‛", '"': "“”„‟", " ": "\xa0\u2002\u2003\u2009\u202f\u3000"}.items()
    for mark in marks
}
# A hunk is looked for in each of these ways in turn.
_COMPARISONS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: line.strip().translate(_PLAIN_MARKS),
)


@dataclass
class _Hunk:
    anchor: str = ""
    """A line after which it lies."""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    is_at_end: bool = False
    line: int = 0
    """That of its first old line, if the log tells."""


def patch_edits(patch: str, resolve: Callable[[str], str], starts: Iterable[int] = ()) -> list[FileEdit]:
    r"""`resolve` makes a path absolute. `starts` has the line at which each hunk was applied, if the log tells.

    >>> (edit,) = patch_edits("*** Begin Patch\n*** Update File: a\n@@ [b]\n-x = 1\n+x = 2\n*** End Patch", str)
    >>> edit.change("[a]\nx = 1\n[b]\nx = 1\n")
    '[a]\nx = 1\n[b]\nx = 2\n'
    """
    sections: list[tuple[str, str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").rpartition("*** End Patch")[0].split("\n")[:-1]:
        if header := _HEADER.fullmatch(line):
            sections.append((header[1], resolve(header[2].strip()), []))
        elif sections:
            sections[-1][2].append(line)
    remaining = iter(starts)
    return [_edit(verb, path, lines, resolve, remaining) for verb, path, lines in sections]


def _edit(verb: str, path: str, lines: list[str], resolve: Callable[[str], str], starts: Iterator[int]) -> FileEdit:
    if verb == "Delete":
        return FileEdit(path, lambda _: None, replaces_all=True)
    if verb == "Add":
        text = "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))
        return FileEdit(path, lambda _: text, replaces_all=True)
    moves_to = resolve(lines.pop(0).removeprefix(_MOVE).strip()) if lines and lines[0].startswith(_MOVE) else None
    return FileEdit(path, partial(_updated, hunks=_hunks(lines, starts)), moves_to=moves_to)


def _hunks(lines: list[str], starts: Iterator[int]) -> list[_Hunk]:
    hunks: list[_Hunk] = []
    for line in lines:
        if line.startswith("@@"):
            hunks.append(_Hunk(line[3:], line=next(starts, 0)))
            continue
        if line.startswith("\\"):  # a diff's note that the file had no last newline
            continue
        if not hunks and line:
            hunks.append(_Hunk())
        if line.startswith("*** End of File"):
            hunks[-1].is_at_end = True
        elif hunks and not hunks[-1].is_at_end:
            if not line.startswith("+"):
                hunks[-1].old.append(line[1:])
            if not line.startswith("-"):
                hunks[-1].new.append(line[1:])
    return hunks


def _updated(text: str | None, hunks: list[_Hunk]) -> str:
    if text is None:
        raise DoesNotApply("is not there")
    lines = text.removesuffix("\n").split("\n") if text else []
    splices: list[tuple[int, int, list[str]]] = []
    start = 0
    for hunk in hunks:
        if hunk.anchor:
            start = _place(lines, _Hunk(old=[hunk.anchor]), start) + 1
        if not hunk.old:
            splices.append((len(lines), 0, hunk.new))
            continue
        try:
            place = _place(lines, hunk, start)
        except DoesNotApply:
            if hunk.old[-1]:
                raise
            # The empty line stood for the file's last newline.
            hunk = _Hunk("", hunk.old[:-1], hunk.new[:-1] if hunk.new[-1:] == [""] else hunk.new, hunk.is_at_end)
            place = _place(lines, hunk, start)
        splices.append((place, len(hunk.old), hunk.new))
        start = place + len(hunk.old)
    splices.sort(key=lambda splice: splice[0])
    for place, length, new in reversed(splices):
        lines[place : place + length] = new
    return "\n".join(lines if lines[-1:] == [""] else [*lines, ""])


def _place(lines: list[str], hunk: _Hunk, start: int) -> int:
    last = len(lines) - len(hunk.old)
    for plain in _COMPARISONS:
        wanted = list(map(plain, hunk.old))
        among = list(map(plain, lines))
        told = [hunk.line - 1] if hunk.line > start else []
        for place in chain(told, range(max(last, 0) if hunk.is_at_end else start, last + 1)):
            if among[place : place + 1] == wanted[:1] and among[place : place + len(wanted)] == wanted:
                return place
    raise DoesNotApply("lacks the lines that the patch changed")
