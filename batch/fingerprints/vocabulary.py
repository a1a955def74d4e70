"""Procedures: runs of atoms that recur, found by byte-pair encoding.

A session is a string with a character for each procedure, so a merge is `str.replace` and a count is `bincount`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stallwatch.monitor.steps.atoms import KINDS, Atom
from stallwatch.monitor.text import digest

Floats = NDArray[np.float64]

ATOMS = tuple(f"{kind}{quality}" for kind in KINDS for quality in ("", ":failed"))
DESCRIBING_SIZE = 64  # for comparing and describing, where there are no classes to choose a size by
_BREAK = 0  # between sessions; procedure n is the character n + 1
_LETTERS = {(name.partition(":")[0], ":" in name): chr(number + 1) for number, name in enumerate(ATOMS)}


def spelled(atoms: Iterable[Atom]) -> str:
    return "".join([_LETTERS[atom.kind, atom.failed] for atom in atoms])


class Vocabulary:
    """A numbered list of procedures: the atoms, and then each merge of two earlier ones.

    >>> atoms = [Atom(step, kind) for step, kind in enumerate("edit test edit test read".split(), 1)]
    >>> vocabulary = Vocabulary.induce([spelled(atoms)], size=8)
    >>> [(vocabulary.name(number), steps) for number, steps in vocabulary.spans(atoms)]
    [('edit test', (1, 2)), ('edit test', (3, 4)), ('read', (5, 5))]
    """

    def __init__(self, merges: Iterable[tuple[int, int]] = ()) -> None:
        self.merges: list[tuple[int, int]] = []
        self.procedures: list[tuple[str, ...]] = [(atom,) for atom in ATOMS]
        for left, right in merges:
            self._add(left, right)

    @classmethod
    def induce(cls, sessions: Sequence[str], size: int, fewest: int = 2) -> Self:
        """`size` includes the atoms that occur. A pair must occur `fewest` times, and a tie goes by the alphabet."""
        vocabulary = cls()
        text = chr(_BREAK).join(sessions)
        for _ in range(size - _atoms_in(sessions)):
            letters = _numbers(text)
            base = len(vocabulary.procedures) + 1
            counts = np.bincount(letters[:-1] * base + letters[1:], minlength=base**2).reshape(base, base)[1:, 1:]
            most = counts.max()
            if most < fewest:
                break
            tied = np.argwhere(counts == most).tolist()
            left, right = min(tied, key=lambda pair: [vocabulary.procedures[number] for number in pair])
            vocabulary._add(left, right)
            text = text.replace(chr(left + 1) + chr(right + 1), chr(base))
        return vocabulary

    def cut(self, sessions: Sequence[str], size: int) -> "Vocabulary":
        """What `induce` gives on the same sessions for a smaller size, since merges nest."""
        return Vocabulary(self.merges[: max(0, size - _atoms_in(sessions))])

    @property
    def hash(self) -> str:
        """Figures compare only where it is equal."""
        return digest(*ATOMS, str(self.merges))

    def name(self, number: int) -> str:
        """It is also a pattern for `grep`."""
        counted = ((atom, len(list(same))) for atom, same in groupby(self.procedures[number]))
        return " ".join(atom if count == 1 else f"{atom}{{{count}}}" for atom, count in counted)

    def spans(self, atoms: Sequence[Atom]) -> Iterator[tuple[int, tuple[int, int]]]:
        """A session's procedures in their order, each with its first and last step."""
        start = 0
        for letter in self._merged(spelled(atoms)):
            end = start + len(self.procedures[ord(letter) - 1])
            yield ord(letter) - 1, (atoms[start].step, atoms[end - 1].step)
            start = end

    def shares(self, sessions: Sequence[str]) -> Floats:
        """The fingerprints: a row for each session, and a column for each procedure."""
        letters = _numbers(self._merged(chr(_BREAK).join(sessions)))
        base = len(self.procedures) + 1
        cells = np.cumsum(letters == _BREAK) * base + letters
        counts = np.bincount(cells, minlength=len(sessions) * base).reshape(len(sessions), base)[:, 1:]
        shares: Floats = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
        return shares

    def _merged(self, text: str) -> str:
        for letter, (left, right) in enumerate(self.merges, len(ATOMS) + 1):
            text = text.replace(chr(left + 1) + chr(right + 1), chr(letter))
        return text

    def _add(self, left: int, right: int) -> None:
        self.merges.append((left, right))
        self.procedures.append(self.procedures[left] + self.procedures[right])


def _atoms_in(sessions: Sequence[str]) -> int:
    return len(set("".join(sessions)))


def _numbers(text: str) -> NDArray[np.int64]:
    return np.frombuffer(text.encode("utf-16-le"), dtype="<u2").astype(np.int64)
