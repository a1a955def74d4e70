"""Procedures in plain words."""

from collections.abc import Sequence
from itertools import groupby

MOST_PHRASES = 8
_VERBS = {
    "list": "lists files",
    "search": "searches",
    "read": "reads",
    "edit": "edits",
    "create": "writes a file",
    "delete": "deletes",
    "revert": "reverts",
    "test": "tests",
    "run": "runs a program",
    "install": "installs",
    "vcs": "uses version control",
    "fetch": "goes on the web",
    "plan": "plans",
    "spawn": "delegates",
    "ask": "asks",
    "wait": "waits",
    "submit": "submits",
    "other": "does something else",
}


def in_words(procedure: Sequence[str]) -> str:
    """
    >>> in_words(["read", "read", "edit", "test:failed"])
    'reads twice, edits, then tests (fails)'
    >>> in_words(["edit", "test:failed"] * 4)
    '4 times over: edits, then tests (fails)'
    """
    size = len(procedure)
    period = _period(procedure)
    if 1 < period < size:
        return f"{_times(size // period)} over: {in_words(procedure[:period])}"
    *before, last = (_phrase(atom, len(list(same))) for atom, same in groupby(procedure))
    if len(before) >= MOST_PHRASES:
        return ", ".join([*before[:MOST_PHRASES], f"and so on for {size:,} steps"])
    return ", ".join([*before, f"then {last}"]) if before else last


def _period(procedure: Sequence[str]) -> int:
    """The length of the shortest part that gives the whole when it is repeated."""
    atoms = list(procedure)
    return next(length for length in range(1, len(atoms) + 1) if atoms[:length] * (len(atoms) // length) == atoms)


def _phrase(atom: str, times: int) -> str:
    kind, _, failed = atom.partition(":")
    words = [_VERBS[kind]]
    if times > 1:
        words.append(_times(times))
    if failed:
        words.append("(fails)")
    return " ".join(words)


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{count} times"
