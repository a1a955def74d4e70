"""Where in a series of runs the agent changed, if it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from threadpoolctl import threadpool_limits

from stallwatch.batch.compare.drift import Prints
from stallwatch.batch.compare.shuffling import SHUFFLES
from stallwatch.batch.fingerprints.vocabulary import Floats
from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import p_among_shuffles

FEWEST = 5  # tasks on each side
LEVEL = 0.002  # far below 0.05, because the series is looked at again with every new run


@dataclass(frozen=True)
class ChangePoint:
    """The place in a series of runs at which the agent most likely changed."""

    first: int
    """The place of the first run after it."""
    p: float
    """Against the best turn of each shuffled series, so it allows for the search."""

    @property
    def is_real(self) -> bool:
        return self.p <= LEVEL


def likeliest_turn(runs: Sequence[Run]) -> ChangePoint | None:
    """The runs are in the order of time, and each has a step. None with too few.

    Runs of one task in a row resemble each other, and so count as one.
    """
    blocks = [list(rows) for _, rows in groupby(range(len(runs)), lambda row: runs[row].task)]
    if len(blocks) < 2 * FEWEST:
        return None
    roots = np.sqrt(Prints(runs).shares)
    points = np.array([roots[rows].mean(axis=0) for rows in blocks])
    points = (points - points.mean(axis=0))[:, points.any(axis=0)]
    cuts = np.arange(FEWEST, len(blocks) - FEWEST + 1)
    chance = np.random.default_rng(0)

    def separations(series: Floats) -> Floats:
        """For each cut, the sum of squares between its sides, but for a constant."""
        sums = series.cumsum(axis=0)[cuts - 1]
        between: Floats = np.einsum("ij,ij->i", sums, sums) / (cuts * (len(blocks) - cuts))
        return between

    with threadpool_limits(1):
        shuffled = np.array([separations(chance.permutation(points)).max() for _ in range(SHUFFLES)])
    observed = separations(points)
    block_after = blocks[cuts[observed.argmax()]]
    return ChangePoint(first=block_after[0], p=float(p_among_shuffles(observed.max(), shuffled)))
