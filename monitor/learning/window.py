"""The recent examples of one target, with the drift detector and the scores that have followed them."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from river import drift

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.scoring import RECENT, RollingScores
from stallwatch.monitor.risk.quality import Quality

LARGEST = 1000  # examples
LET_GO = 250  # of the oldest at once, when it is full
CHECK_DRIFT_EVERY = 10  # examples
SHORTEST = 50  # however recent a drift, that many trusted examples stay current
BEFORE_DRIFT = 0.3  # the weight of the older ones
BELIEVABLE = 5.0  # nats of surprise in a run of one answer: a run that comes once in 150
DISTRUST = 1.5  # the power by which trust falls with the surprise beyond that
LEAST_CHANCE = 0.05  # no single label is taken to be less likely


class Weighed(NamedTuple):
    """An example with the weight that a fit gives it."""

    example: TrainingExample
    weight: float
    outdated: bool = False
    """From before a drift. It still tells how evidence matters, but no longer how high the risk is."""


class Window:
    """The drift detector and the scores see each example once, as it comes, and last from one fit to the next.

    A detector cannot take an example back. So when examples leave, those that remain are played to a new one. That
    makes the state a function of the examples alone, and another process can take over from the journal.
    """

    def __init__(self, examples: Sequence[TrainingExample] = ()) -> None:
        """`examples` are numbered, and in order."""
        self._start(_within_reach(examples, examples[-1].number) if examples else [])

    @property
    def next_number(self) -> int:
        return self.examples[-1].number + 1 if self.examples else 1

    def add(self, example: TrainingExample) -> None:
        """It replaces an earlier one on the same subject."""
        kept = [old for old in _within_reach(self.examples, example.number) if old.subject != example.subject]
        if len(kept) < len(self.examples):
            self._start(kept)
        self._follow(example)

    def remove(self, subjects: Collection[str]) -> list[TrainingExample]:
        """Returns those that it had."""
        removed = [example for example in self.examples if example.subject in subjects]
        if removed:
            self._start([example for example in self.examples if example.subject not in subjects])
        return removed

    def quality(self) -> Quality:
        """That of the last examples, and whether a drift lies among them."""
        drifting = self._change is not None and len(self.examples) - self._change < RECENT
        return self._scores.quality().model_copy(update={"drifting": drifting})

    def weighed(self) -> list[Weighed]:
        """An example counts for less if it is part of an unlikely run of one answer, or is from before a drift."""
        if not self.examples:
            return []
        # Weights make up for sampling, and must not make the examples seem more than they are.
        scale = sum(example.weight for example in self.examples) / sum(example.weight**2 for example in self.examples)
        fewest_current = int(np.searchsorted(np.cumsum(self._trust[::-1]), SHORTEST)) + 1
        first_current = min(len(self.examples) - fewest_current, self._change or 0)
        weighed = []
        for index, example in enumerate(self.examples):
            weight = example.weight * scale * self._trust[index]
            if index < first_current:
                weighed.append(Weighed(example, weight * BEFORE_DRIFT, outdated=True))
            else:
                weighed.append(Weighed(example, weight))
        return weighed

    def _start(self, examples: Iterable[TrainingExample]) -> None:
        self.examples: list[TrainingExample] = []
        self._scores = RollingScores()
        self._detector = drift.ADWIN(clock=CHECK_DRIFT_EVERY)
        self._errors: list[float] = []
        """Those that the detector has seen since it last found a drift."""
        self._change: int | None = None
        """The index of the first example after the last drift."""
        self._trust: list[float] = []
        self._surprise = 0.0
        """Of the present run of one answer."""
        for example in examples:
            self._follow(example)

    def _follow(self, example: TrainingExample) -> None:
        trust = self._trust_in(example)
        self.examples.append(example)
        self._trust.append(trust)
        self._scores.update(example)
        self._errors.append(trust * (float(example.label) - example.forecast))
        self._detector.update(self._errors[-1])
        if self._detector.drift_detected:  # it tells that, but only roughly when
            self._change = len(self.examples) - len(self._errors) + _turning_point(self._errors)
            self._errors = []

    def _trust_in(self, example: TrainingExample) -> float:
        """A long run of one answer tells how the labels were picked, so it counts for less the less likely it is."""
        if self.examples and self.examples[-1].label != example.label:
            self._surprise = 0.0
        trust: float = (BELIEVABLE / self._surprise) ** DISTRUST if self._surprise > BELIEVABLE else 1.0
        chance = example.forecast if example.label else 1 - example.forecast
        self._surprise -= math.log(max(LEAST_CHANCE, chance))
        return trust


def _within_reach(examples: Sequence[TrainingExample], newest: int) -> list[TrainingExample]:
    too_old = math.ceil(newest / LET_GO) * LET_GO - LARGEST
    return [example for example in examples if example.number > too_old]


def _turning_point(values: Sequence[float]) -> int:
    """Where a series is best cut into two of different means."""
    sizes_before = np.arange(1, len(values))
    sizes_after = len(values) - sizes_before
    excess = np.cumsum(np.subtract(values, np.mean(values)))[:-1]
    return int(np.argmax(excess**2 / (sizes_before * sizes_after))) + 1
