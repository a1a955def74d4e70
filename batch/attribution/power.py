"""How large an effect a number of replays can find."""

from collections.abc import Iterable
from math import log2, sqrt
from statistics import NormalDist, fmean

from stallwatch.batch.stats import LEVEL, Outcomes

FEWEST_A_SIDE = 4  # with fewer, no exact two-sided test gets below 0.05
LARGEST_VARIANCE = 0.25  # of an outcome in [0, 1]
LEAST_DISPERSION = 0.02
PLACING = 5  # fitted on simulated agents; `benchmarks.attribution` checks it
_CONFIRMING_POWER = 0.9
_NORMAL = NormalDist()


def dispersion(samples: Iterable[Outcomes]) -> float:
    """The outcomes' variance, as a share of what 0/1 outcomes with the same means would have."""
    # As if one 0/1 outcome had been seen, so that little data cannot make it small.
    found = LARGEST_VARIANCE
    most = LARGEST_VARIANCE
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
    steps: int, explored: int, each_side: int, variance: float = LARGEST_VARIANCE, level: float = LEVEL
) -> float | None:
    """The change at a single step that is both placed and confirmed about four times in five.

    >>> detectable_effect(30, 160, 40), detectable_effect(1, 1000, 175), detectable_effect(30, 160, 3)
    (0.44, 0.18, None)
    """
    to_confirm = confirmable_effect(each_side, variance, level)
    to_place = PLACING * sqrt(variance * log2(steps + 1) / max(1, explored))  # as a bisection with noisy answers
    return to_confirm and max(to_confirm, round(min(1, to_place), 2))


def confirmable_effect(each_side: int, variance: float = LARGEST_VARIANCE, level: float = LEVEL) -> float | None:
    """The change at a given step that a test confirms about nine times in ten."""
    if each_side < FEWEST_A_SIDE:
        return None
    reach = _NORMAL.inv_cdf(1 - level / 2) + _NORMAL.inv_cdf(_CONFIRMING_POWER)
    return round(min(1, max(0.01, reach * sqrt(2 * variance / each_side) + sqrt(4 * variance) / each_side)), 2)
