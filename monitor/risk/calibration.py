"""A calibration: the weights of the evidence, and the coefficients that turn it into risks.

It has a number, and never changes.
"""

import math
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import STUCK, Basis
from stallwatch.monitor.risk.features import USUAL_ALERT, Features, features_of

FAILURE = "failure"
TARGETS = (STUCK, *DEFECTS, FAILURE)
"""All that has a risk."""
LARGEST_BUDGET = 0.2  # of false alarms

# The risks before any label.
WITHOUT_EVIDENCE = 0.03
AT_WARNING_EVIDENCE = 0.55
AT_USUAL_ALERT = 0.8


class Logistic(BaseModel, frozen=True):
    """The model of one target's risk."""

    weights: dict[str, float]
    labels: int = 0
    """How many it was fitted on."""
    basis: tuple[Basis, ...] = ("prior",)
    through: int = 0
    """The number of the last of this store's lessons that it has learnt."""

    @property
    def is_calibrated(self) -> bool:
        """It rests on labels, and not on the prior alone."""
        return self.labels > 0

    def risk(self, features: Features) -> float:
        weights = self.weights
        logit = 0.0
        for name, value in features.items():
            logit += weights.get(name, 0.0) * value
        return 1 / (1 + math.exp(-max(-30.0, logit)))


class Healthy(BaseModel, frozen=True):
    """How near to `stuck` healthy sessions came: each one's highest evidence, over the allowance for its length."""

    sessions: int
    highest: list[float]
    """The top of them, in falling order."""

    @classmethod
    def of(cls, maxima: list[float]) -> "Healthy":
        kept = math.ceil((len(maxima) + 1) * LARGEST_BUDGET)
        return cls(sessions=len(maxima), highest=sorted(maxima, reverse=True)[:kept])

    def threshold(self, budget: float) -> float:
        """A new healthy session lies strictly above it with a chance of `budget` at most.

        >>> Healthy.of([n / 100 for n in range(1, 100)]).threshold(0.02)
        0.98
        """
        rank = math.floor((self.sessions + 1) * budget + 1e-9)
        return self.highest[max(rank, 1) - 1]


class StuckWeights(BaseModel, frozen=True):
    """What each kind of evidence counts for toward a `stuck` alert. detectors/stuck/traits.py explains the traits."""

    by_trait: dict[str, float] = {}
    """A trait that is missing weighs 1."""
    through: int = 0
    """The number of the last of this store's lessons that they have learnt."""


class Calibration(BaseModel, frozen=True):
    """One version of all the models."""

    v: Literal[1] = 1
    version: int
    models: dict[str, Logistic]
    healthy: Healthy
    stuck_weights: StuckWeights = StuckWeights()
    origin: str = ""
    """Names the shipped calibration that it has grown from. That of the first release has no name."""

    def rebased(self, newer: "Calibration", version: int) -> "Calibration":
        """A newer shipped calibration, with all that a store's labels have taught this one."""
        learnt = {target: model for target, model in self.models.items() if model.through}
        weights = self.stuck_weights if self.stuck_weights.through else newer.stuck_weights
        return newer.model_copy(update={"version": version, "models": newer.models | learnt, "stuck_weights": weights})

    def model(self, target: str) -> Logistic:
        """A defect that is newer than this calibration has its prior."""
        return self.models.get(target) or PRIORS.models[target]


def _prior(target: str) -> Logistic:
    """The curve through the risk without evidence, and that at the evidence of a warning or an alert."""
    if target == FAILURE:
        return Logistic(weights={})
    bias = _logit(AT_USUAL_ALERT if target == STUCK else AT_WARNING_EVIDENCE)
    rise = bias - _logit(WITHOUT_EVIDENCE)
    without_evidence = features_of(target, evidence=0, steps=0, context={})["evidence"]
    return Logistic(weights={"bias": bias, "evidence": -rise / without_evidence})


def _logit(risk: float) -> float:
    return math.log(risk / (1 - risk))


PRIORS = Calibration(
    version=0, models={target: _prior(target) for target in TARGETS}, healthy=Healthy.of([USUAL_ALERT])
)
"""The calibration before any label. The shipped one starts from it."""


@cache
def shipped() -> Calibration:
    """The calibration that comes with this release."""
    return Calibration.model_validate_json(files(__package__).joinpath("shipped.json").read_bytes())
