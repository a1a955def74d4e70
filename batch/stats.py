"""Shares and means with 95% intervals. Runs of one task resemble each other, so the task is the unit of evidence."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import sqrt
from statistics import NormalDist, fmean

from pydantic import BaseModel

DIGITS = 4
_Z = NormalDist().inv_cdf(0.975)
# Student's t at 0.975 by degrees of freedom, which `statistics` lacks. SciPy would add a second to every scan.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306, 9: 2.262, 10: 2.228}
_T |= {12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000, 120: 1.980}

Sample = Iterable[tuple[Hashable, float | None]]
"""A task and a value in [0, 1] for each run. A run whose value is unknown is left out."""


class Estimate(BaseModel, frozen=True):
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
    rate, size = _average(tasks), sum(map(len, tasks)) ** 2 / sum(len(task) ** 2 for task in tasks)
    return _estimate(tasks, _around(*wilson(rate, size)))


def wilson(rate: float, size: float, z: float = _Z) -> tuple[float, float]:
    """The middle of the interval, and how far it reaches each way."""
    middle = (size * rate + z**2 / 2) / (size + z**2)
    return middle, z * sqrt(size * rate * (1 - rate) + z**2 / 4) / (size + z**2)


def mean(sample: Sample) -> Estimate:
    """With Student's interval, on a standard error that is clustered by task.

    >>> mean(enumerate([0.5, 0.6, 0.7, None]))
    Estimate(value=0.6, interval=(0.3516, 0.8484), runs=3, tasks=3)
    """
    tasks = _by_task(sample)
    if len(tasks) < 2:
        return _estimate(tasks)
    middle, freedom = _average(tasks), len(tasks) - 1
    squares = sum((sum(task) - middle * len(task)) ** 2 for task in tasks)
    error = sqrt(squares * len(tasks) / freedom) / sum(map(len, tasks))
    return _estimate(tasks, _around(middle, error * _T[max(known for known in _T if known <= freedom)]))


def _by_task(sample: Sample) -> list[list[float]]:
    tasks = defaultdict(list)
    for task, value in sample:
        if value is not None:
            tasks[task].append(value)
    return list(tasks.values())


def _average(tasks: list[list[float]]) -> float:
    return fmean(value for task in tasks for value in task)


def _around(middle: float, reach: float) -> tuple[float, float]:
    return round(max(0.0, middle - reach), DIGITS), round(min(1.0, middle + reach), DIGITS)


def _estimate(tasks: list[list[float]], interval: tuple[float, float] | None = None) -> Estimate:
    value = round(_average(tasks), DIGITS) if tasks else None
    return Estimate(value=value, interval=interval, runs=sum(map(len, tasks)), tasks=len(tasks))
