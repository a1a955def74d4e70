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
_HABITS = [number for number, habit in enumerate(HABITS) if habit not in OF_THE_HARNESS]


class Prints:
    """The runs' fingerprints, in a vocabulary that is induced from them all and so is blind to any sides."""

    def __init__(self, runs: Sequence[Run]) -> None:
        sessions = [spelled(run.trace.atoms) for run in runs]
        # A rarer procedure could show no change by itself, and would hide that of its parts.
        self.vocabulary = Vocabulary.induce(sessions, DESCRIBING_SIZE, fewest=max(2, len(runs) // 2))
        procedures, habits = self.vocabulary.shares(sessions), habit_shares([run.trace for run in runs])[:, _HABITS]
        self.shares = np.hstack([procedures, habits / habits.sum(axis=1, keepdims=True)])
        """For the divergence, which needs the procedures to add up to 1, and the habits too."""
        self.told = np.hstack([procedures, habits])
        """For a reader, who wants the share of steps that show a habit."""


def drift(a: Sequence[Run], b: Sequence[Run], seed: int = 0) -> Divergence:
    a, b = ([run for run in runs if run.trace.atoms] for runs in (a, b))
    if not a or not b:
        return Divergence()
    runs = [*a, *b]
    printed = Prints(runs)
    vocabulary, told, known = printed.vocabulary, printed.told, len(printed.vocabulary.procedures)
    design = Design([run.task for run in a], [run.task for run in b])
    prints, means = design.means(printed.shares, seed), design.means(told, seed)
    parts = contributions(prints.a, prints.b) / 2
    shuffled = contributions(prints.shuffled_a, prints.shuffled_b).sum(axis=1) / 2
    p, each_p = float(p_among_shuffles(np.array(parts.sum()), shuffled)), means.p()
    adjusted, occurs = np.ones_like(each_p), told.any(axis=0)
    adjusted[occurs] = q_values(each_p[occurs].tolist())

    def change(column: int) -> ShareChange:
        is_procedure, rose = column < known, means.b[column] > means.a[column]
        side: Literal["A", "B"] = "B" if rose else "A"
        rows = _most_telling(told[:, column], runs, range(len(a), len(runs)) if rose else range(len(a)))
        spans = [_first_span(runs[row], vocabulary, column) if is_procedure else None for row in rows]
        return ShareChange(
            name=in_words(vocabulary.procedures[column]) if is_procedure else HABITS[_HABITS[column - known]],
            pattern=vocabulary.name(column) if is_procedure else None,
            **means.figures(column),
            p=each_p[column],
            adjusted_p=round(adjusted[column], 4),
            significant=bool(design.is_enough and adjusted[column] <= LEVEL),
            contribution=round(parts[column], 5),
            examples=[
                Example(side=side, session=runs[row].record.session, source=runs[row].record.source, steps=span)
                for row, span in zip(rows, spans, strict=True)
            ],
        )

    ranked = [int(column) for column in np.argsort(-parts, kind="stable") if parts[column] > 1e-9]
    return Divergence(
        jsd=round(parts.sum(), 6),
        jsd_of_procedures=round(2 * parts[:known].sum(), 6),
        jsd_of_habits=round(2 * parts[known:].sum(), 6),
        noise_floor=round(float(np.quantile(shuffled, 1 - LEVEL)), 6),
        p=p,
        drift=p <= LEVEL if design.is_enough else None,
        vocabulary=vocabulary.hash,
        procedures=[change(column) for column in [c for c in ranked if c < known][:LISTED]],
        habits=[change(column) for column in [c for c in ranked if c >= known][:LISTED]],
    )


def _most_telling(shares: Floats, runs: Sequence[Run], rows: range) -> list[int]:
    """A high share in a run of two steps shows little."""
    having = [row for row in rows if shares[row]]
    return sorted(having, key=lambda row: -shares[row] * len(runs[row].trace.lines) ** 0.5)[:EXAMPLES]


def _first_span(run: Run, vocabulary: Vocabulary, procedure: int) -> tuple[int, int] | None:
    return next((span for number, span in vocabulary.spans(run.trace.atoms) if number == procedure), None)
