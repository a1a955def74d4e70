"""Scores forecasts against the labels that followed."""

from collections.abc import Sequence

import numpy as np

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.learner import since_drift
from stallwatch.monitor.risk.quality import Bin, Quality

BINS = 10
SMALLEST_BIN = 5
SIMULATIONS = 200
RECENT = 300  # examples


def quality_of(examples: Sequence[TrainingExample]) -> Quality:
    """How well the examples' forecasts were calibrated."""
    risks = np.array([example.forecast for example in examples], float)
    labels = np.array([example.label for example in examples], float)
    weights = np.array([example.weight for example in examples], float)
    # The bins are of equal count. Equal risks are spread over them at random, or the labels' order would leak in.
    chance = np.random.default_rng(0)
    order = np.lexsort((chance.random(len(risks)), risks))
    bins = np.array_split(order, max(1, min(BINS, len(risks) // SMALLEST_BIN)))

    def mean(values: np.ndarray, among: np.ndarray = order) -> float:
        return round(float(np.average(values[among], weights=weights[among])), 4)

    def ece(answers: np.ndarray) -> float:
        """The expected calibration error. Given several rows of answers, it is the mean over them."""
        gaps = sum(np.abs((answers[..., among] - risks[among]) @ weights[among]) for among in bins)
        return round(float(np.mean(gaps) / weights.sum()), 4)

    answers_if_calibrated = chance.random((SIMULATIONS, len(risks))) < risks
    return Quality(
        labels=len(risks),
        ece=ece(labels),
        ece_floor=ece(answers_if_calibrated),
        brier=mean((risks - labels) ** 2),
        base_rate_brier=mean((mean(labels) - labels) ** 2),
        bins=[Bin(mean(risks, among), mean(labels, among), len(among)) for among in bins],
    )


def recent_quality(window: Sequence[TrainingExample]) -> Quality:
    """That of the last examples, and whether a drift lies among them."""
    drifting = (since_drift(window) or RECENT) < RECENT
    return quality_of(window[-RECENT:]).model_copy(update={"drifting": drifting})
