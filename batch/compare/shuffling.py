"""The permutation test. Whole runs change sides: within their task where both sides have it, else with their task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, prod
from typing import Any

import numpy as np

from stallwatch.batch.fingerprints.vocabulary import Floats
from stallwatch.batch.stats import LEVEL, p_among_shuffles, t_quantile

SHUFFLES = 1999
FEWEST_RUNS = 4  # on each side
_AT_ONCE = 250  # shuffles, which bounds the memory


@dataclass(frozen=True)
class Means:
    """The means of each side, as observed and as shuffled, with a column for each thing. Every task weighs the same."""

    a: Floats
    b: Floats
    shuffled_a: Floats
    shuffled_b: Floats
    error: Floats | None
    """The difference's standard error. None where a side has one task."""
    tasks: int
    """Of the smaller side."""

    def figures(self, column: int) -> dict[str, Any]:
        """The fields of a `Change` that describe this column."""
        a = self.a[column]
        b = self.b[column]
        interval = None
        if self.error is not None:
            reach = self.error[column] * t_quantile(self.tasks - 1)
            interval = (b - a + np.array([-reach, reach])).round(6).tolist()
        return {"a": round(a, 6), "b": round(b, 6), "difference": round(b - a, 6), "interval": interval}

    def p(self, direction: int = 0) -> Floats:
        """That B differs from A, or with a direction, that it is higher (1) or lower (-1)."""
        observed = self.b - self.a
        shuffled = self.shuffled_b - self.shuffled_a
        if direction:
            return p_among_shuffles(direction * observed, direction * shuffled)
        return p_among_shuffles(abs(observed), abs(shuffled))


class Design:
    """The plan of which runs may change places. Rows count through A's runs, and then B's."""

    def __init__(self, tasks_a: Sequence[str], tasks_b: Sequence[str]) -> None:
        self._fewest_runs = min(len(tasks_a), len(tasks_b))
        rows_a = _rows_by_task(tasks_a, first_row=0)
        rows_b = _rows_by_task(tasks_b, first_row=len(tasks_a))
        self._shared = [(rows, rows_b[task]) for task, rows in rows_a.items() if task in rows_b]
        self._only_a = [rows for task, rows in rows_a.items() if task not in rows_b]
        self._only_b = [rows for task, rows in rows_b.items() if task not in rows_a]

    @property
    def is_enough(self) -> bool:
        """Whether any data could give p ≤ 0.05. Where sides are of one size, their mirror image always ties."""
        sizes = [*((len(a), len(b)) for a, b in self._shared), (len(self._only_a), len(self._only_b))]
        arrangements = prod(comb(a + b, a) for a, b in sizes)
        ties = 2 if all(a == b for a, b in sizes) else 1
        return self._fewest_runs >= FEWEST_RUNS and arrangements > ties / LEVEL

    def means(self, values: Floats, seed: int) -> Means:
        chance = np.random.default_rng(seed)
        sums_a = np.zeros((SHUFFLES, values.shape[1]))
        sums_b = np.zeros_like(sums_a)
        for a, b in self._shared:
            rows = values[a + b]
            for part, in_a in _draws(chance, len(a), len(b)):
                sums_a[part] += in_a @ rows / len(a)
                sums_b[part] += (1 - in_a) @ rows / len(b)
        if alone := self._only_a + self._only_b:
            rows = _task_means(values, alone)
            for part, in_a in _draws(chance, len(self._only_a), len(self._only_b)):
                sums_a[part] += in_a @ rows
                sums_b[part] += (1 - in_a) @ rows
        tasks_a = _task_means(values, [a for a, _ in self._shared] + self._only_a)
        tasks_b = _task_means(values, [b for _, b in self._shared] + self._only_b)
        return Means(
            a=tasks_a.mean(axis=0),
            b=tasks_b.mean(axis=0),
            shuffled_a=sums_a / len(tasks_a),
            shuffled_b=sums_b / len(tasks_b),
            error=self._error(tasks_a, tasks_b),
            tasks=min(len(tasks_a), len(tasks_b)),
        )

    def _error(self, tasks_a: Floats, tasks_b: Floats) -> Floats | None:
        """Clustered by task: the paired one if all tasks are shared, and Welch's if none is."""
        if min(len(tasks_a), len(tasks_b)) < 2:
            return None
        a, b = ((side - side.mean(axis=0)) / np.sqrt(len(side) * (len(side) - 1)) for side in (tasks_a, tasks_b))
        shared = len(self._shared)
        errors = np.vstack([b[:shared] - a[:shared], a[shared:], b[shared:]])
        error: Floats = np.linalg.norm(errors, axis=0)
        return error


def _rows_by_task(tasks: Sequence[str], first_row: int) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, task in enumerate(tasks, first_row):
        rows[task].append(row)
    return rows


def _task_means(values: Floats, tasks: list[list[int]]) -> Floats:
    return np.array([values[rows].mean(axis=0) for rows in tasks])


def _draws(chance: np.random.Generator, a: int, b: int) -> Iterator[tuple[slice, Floats]]:
    """For some of the shuffles, a row each with 1 for those that fall to A."""
    at_once = _AT_ONCE if a + b > _AT_ONCE else SHUFFLES
    for start in range(0, SHUFFLES, at_once):
        sides = np.tile(np.repeat([1.0, 0.0], [a, b]), (min(at_once, SHUFFLES - start), 1))
        yield slice(start, start + at_once), chance.permuted(sides, axis=1)
