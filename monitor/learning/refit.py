"""Logistic regression that starts from a prior, and so is calibrated after few labels where gradient steps are not."""

from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from river import base

from stallwatch.monitor.risk.calibration import Logistic
from stallwatch.monitor.risk.features import Features

NEWTON_STEPS = 50
OUTDATED = "outdated"  # a feature that gives old lessons a level of their own, and is no part of the result
# How far each kind of weight may be expected to lie from its prior, as a standard deviation.
SPREADS = {"bias": 1.0, "evidence": 1.0, "horizon": 0.3, "harness": 0.6, "model": 0.6, OUTDATED: 2.0}


class Refit(base.Classifier):
    """Maximises the summed log-likelihood of all that it has learnt, plus a Gaussian prior around the given weights.

    >>> model = Refit({"bias": 0.0})
    >>> for number in range(200):
    ...     model.learn_one({"bias": 1}, number % 5 > 0)
    >>> round(model.predict_proba_one({"bias": 1})[True], 2)
    0.79
    """

    def __init__(self, prior: dict[str, float], spread: float = 0.15) -> None:
        self.prior = prior
        self.spread = spread
        """Of the weights that `SPREADS` does not name."""
        self._rows: list[tuple[Features, bool, float]] = []

    def learn_one(self, x: dict[Any, float], y: Any, w: float = 1.0) -> None:
        self._rows.append((x, bool(y), w))
        self.__dict__.pop("weights", None)

    def predict_proba_one(self, x: dict[Any, float], **_: Any) -> dict[Any, float]:
        risk = Logistic.model_construct(weights=self.weights).risk(x)
        return {False: 1 - risk, True: risk}

    @cached_property
    def weights(self) -> dict[str, float]:
        names = sorted(set().union(*(features for features, _, _ in self._rows)))
        column = {name: number for number, name in enumerate(names)}
        cells = chain.from_iterable(map(features.get, names, repeat(0.0)) for features, _, _ in self._rows)
        design = np.fromiter(cells, float).reshape(len(self._rows), len(names))
        centre = np.array([self.prior.get(name, 0.0) for name in names])
        precision = np.array([SPREADS.get(name.partition(":")[0], self.spread) ** -2 for name in names])
        fitted = self._newton(design, centre, precision)
        if "evidence" in column and fitted[at := column["evidence"]] < 0:  # more evidence never means less risk
            centre[at], precision[at] = 0, 1e12
            fitted = self._newton(design, centre, precision)
        # Rounded, so that the last bits of a machine's arithmetic do not make another version.
        return self.prior | {name: round(float(fitted[at]), 4) + 0.0 for name, at in column.items() if name != OUTDATED}

    def _newton(self, design: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> np.ndarray:
        labels, weights = (np.array([row[part] for row in self._rows], float) for part in (1, 2))

        def loss(at: np.ndarray) -> float:
            logits = design @ at
            return float(weights @ (np.logaddexp(0, logits) - labels * logits) + precision @ (at - centre) ** 2 / 2)

        at = centre.copy()
        for _ in range(NEWTON_STEPS):
            risks = np.exp(-np.logaddexp(0, -design @ at))
            slope = design.T @ (weights * (risks - labels)) + precision * (at - centre)
            step = np.linalg.solve((design.T * (weights * risks * (1 - risks))) @ design + np.diag(precision), slope)
            before = loss(at)
            while loss(at - step) > before + 1e-9:  # far from the answer, a full step overshoots
                step /= 2
            at -= step
            if np.abs(step).max(initial=0) < 1e-6:
                break
        return at
