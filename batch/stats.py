"""Intervals, tests, and corrections for many tests.

`share` and `mean` sum up runs. Runs of one task resemble each other, so for them the task is the unit of evidence.
The other functions take independent values.

`scan` imports this module, and SciPy would add a second to every scan. So a function that needs NumPy or SciPy imports
it when it is called, and `share` and `mean` need neither.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import hypot, sqrt
from statistics import NormalDist, fmean, variance
from typing import TYPE_CHECKING

from pydantic import BaseModel

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LEVEL = 0.05
"""The chance of error that a test or an interval allows, unless it is given another."""
DIGITS = 4
DRAWS = 4999
_ROUNDING = 1e-12  # a shuffle that gives the observed sides back must count as a tie
# Student's t at 0.975 by degrees of freedom, for `mean`.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306, 9: 2.262, 10: 2.228}
_T |= {12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000, 120: 1.980}

Interval = tuple[float, float]
Outcomes = Sequence[float]
"""Independent values in [0, 1]."""
Sample = Iterable[tuple[Hashable, float | None]]
"""A task and a value in [0, 1] for each run. A run whose value is unknown is left out."""


# Shares and means of runs.


class Estimate(BaseModel, frozen=True):
    """A share or a mean over runs, with its 95% interval."""

    value: float | None = None
    interval: tuple[float, float] | None = None
    """None with fewer than two tasks."""
    runs: int = 0
    """Those for which the value is known."""
    tasks: int = 0


def share(sample: Sample) -> Estimate:
    """With Wilson's interval, as wide as if the runs of a task always agreed (Kish's effective sample size).

    >>> share(enumerate([True] * 8 + [False] * 2))
    Estimate(value=0.8, interval=(0.4902, 0.9433), runs=10, tasks=10)
    """
    tasks = _by_task(sample)
    if len(tasks) < 2:
        return _estimate(tasks)
    effective_size = sum(map(len, tasks)) ** 2 / sum(len(task) ** 2 for task in tasks)
    return _estimate(tasks, wilson_interval(_average(tasks), effective_size))


def mean(sample: Sample) -> Estimate:
    """With Student's interval, on a standard error that is clustered by task.

    >>> mean(enumerate([0.5, 0.6, 0.7, None]))
    Estimate(value=0.6, interval=(0.3516, 0.8484), runs=3, tasks=3)
    """
    tasks = _by_task(sample)
    if len(tasks) < 2:
        return _estimate(tasks)
    middle = _average(tasks)
    freedom = len(tasks) - 1
    squares = sum((sum(task) - middle * len(task)) ** 2 for task in tasks)
    error = sqrt(squares * len(tasks) / freedom) / sum(map(len, tasks))
    reach = error * _T[max(known for known in _T if known <= freedom)]
    return _estimate(tasks, (middle - reach, middle + reach))


def _by_task(sample: Sample) -> list[list[float]]:
    tasks = defaultdict(list)
    for task, value in sample:
        if value is not None:
            tasks[task].append(value)
    return list(tasks.values())


def _average(tasks: list[list[float]]) -> float:
    return fmean(value for task in tasks for value in task)


def _estimate(tasks: list[list[float]], interval: Interval | None = None) -> Estimate:
    value = round(_average(tasks), DIGITS) if tasks else None
    if interval:
        low, high = interval
        interval = round(max(0.0, low), DIGITS), round(min(1.0, high), DIGITS)
    return Estimate(value=value, interval=interval, runs=sum(map(len, tasks)), tasks=len(tasks))


# Intervals of one value.


def t_quantile(freedom: float, level: float = LEVEL) -> float:
    """How many standard errors Student's interval reaches each way."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - level / 2))


def wilson_interval(rate: float, size: float, level: float = LEVEL) -> Interval:
    z = NormalDist().inv_cdf(1 - level / 2)
    middle = (size * rate + z**2 / 2) / (size + z**2)
    reach = z * sqrt(size * rate * (1 - rate) + z**2 / 4) / (size + z**2)
    return middle - reach, middle + reach


def bounded_interval(sample: Outcomes) -> Interval:
    """Gaffke's interval for a bounded mean, which keeps its width when all outcomes are equal.

    On 0/1 outcomes it is Clopper and Pearson's.

    >>> [round(end, 2) for end in bounded_interval([1] * 10)]
    [0.69, 1.0]
    """
    return _clopper_pearson(sample) if _is_binary(sample) else _gaffke(*sorted(sample))


def _clopper_pearson(sample: Outcomes) -> Interval:
    from scipy.special import betaincinv

    passes = sum(sample)
    fails = len(sample) - passes
    low = betaincinv(passes, fails + 1, LEVEL / 2) if passes else 0
    high = betaincinv(passes + 1, fails, 1 - LEVEL / 2) if fails else 1
    return float(low), float(high)


