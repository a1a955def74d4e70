"""Scores forecasts against the labels that followed."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from river import metrics, stats, utils

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.risk.quality import Bin, Quality

BINS = 10
SMALLEST_BIN = 5
SIMULATIONS = 200
RECENT = 300  # examples
DIGITS = 4


class RollingScores:
    """How well the forecasts of the last examples have done. river keeps every score that it has, which ECE is not."""

    def __init__(self, size: int = RECENT) -> None:
        self._recent: deque[TrainingExample] = deque(maxlen=size)
        self._brier = utils.Rolling(metrics.MSE, window_size=size)
        self._base_rate = utils.Rolling(stats.Mean, window_size=size)
        self._auroc = metrics.RollingROCAUC(window_size=size)  # type: ignore[no-untyped-call]

    def update(self, example: TrainingExample) -> None:
        self._recent.append(example)
        self._brier.update(float(example.label), example.forecast, example.weight)
        self._base_rate.update(float(example.label), example.weight)
        self._auroc.update(example.label, example.forecast)  # type: ignore[no-untyped-call]

    def quality(self) -> Quality:
        base_rate = self._base_rate.obj.get()
        has_both_answers = len({example.label for example in self._recent}) == 2
        reliability = _Reliability(list(self._recent))
        return Quality(
            labels=len(self._recent),
            ece=reliability.ece(),
            ece_floor=reliability.floor(),
            brier=_rounded(self._brier.obj.get()),  # type: ignore[no-untyped-call]
            base_rate_brier=_rounded(base_rate * (1 - base_rate)),
            auroc=_rounded(self._auroc.get()) if has_both_answers else None,  # type: ignore[no-untyped-call]
            bins=reliability.bins(),
        )


def quality_of(examples: Sequence[TrainingExample]) -> Quality:
    scores = RollingScores(len(examples))
    for example in examples:
        scores.update(example)
    return scores.quality()


class _Reliability:
    """Examples in bins of equal count, by their forecasts."""

    def __init__(self, examples: Sequence[TrainingExample]) -> None:
        self._risks = np.array([example.forecast for example in examples], float)
        self._labels = np.array([example.label for example in examples], float)
        self._weights = np.array([example.weight for example in examples], float)
        # Equal risks are spread over the bins at random, or the labels' order would leak in.
        self._chance = np.random.default_rng(0)
        order = np.lexsort((self._chance.random(len(examples)), self._risks))
        self._bins = np.array_split(order, max(1, min(BINS, len(examples) // SMALLEST_BIN)))

    def bins(self) -> list[Bin]:
        return [
            Bin(self._mean(self._risks, among), self._mean(self._labels, among), len(among)) for among in self._bins
        ]

    def ece(self) -> float:
        return self._error_of(self._labels)

    def floor(self) -> float:
        answers_if_calibrated = self._chance.random((SIMULATIONS, len(self._risks))) < self._risks
        return self._error_of(answers_if_calibrated)

    def _mean(self, values: np.ndarray, among: np.ndarray) -> float:
        return _rounded(np.average(values[among], weights=self._weights[among]))

    def _error_of(self, answers: np.ndarray) -> float:
        """The expected calibration error. Given several rows of answers, it is the mean over them."""
        gaps = sum(np.abs((answers[..., among] - self._risks[among]) @ self._weights[among]) for among in self._bins)
        return _rounded(np.mean(gaps) / self._weights.sum())


def _rounded(score: float | np.floating) -> float:
    """A rolling mean can come out just below 0."""
    return max(0.0, round(float(score), DIGITS))
