"""Logistic regression that starts from a prior, and so is calibrated after few labels where gradient steps are not.

benchmarks/calibration.py measures it against river's online learners.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from stallwatch.monitor.risk.features import Features

NEWTON_STEPS = 50
CONVERGED = 1e-6  # the largest change of a weight in the last step
ROUNDING = 1e-9  # by which a step may seem to raise the loss
PINNED = 1e12  # a precision that keeps a weight at the prior's centre
OUTDATED = "outdated"  # a feature that gives old examples a level of their own, and is no part of the result
# How far each kind of weight may be expected to lie from its prior, as a standard deviation.
SPREADS = {"bias": 1.0, "evidence": 1.0, "horizon": 0.3, "harness": 0.6, "model": 0.6, OUTDATED: 2.0}
SPREADS |= {"loop": 0.6, "task_odds": 1.0}
USUAL_SPREAD = 0.15


class Row(NamedTuple):
    """One observation."""

    features: Features
    label: bool
    weight: float = 1.0


def refit(rows: Sequence[Row], prior: Mapping[str, float], spread: float = USUAL_SPREAD) -> dict[str, float]:
    """The weights that maximise the rows' summed log-likelihood, plus a Gaussian prior around the given ones.

    `spread` is that of the weights which `SPREADS` does not name. A feature that no row has keeps the prior's weight.

    >>> refit([Row({"bias": 1}, number % 5 > 0) for number in range(200)], {"bias": 0.0})
    {'bias': 1.3448}
    """
    names = sorted(set().union(*(row.features for row in rows)))
    cells = chain.from_iterable(map(row.features.get, names, repeat(0.0)) for row in rows)
    design = np.fromiter(cells, float).reshape(len(rows), len(names))
    centre = np.array([prior.get(name, 0.0) for name in names])
    precision = np.array([SPREADS.get(name.partition(":")[0], spread) ** -2 for name in names])
    fitted = _newton(rows, design, centre, precision)
    if "evidence" in names:
        column = names.index("evidence")
        if fitted[column] < 0:  # more evidence never means less risk
            centre[column] = 0
            precision[column] = PINNED
            fitted = _newton(rows, design, centre, precision)
    learnt = {name: _rounded(weight) for name, weight in zip(names, fitted, strict=True) if name != OUTDATED}
    return {**prior, **learnt}


def _newton(rows: Sequence[Row], design: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The coefficients of least loss, by Newton's method from the prior's centre."""
    labels = np.array([row.label for row in rows], float)
    weights = np.array([row.weight for row in rows], float)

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
