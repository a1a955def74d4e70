"""A Bayesian fit of the value along a run: level, but for a few jumps. It guides the search, and proves nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stallwatch.batch.attribution.power import dispersion
from stallwatch.batch.stats import LEVEL, Outcomes

Floats = NDArray[np.float64]

LEVELS = np.linspace(0, 1, 101)
_CHANCES = np.clip(LEVELS, 0.002, 0.998)  # so that one odd outcome rules nothing out


def log_likelihood(sample: Outcomes, spread: float) -> Floats:
    """At each of LEVELS. Fractions that vary little count for more than 0/1 outcomes."""
    passes = sum(sample)
    return np.asarray((passes * np.log(_CHANCES) + (len(sample) - passes) * np.log1p(-_CHANCES)) / spread)


@dataclass(frozen=True)
class Curve:
    """What the replays so far say of the value after each prefix.

    >>> curve = Curve.fit([[1, 1, 1, 1]] * 3 + [[0, 0, 0, 0]] * 3)
    >>> int(curve.jump_chance.argmax()) + 1, bool(curve.jump[2] < -0.8)
    (3, True)
    """

    belief: Floats
    """For each prefix, the probability of each of LEVELS."""
    jump_chance: Floats
    """For each step, the probability that the value changes there."""
    jump: Floats
    """For each step, the expected change if there is one."""
    spread: float
    """The `dispersion` of the outcomes."""

    @classmethod
    def fit(cls, outcomes: Sequence[Outcomes], skipped: int = 0) -> "Curve":
        """From each prefix's outcomes, by the forward-backward algorithm. About one jump a run is expected.

        The outcomes begin after `skipped` prefixes, which get the value of the first and have no jump.
        """
        spread = dispersion(outcomes)
        prior = 1 / (len(outcomes) + 2)
        logs = np.array([log_likelihood(sample, spread) for sample in outcomes])
        evidence = np.exp(logs - logs.max(axis=1, keepdims=True))
        forward = _filtered(evidence, prior)
        backward = _filtered(evidence[::-1], prior)[::-1]
        belief = forward.copy()
        belief[:-1] *= _stepped(backward[1:], prior)
        jumps = prior / len(LEVELS)
        stays = (1 - prior) * (forward[:-1] * backward[1:]).sum(axis=1)
        jump = (backward[1:] - forward[:-1]) @ LEVELS
        belief = np.pad(belief / belief.sum(axis=1, keepdims=True), [(skipped, 0), (0, 0)], "edge")
        return cls(belief, np.pad(jumps / (jumps + stays), (skipped, 0)), np.pad(jump, (skipped, 0)), spread)

    @property
    def mean(self) -> Floats:
        return self.belief @ LEVELS

    @property
    def variance(self) -> Floats:
        return np.maximum(self.belief @ LEVELS**2 - self.mean**2, 0)

    def band(self, prefix: int) -> tuple[float, float, float]:
        """The median, and the ends of the 95% credible band."""
        places = np.searchsorted(self.belief[prefix].cumsum(), [0.5, LEVEL / 2, 1 - LEVEL / 2])
        median, low, high = LEVELS[places].tolist()
        half_a_level = LEVELS[1] / 2
        return median, max(0, low - half_a_level), min(1, high + half_a_level)


def _stepped(belief: Floats, prior: float) -> Floats:
    """The belief one step on, where the value jumps to any level with the probability `prior`."""
    return (1 - prior) * belief + prior / len(LEVELS)


def _filtered(evidence: Floats, prior: float) -> Floats:
    """For each prefix, the belief from its own evidence and all that comes before it."""
    beliefs = np.empty_like(evidence)
    ahead = np.ones(len(LEVELS))
    for prefix, weights in enumerate(evidence):
        belief = ahead * weights
        beliefs[prefix] = belief / belief.sum()
        ahead = _stepped(beliefs[prefix], prior)
    return beliefs
