"""Fits the weights of `stuck`, for the shipped calibration and for a team's alike.

The weights move as little as will meet the demands of the labels. A demand that is met pulls no further, so any
number of right alerts leaves the weights as they are. One that is not met pulls on all traits of its evidence, and a
narrow trait gives way more easily than a broad one. So labels that agree on one program quiet that program, and only
labels that have nothing else in common move a whole pattern, against the pull of the loops that must still alert.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import optimize, sparse

from stallwatch.monitor.detectors.stuck.traits import kind_of
from stallwatch.monitor.learning.demands import Demand

SPREADS = {"pattern": 0.1, "operation": 0.15, "call": 0.3, "answer": 0.45}
"""By kind of trait, how far the logarithm of its weight may be expected to move, as a standard deviation."""
LOWEST = 0.2
HIGHEST = 2.0
SMOOTHED = 0.05  # the stretch of a shortfall over which its pull grows from nothing to full strength
UNMOVED = 0.02  # a weight that has changed by less stays as it was
DIGITS = 2


def fit_weights(
    demands: Sequence[Demand], prior: Mapping[str, float], spreads: Mapping[str, float] = SPREADS
) -> dict[str, float]:
    """Only the kinds of trait that `spreads` names can move.

    >>> wrong = Demand(alerts=False, moments=[[(("same failure", "call:kubectl"), 1.5)]])
    >>> fit_weights([wrong] * 30, {})
    {'call:kubectl': 0.7, 'same failure': 0.96}
    """
    problem = _Problem(demands)
    if not problem.traits:
        return dict(prior)
    centre = problem.logarithms(prior)
    spread = np.array([spreads.get(kind_of(trait), 0.0) for trait in problem.traits])

    def loss(moves: np.ndarray) -> tuple[float, np.ndarray]:
        """`moves` are in standard deviations, which makes the problem well scaled."""
        misfit, gradient = problem.misfit(centre + spread * moves)
        return misfit + moves @ moves / 2, spread * gradient + moves

    scale = np.where(spread > 0, spread, 1)
    bounds = optimize.Bounds((math.log(LOWEST) - centre) / scale, (math.log(HIGHEST) - centre) / scale)
    moves = optimize.minimize(loss, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds).x
    moved = {
        trait: round(math.exp(start + change), DIGITS)
        for trait, start, change in zip(problem.traits, centre, spread * moves, strict=True)
        if abs(change) >= UNMOVED
    }
    return dict(sorted({**prior, **moved}.items()))


def misfit_of(demands: Sequence[Demand], weights: Mapping[str, float]) -> float:
    """How far the weights are from meeting the demands. It is 0 if they meet all."""
    problem = _Problem(demands)
    return problem.misfit(problem.logarithms(weights))[0] if problem.traits else 0.0


class _Problem:
    """Demands as arrays. A *term* is one share of one moment."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        demands = [demand for demand in demands if demand.moments]
        moments = [moment for demand in demands for moment in demand.moments]
        terms = [term for moment in moments for term in moment]
        self.traits = sorted({trait for traits, _ in terms for trait in traits})
        column_of = {trait: column for column, trait in enumerate(self.traits)}
        rows = [row for row, (traits, _) in enumerate(terms) for _ in traits]
        columns = [column_of[trait] for traits, _ in terms for trait in traits]
        self._has_trait = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(terms), len(self.traits)))
        self._shares = np.array([share for _, share in terms])
        self._moment_of_term = np.repeat(np.arange(len(moments)), [len(moment) for moment in moments])
        self._demand_of_moment = np.repeat(np.arange(len(demands)), [len(demand.moments) for demand in demands])
        self._signs = np.array([1 if demand.alerts else -1 for demand in demands])
        self._margins = np.log([demand.margin for demand in demands])
        self._weights = np.array([demand.weight for demand in demands])

    def logarithms(self, weights: Mapping[str, float]) -> np.ndarray:
        return np.log([weights.get(trait, 1.0) for trait in self.traits])

    def misfit(self, logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient. It grows ever more slowly with a shortfall, so one absurd label does little harm."""
        terms = self._shares * np.exp(self._has_trait @ logarithms)
        moments = np.bincount(self._moment_of_term, terms)
        peaks = np.zeros(len(self._signs))
        np.maximum.at(peaks, self._demand_of_moment, moments)

        shortfalls = np.maximum(0, self._margins - self._signs * np.log(peaks))
        slopes = np.minimum(1, shortfalls / SMOOTHED)
        hinges = slopes * (shortfalls - slopes * SMOOTHED / 2)
        misfit = float(self._weights @ np.log1p(hinges))

        by_peak = -self._signs * self._weights * slopes / (1 + hinges) / peaks
        is_peak = moments == peaks[self._demand_of_moment]
        by_moment = by_peak[self._demand_of_moment] * is_peak
        return misfit, self._has_trait.T @ (by_moment[self._moment_of_term] * terms)
