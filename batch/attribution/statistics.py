"""Tests and 95% intervals for outcomes in [0, 1]. None loses its width when all outcomes are equal."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import hypot, log2, sqrt
from statistics import NormalDist, fmean

import numpy as np
from scipy import special, stats

LEVEL = 0.05
FEWEST_A_SIDE = 4  # with fewer, no exact two-sided test gets below 0.05
DRAWS = 4999
LEAST_DISPERSION = 0.02
PLACING = 5  # fitted on simulated agents; `benchmarks.attribution` checks it

Outcomes = Sequence[float]
Interval = tuple[float, float]
_NORMAL = NormalDist()


def is_binary(*samples: Outcomes) -> bool:
    return all(outcome in (0, 1) for sample in samples for outcome in sample)


def bounded_interval(sample: Outcomes) -> Interval:
    """Gaffke's interval for a bounded mean. On 0/1 outcomes it is Clopper and Pearson's.

    >>> [round(end, 2) for end in bounded_interval([1] * 10)]
    [0.69, 1.0]
    """
    if is_binary(sample):
        passes, fails = sum(sample), len(sample) - sum(sample)
        low = special.betaincinv(passes, fails + 1, LEVEL / 2) if passes else 0
        return float(low), float(special.betaincinv(passes + 1, fails, 1 - LEVEL / 2) if fails else 1)
    return _gaffke(*sorted(sample))


@lru_cache(maxsize=1024)  # short samples recur along a run
def _gaffke(*sample: float) -> Interval:
    # The last weight goes to an outcome that was not seen: 0 for the lower end, 1 for the upper.
    values, counts = np.unique(sample, return_counts=True)
    weights = np.random.default_rng(0).dirichlet([*counts, 1], DRAWS)
    means = weights[:, :-1] @ values
    return float(np.quantile(means, LEVEL / 2)), float(np.quantile(means + weights[:, -1], 1 - LEVEL / 2))


def wilson_interval(sample: Outcomes) -> Interval:
    low, high = stats.binomtest(int(sum(sample)), len(sample)).proportion_ci(1 - LEVEL, "wilson")
    return float(low), float(high)


def difference_interval(before: Outcomes, after: Outcomes, cautious: bool = False) -> Interval:
    """Newcombe's. It is too narrow on a handful of 0/1 outcomes, which is what `cautious` is for.

    >>> [round(end, 4) for end in difference_interval([1] * 48 + [0] * 32, [1] * 56 + [0] * 14)]
    [0.0524, 0.3339]
    """
    interval = wilson_interval if is_binary(before, after) and not cautious else bounded_interval
    (first_low, first_high), (second_low, second_high) = interval(before), interval(after)
    first, second = fmean(before), fmean(after)
    return (
        second - first - hypot(second - second_low, first_high - first),
        second - first + hypot(second_high - second, first - first_low),
    )


def p_value(before: Outcomes, after: Outcomes) -> float:
    """Two-sided: Fisher's exact test on 0/1 outcomes, else a permutation test."""
    if min(len(before), len(after)) < 2:
        return 1.0
    if is_binary(before, after):
        return float(stats.fisher_exact([[sum(side), len(side) - sum(side)] for side in (before, after)]).pvalue)
    test = stats.permutation_test(
        (before, after),
        lambda first, second, axis: second.mean(axis) - first.mean(axis),
        n_resamples=DRAWS,
        batch=500,
        random_state=np.random.default_rng(0),
    )
    return float(test.pvalue)


def q_values(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's."""
    return [float(q) for q in stats.false_discovery_control(p_values)] if p_values else []


def dispersion(samples: Iterable[Outcomes]) -> float:
    """The outcomes' variance, as a share of what 0/1 outcomes with the same means would have."""
    found = most = 0.25  # as if one 0/1 outcome had been seen, so that little data cannot make it small
    for sample in samples:
        if len(sample) > 1:
            mean = fmean(sample)
            squares = sum((outcome - mean) ** 2 for outcome in sample)
            found += squares
            most += (len(sample) - 1) * mean * (1 - mean) + squares / len(sample)
    return max(LEAST_DISPERSION, found / most)


def power(effect: float, each_side: int, variance: float, level: float = LEVEL) -> float:
    """By the normal approximation, with a correction for the exact test's coarseness."""
    distance = (abs(effect) - sqrt(4 * variance) / each_side) / sqrt(2 * variance / each_side)
    return _NORMAL.cdf(distance - _NORMAL.inv_cdf(1 - level / 2))


def detectable_effect(
    steps: int, explored: int, each_side: int, variance: float = 0.25, level: float = LEVEL
) -> float | None:
    """The change at a single step that is both placed and confirmed about four times in five.

    >>> detectable_effect(30, 160, 40), detectable_effect(1, 1000, 175), detectable_effect(30, 160, 3)
    (0.44, 0.18, None)
    """
    if each_side < FEWEST_A_SIDE:
        return None
    reach = _NORMAL.inv_cdf(1 - level / 2) + _NORMAL.inv_cdf(0.9)
    to_confirm = reach * sqrt(2 * variance / each_side) + sqrt(4 * variance) / each_side
    to_place = PLACING * sqrt(variance * log2(steps + 1) / max(1, explored))  # as a bisection with noisy answers
    return round(min(1, max(0.01, to_confirm, to_place)), 2)
