"""A numbered calibration, which never changes."""

import math
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from stallwatch.monitor.record import DEFECTS, Basis

Features = dict[str, float]
"""Each is 0 for a usual session, so one that a log does not show is left out."""

FAILURE = "failure"
TARGETS = ("stuck", *DEFECTS, FAILURE)
LARGEST_BUDGET = 0.2


class Logistic(BaseModel, frozen=True):
    weights: dict[str, float]
    labels: int = 0
    basis: tuple[Basis, ...] = ("prior",)
    through: int = 0
    """The number of the last of this store's lessons that it has learnt."""

    def risk(self, features: Features) -> float:
        weights, logit = self.weights, 0.0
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


class Calibration(BaseModel, frozen=True):
    v: Literal[1] = 1
    version: int
    models: dict[str, Logistic]
    healthy: Healthy


@cache
def shipped() -> Calibration:
    return Calibration.model_validate_json(files(__package__).joinpath("shipped.json").read_bytes())
