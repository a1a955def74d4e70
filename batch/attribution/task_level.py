"""How much of the outcome the task decides, and how long a run can still be saved."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from statistics import fmean, variance
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy import stats

from stallwatch.batch.attribution.result import Attribution, Figure, PrefixValue, Recoverability, Span
from stallwatch.batch.stats import LEVEL, Estimate, mean

SUCCESS = 0.5  # the least outcome that counts as one
LOST = 0.2  # the value below which a run cannot be saved
SHUFFLES = 999
_TINY = 1e-12


class Icc(BaseModel):
    """The share of the variance that lies between tasks."""

    value: Figure
    interval: Span
    null: Figure
    """The 95th percentile with the values shuffled among the tasks."""
    p: Figure


class Split(BaseModel):
    """Shares of the outcomes' variance."""

    task: Figure
    step: Figure
    """Between the prefixes of one task."""
    chance: Figure
    """Between replays of one prefix."""


class TaskLevel(BaseModel):
    """How much of the outcome the task decides, over many attributions."""

    v: Literal[1] = 1
    sessions: int
    tasks: int
    outcomes: Icc | None
    """None with fewer than two tasks, or if all outcomes are equal."""
    variances: Icc | None
    """Of each prefix's variance, less what its mean explains. With 0/1 outcomes nothing is left, and it is None."""
    split: Split | None
    recoverability: list[Estimate]
    """The mean value in each fifth of the runs."""


def recoverability(values: Sequence[PrefixValue]) -> Recoverability | None:
    fitted = [value.fitted for value in values if value.fitted is not None]
    if len(fitted) < len(values):  # only a part was replayed
        return None
    along = np.interp(np.linspace(0, 1, 100), np.linspace(0, 1, len(fitted)), fitted)
    lost = list(takewhile(lambda value: value.band and value.band[1] < LOST, reversed(values)))
    return Recoverability(
        by_fifth=along.reshape(5, -1).mean(axis=1).tolist(),
        last_success=max((one.prefix for one in values if max(one.outcomes, default=0) >= SUCCESS), default=None),
        lost_from=lost[-1].prefix if lost else None,
    )


def task_level(attributions: Sequence[Attribution]) -> TaskLevel:
    """Every prefix counts once, by its first outcomes: the search gives most replays to the least typical ones."""
    by_task: dict[str, list[list[float]]] = defaultdict(list)
    for one in attributions:
        by_task[one.task or one.session] += [value.outcomes[:2] for value in one.values if value.outcomes]
    tasks = [prefixes for prefixes in by_task.values() if prefixes]
    firsts = [[outcomes[0] for outcomes in prefixes] for prefixes in tasks]
    pairs = [[outcomes for outcomes in prefixes if len(outcomes) == 2] for prefixes in tasks]
    outcomes = icc(firsts)
    courses = [(one.task or one.session, one.recoverability.by_fifth) for one in attributions if one.recoverability]
    return TaskLevel(
        sessions=len(attributions),
        tasks=len(tasks),
        outcomes=outcomes,
        variances=icc(_unexplained_variances(pairs)),
        split=_split(outcomes.value, firsts, [pair for task in pairs for pair in task]) if outcomes else None,
        recoverability=[mean((task, course[fifth]) for task, course in courses) for fifth in range(5)],
    )


def icc(groups: Iterable[Sequence[float]]) -> Icc | None:
    """From a one-way analysis of variance, with the interval that follows from the F distribution.

    >>> found = icc([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    >>> round(found.value, 2), [round(end, 2) for end in found.interval]  # Shrout and Fleiss's example
    (0.17, [-0.13, 0.72])
    """
    filled = [group for group in groups if group]
    sizes = np.array([len(group) for group in filled])
    values = np.array([value for group in filled for value in group], float)
    # Degrees of freedom.
    between = len(sizes) - 1
    within = len(values) - len(sizes)
    if between < 1 or within < 1 or values.var() < _TINY:
        return None
    rng = np.random.default_rng(0)
    # The first row is as observed, and the others are shuffled.
    centred = np.array([values, *(rng.permutation(values) for _ in range(SHUFFLES))]) - values.mean()
    explained = (np.add.reduceat(centred, sizes.cumsum() - sizes, axis=1) ** 2 / sizes).sum(axis=1)
    ratios = explained / between / np.maximum(((centred**2).sum(axis=1) - explained) / within, _TINY)
    size = (len(values) - (sizes**2).sum() / len(values)) / between

    def share(ratio: float) -> float:
        return float((ratio - 1) / (ratio + size - 1)) if ratio + size > 1 else -1

    high, low = ratios[0] / stats.f.ppf([LEVEL / 2, 1 - LEVEL / 2], between, within)
    return Icc(
        value=share(ratios[0]),
        interval=(share(low), share(high)),
        null=share(float(np.quantile(ratios[1:], 1 - LEVEL))),
        p=float(np.mean(ratios >= ratios[0] * (1 - 1e-9))),
    )


def _unexplained_variances(tasks: Sequence[Sequence[Sequence[float]]]) -> list[list[float]]:
    """What is left after regressing each prefix's variance on m(1 - m), where m is its mean."""
    points = [[(fmean(pair) * (1 - fmean(pair)), variance(pair)) for pair in task] for task in tasks]
    squares = sum(room**2 for task in points for room, _ in task)
    slope = sum(room * spread for task in points for room, spread in task) / max(squares, _TINY)
    return [[spread - slope * room for room, spread in task] for task in points]


def _split(task_share: float, firsts: Sequence[Sequence[float]], pairs: Sequence[Sequence[float]]) -> Split | None:
    if not pairs:
        return None
    varied = [task for task in firsts if len(task) > 1]
    within = fmean([variance(task) for task in varied], weights=[len(task) - 1 for task in varied])
    by_chance = min(1, fmean(map(variance, pairs)) / within) if within > _TINY else 1
    task = max(0, task_share)
    return Split(task=task, step=(1 - task) * (1 - by_chance), chance=(1 - task) * by_chance)
