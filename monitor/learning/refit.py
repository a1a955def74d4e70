"""Logistic regression that starts from a prior, and so is calibrated after few labels where gradient steps are not."""

from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from river import base

from stallwatch.monitor.risk.calibration import Logistic
from stallwatch.monitor.risk.features import Features

NEWTON_STEPS = 50
CONVERGED = 1e-6  # the largest change of a weight in the last step
ROUNDING = 1e-9  # by which a step may seem to raise the loss
PINNED = 1e12  # a precision that keeps a weight at the prior's centre
OUTDATED = "outdated"  # a feature that gives old examples a level of their own, and is no part of the result
# How far each kind of weight may be expected to lie from its prior, as a standard deviation.
SPREADS = {"bias": 1.0, "evidence": 1.0, "horizon": 0.3, "harness": 0.6, "model": 0.6, OUTDATED: 2.0}
USUAL_SPREAD = 0.15


class _Row(NamedTuple):
    features: Features
    label: bool
    weight: float


class Refit(base.Classifier):
    """Maximises the summed log-likelihood of all that it has learnt, plus a Gaussian prior around the given weights.

    >>> model = Refit({"bias": 0.0})
    >>> for number in range(200):
    ...     model.learn_one({"bias": 1}, number % 5 > 0)
    >>> round(model.predict_proba_one({"bias": 1})[True], 2)
    0.79
    """

    def __init__(self, prior: dict[str, float], spread: float = USUAL_SPREAD) -> None:
        self.prior = prior
        self.spread = spread
        """Of the weights that `SPREADS` does not name."""
        self._rows: list[_Row] = []

    def learn_one(self, x: dict[Any, float], y: Any, w: float = 1.0) -> None:
        self._rows.append(_Row(x, bool(y), w))
        self.__dict__.pop("weights", None)  # the cached fit

    def predict_proba_one(self, x: dict[Any, float], **_: Any) -> dict[Any, float]:
        risk = Logistic.model_construct(weights=self.weights).risk(x)
        return {False: 1 - risk, True: risk}

    @cached_property
    def weights(self) -> dict[str, float]:
        """The fit to all that it has learnt. A feature that no row has keeps the prior's weight."""
        names = sorted(set().union(*(row.features for row in self._rows)))
        cells = chain.from_iterable(map(row.features.get, names, repeat(0.0)) for row in self._rows)
        design = np.fromiter(cells, float).reshape(len(self._rows), len(names))
        centre = np.array([self.prior.get(name, 0.0) for name in names])
        precision = np.array([self._spread_of(name) ** -2 for name in names])
        fitted = self._newton(design, centre, precision)
        if "evidence" in names:
            column = names.index("evidence")
            if fitted[column] < 0:  # more evidence never means less risk
                centre[column] = 0
                precision[column] = PINNED
                fitted = self._newton(design, centre, precision)
        learnt = {name: _rounded(weight) for name, weight in zip(names, fitted, strict=True) if name != OUTDATED}
        return self.prior | learnt

    def _spread_of(self, feature: str) -> float:
        kind, _, _ = feature.partition(":")
        return SPREADS.get(kind, self.spread)

    def _newton(self, design: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The coefficients of least loss, by Newton's method from the prior's centre."""
        labels = np.array([row.label for row in self._rows], float)
        weights = np.array([row.weight for row in self._rows], float)

        def loss(coefficients: np.ndarray) -> float:
            logits = design @ coefficients
            misfit = weights @ (np.logaddexp(0, logits) - labels * logits)
            penalty = precision @ (coefficients - centre) ** 2 / 2
            return float(misfit + penalty)

        coefficients = centre.copy()
        for _ in range(NEWTON_STEPS):
            risks = np.exp(-np.logaddexp(0, -design @ coefficients))
            gradient = design.T @ (weights * (risks - labels)) + precision * (coefficients - centre)
            hessian = (design.T * (weights * risks * (1 - risks))) @ design + np.diag(precision)
            step = np.linalg.solve(hessian, gradient)
            loss_before = loss(coefficients)
            while loss(coefficients - step) > loss_before + ROUNDING:  # far from the answer, a full step overshoots
                step /= 2
            coefficients -= step
            if np.abs(step).max(initial=0) < CONVERGED:
                break
        return coefficients


def _rounded(weight: float) -> float:
    """So that the last bits of a machine's arithmetic do not make another version. Adding 0.0 turns -0.0 into 0.0."""
    return round(float(weight), 4) + 0.0
