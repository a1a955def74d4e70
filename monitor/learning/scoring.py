"""Scores forecasts against the labels that followed."""

from collections.abc import Sequence

import numpy as np

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.learner import since_drift
from stallwatch.monitor.risk.quality import Bin, Quality

BINS = 10
SMALLEST_BIN = 5
SIMULATIONS = 200
RECENT = 300


def quality_of(lessons: Sequence[TrainingExample]) -> Quality:
    risks, labels, weights = (
        np.array(c, float) for c in zip(*((e.forecast, e.label, e.weight) for e in lessons), strict=True)
    )
    # Of equal count. Equal risks are spread over the bins at random, or the labels' order would leak in.
    chance = np.random.default_rng(0)
    order = np.lexsort((chance.random(len(risks)), risks))
    bins = np.array_split(order, max(1, min(BINS, len(risks) // SMALLEST_BIN)))

    def mean(values: np.ndarray, among: np.ndarray = order) -> float:
        return round(float(np.average(values[among], weights=weights[among])), 4)

    def ece(answers: np.ndarray) -> float:
        gaps = sum(np.abs((answers[..., among] - risks[among]) @ weights[among]) for among in bins)
        return round(float(np.mean(gaps) / weights.sum()), 4)

    return Quality(
        labels=len(risks),
        ece=ece(labels),
        ece_floor=ece(chance.random((SIMULATIONS, len(risks))) < risks),
        brier=mean((risks - labels) ** 2),
        base_rate_brier=mean((mean(labels) - labels) ** 2),
        bins=[Bin(mean(risks, among), mean(labels, among), len(among)) for among in bins],
    )


def recent_quality(window: Sequence[TrainingExample]) -> Quality:
    drifting = (since_drift(window) or RECENT) < RECENT
    return quality_of(window[-RECENT:]).model_copy(update={"drifting": drifting})
