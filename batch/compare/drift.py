"""How far apart two groups' fingerprints are, against how far shuffled groups are."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from stallwatch.batch.compare.result import Divergence, Example, ShareChange
from stallwatch.batch.compare.shuffling import Design
from stallwatch.batch.fingerprints.divergence import contributions
from stallwatch.batch.fingerprints.features import habit_shares
from stallwatch.batch.fingerprints.vocabulary import DESCRIBING_SIZE, Floats, Vocabulary, spelled
from stallwatch.batch.fingerprints.words import in_words
from stallwatch.batch.runs.habits import HABITS, OF_THE_HARNESS
from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import LEVEL, p_among_shuffles, q_values

LISTED = 8
EXAMPLES = 2
_NEGLIGIBLE = 1e-9  # bits
_HABITS = [number for number, habit in enumerate(HABITS) if habit not in OF_THE_HARNESS]


class Prints:
    """The runs' fingerprints, in a vocabulary that is induced from them all and so is blind to any sides."""

    def __init__(self, runs: Sequence[Run]) -> None:
        sessions = [spelled(run.trace.atoms) for run in runs]
        # A rarer procedure could show no change by itself, and would hide that of its parts.
        self.vocabulary = Vocabulary.induce(sessions, DESCRIBING_SIZE, fewest=max(2, len(runs) // 2))
        procedures = self.vocabulary.shares(sessions)
        habits = habit_shares([run.trace for run in runs])[:, _HABITS]
        self.shares = np.hstack([procedures, habits / habits.sum(axis=1, keepdims=True)])
        """For the divergence, which needs the procedures to add up to 1, and the habits too."""
        self.readable_shares = np.hstack([procedures, habits])
        """For a reader, who wants the share of steps that show a habit."""


def drift(a: Sequence[Run], b: Sequence[Run], seed: int = 0) -> Divergence:
    a, b = ([run for run in runs if run.trace.atoms] for runs in (a, b))
    if not a or not b:
        return Divergence()
    runs = [*a, *b]
    prints = Prints(runs)
    design = Design([run.task for run in a], [run.task for run in b])
    means = design.means(prints.shares, seed)
    # Procedures and habits each give a divergence, and the whole is their mean.
    parts = contributions(means.a, means.b) / 2
    shuffled = contributions(means.shuffled_a, means.shuffled_b).sum(axis=1) / 2
    p = float(p_among_shuffles(np.array(parts.sum()), shuffled))
    changes = _ShareChanges(a, b, prints, design, seed)
    first_habit = len(prints.vocabulary.procedures)
    ranked = [int(column) for column in np.argsort(-parts, kind="stable") if parts[column] > _NEGLIGIBLE]
    procedures = [column for column in ranked if column < first_habit]
    habits = [column for column in ranked if column >= first_habit]
    return Divergence(
        jsd=round(parts.sum(), 6),
        jsd_of_procedures=round(2 * parts[:first_habit].sum(), 6),
        jsd_of_habits=round(2 * parts[first_habit:].sum(), 6),
        noise_floor=round(float(np.quantile(shuffled, 1 - LEVEL)), 6),
        p=p,
        drift=p <= LEVEL if design.is_enough else None,
        vocabulary=prints.vocabulary.hash,
        procedures=[changes.of(column, parts[column]) for column in procedures[:LISTED]],
        habits=[changes.of(column, parts[column]) for column in habits[:LISTED]],
    )


class _ShareChanges:
    """The test of each column of the fingerprints by itself. The procedures come first, and then the habits."""

    def __init__(self, a: Sequence[Run], b: Sequence[Run], prints: Prints, design: Design, seed: int) -> None:
        self._runs = [*a, *b]
        self._rows = {"A": range(len(a)), "B": range(len(a), len(self._runs))}
        self._vocabulary = prints.vocabulary
        self._shares = prints.readable_shares
        self._is_enough = design.is_enough
        self._means = design.means(self._shares, seed)
        self._p = self._means.p()
        self._adjusted_p = np.ones_like(self._p)
        occurs = self._shares.any(axis=0)
        self._adjusted_p[occurs] = q_values(self._p[occurs].tolist())

    def of(self, column: int, contribution: float) -> ShareChange:
        procedures = self._vocabulary.procedures
        is_procedure = column < len(procedures)
        return ShareChange(
            name=in_words(procedures[column]) if is_procedure else HABITS[_HABITS[column - len(procedures)]],
            pattern=self._vocabulary.name(column) if is_procedure else None,
            **self._means.figures(column),
            p=self._p[column],
            adjusted_p=round(self._adjusted_p[column], 4),
            significant=bool(self._is_enough and self._adjusted_p[column] <= LEVEL),
            contribution=round(contribution, 5),
            examples=self._examples(column, is_procedure),
        )

    def _examples(self, column: int, is_procedure: bool) -> list[Example]:
        """From the side that has more of it."""
        side: Literal["A", "B"] = "B" if self._means.b[column] > self._means.a[column] else "A"
        examples = []
        for row in _most_telling(self._shares[:, column], self._runs, self._rows[side]):
            run = self._runs[row]
            steps = _first_span(run, self._vocabulary, column) if is_procedure else None
            examples.append(Example(side=side, session=run.record.session, source=run.record.source, steps=steps))
        return examples


def _most_telling(shares: Floats, runs: Sequence[Run], rows: range) -> list[int]:
    """A high share in a run of two steps shows little."""
    having = [row for row in rows if shares[row]]
    return sorted(having, key=lambda row: -shares[row] * len(runs[row].trace.lines) ** 0.5)[:EXAMPLES]


def _first_span(run: Run, vocabulary: Vocabulary, procedure: int) -> tuple[int, int] | None:
    return next((span for number, span in vocabulary.spans(run.trace.atoms) if number == procedure), None)
