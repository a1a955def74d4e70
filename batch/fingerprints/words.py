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
    lap = next(n for n in range(1, size + 1) if size % n == 0 and list(procedure) == [*procedure[:n]] * (size // n))
    if 1 < lap < size:
        return f"{'twice' if size == 2 * lap else f'{size // lap} times'} over: {in_words(procedure[:lap])}"
    *before, last = (_phrase(atom, len(list(same))) for atom, same in groupby(procedure))
    if len(before) >= MOST_PHRASES:
        return ", ".join([*before[:MOST_PHRASES], f"and so on for {size:,} steps"])
    return ", ".join([*before, f"then {last}"]) if before else last


def _phrase(atom: str, times: int) -> str:
    kind, _, failed = atom.partition(":")
    return _VERBS[kind] + {1: "", 2: " twice"}.get(times, f" {times} times") + " (fails)" * bool(failed)