@lru_cache(maxsize=1024)  # short samples recur along a run
def _gaffke(*sample: float) -> Interval:
    import numpy as np

    # The last weight goes to an outcome that was not seen: 0 for the lower end, 1 for the upper.
    values, counts = np.unique(sample, return_counts=True)
    weights = np.random.default_rng(0).dirichlet([*counts, 1], DRAWS)
    means = weights[:, :-1] @ values
    return float(np.quantile(means, LEVEL / 2)), float(np.quantile(means + weights[:, -1], 1 - LEVEL / 2))


def _is_binary(*samples: Outcomes) -> bool:
    return all(outcome in (0, 1) for sample in samples for outcome in sample)


# Intervals of a difference, which is the mean of `after` less that of `before`.


def difference_interval(before: Outcomes, after: Outcomes, cautious: bool = False) -> Interval:
    """For any outcomes. Wilson's intervals are too narrow on a handful of 0/1 outcomes, and `cautious` avoids them.

    >>> [round(end, 4) for end in difference_interval([1] * 48 + [0] * 32, [1] * 56 + [0] * 14)]
    [0.0524, 0.3339]
    """
    if _is_binary(before, after) and not cautious:
        return share_difference_interval(before, after)
    return _newcombe(fmean(before), bounded_interval(before), fmean(after), bounded_interval(after))


def share_difference_interval(before: Outcomes, after: Outcomes, level: float = LEVEL) -> Interval:
    """For 0/1 outcomes, from the two Wilson intervals (Newcombe 1998, method 10)."""
    first = fmean(before)
    second = fmean(after)
    return _newcombe(
        first, wilson_interval(first, len(before), level), second, wilson_interval(second, len(after), level)
    )


def mean_difference_interval(before: Sequence[float], after: Sequence[float], level: float = LEVEL) -> Interval:
    """For unbounded values: Student's interval on the larger of Welch's error and the pooled one.

    Spend has a long tail, which a small group mostly misses. Its own variance alone would then find harm in noise.
    """
    welch = variance(before) / len(before) + variance(after) / len(after)
    squares = (len(before) - 1) * variance(before) + (len(after) - 1) * variance(after)
    pooled = squares / (len(before) + len(after) - 2) * (1 / len(before) + 1 / len(after))
    reach = t_quantile(min(len(before), len(after)) - 1, level) * sqrt(max(welch, pooled))
    middle = fmean(after) - fmean(before)
    return middle - reach, middle + reach


def _newcombe(first: float, first_interval: Interval, second: float, second_interval: Interval) -> Interval:
    first_low, first_high = first_interval
    second_low, second_high = second_interval
    return (
        second - first - hypot(second - second_low, first_high - first),
        second - first + hypot(second_high - second, first - first_low),
    )


# Tests, and corrections for many tests.


def p_value(before: Outcomes, after: Outcomes) -> float:
    """Two-sided: Fisher's exact test on 0/1 outcomes, else a permutation test."""
    import numpy as np
    from scipy.stats import fisher_exact, permutation_test

    if min(len(before), len(after)) < 2:
        return 1.0
    if _is_binary(before, after):
        table = [[sum(side), len(side) - sum(side)] for side in (before, after)]
        return float(fisher_exact(table).pvalue)
    test = permutation_test(
        (before, after),
        lambda first, second, axis: second.mean(axis) - first.mean(axis),
        n_resamples=DRAWS,
        batch=500,
        random_state=np.random.default_rng(0),
    )
    return float(test.pvalue)


def p_among_shuffles(observed: NDArray[np.float64], shuffled: NDArray[np.float64]) -> NDArray[np.float64]:
    """One-sided: the share of the shuffles, a row each, whose statistic is at least the observed one."""
    is_as_high = shuffled >= observed - _ROUNDING * (1 + abs(observed))
    p: NDArray[np.float64] = (1 + is_as_high.sum(axis=0)) / (1 + len(shuffled))
    return p


def q_values(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's correction, which bounds the share of false findings."""
    from scipy.stats import false_discovery_control

    if not p_values:
        return []
    return [float(q) for q in false_discovery_control(p_values)]


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's correction, which bounds the chance of any false finding.

    >>> holm({"a": 0.04, "b": 0.01, "c": 0.03})
    {'b': 0.03, 'c': 0.06, 'a': 0.06}
    """
    adjusted = {}
    highest = 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, float(p_values[name]) * (len(p_values) - rank))
        adjusted[name] = round(min(1.0, highest), DIGITS)
    return adjusted
