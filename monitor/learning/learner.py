"""The one learner. What it publishes follows from the examples and their order alone."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from river import drift, metrics

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.refit import OUTDATED, USUAL_SPREAD, Refit
from stallwatch.monitor.risk.calibration import Calibration, Healthy, Logistic

WINDOW = 1000  # examples of each target
ROUND = 10  # examples between two fits
TRIAL = 50  # the most recent examples on which a fit must do no worse
SHORTEST = 50  # however recent a drift, that many trusted examples stay current
BEFORE_DRIFT = 0.3  # the weight of the older ones
BELIEVABLE = 5.0  # nats of surprise in a run of one answer: a run that comes once in 150
DISTRUST = 1.5  # the power by which trust falls with the surprise beyond that
LEAST_CHANCE = 0.05  # no single label is taken to be less likely
FEWEST_HEALTHY = 100  # sessions, before their evidence replaces the shipped figures


class Weighed(NamedTuple):
    """An example with the weight that a fit gives it."""

    example: TrainingExample
    weight: float
    outdated: bool = False
    """From before a drift. It still tells how evidence matters, but no longer how high the risk is."""


@dataclass
class Learner:
    """Keeps the recent examples of each target, fits them after each round, and publishes a fit that is no worse."""

    prior: Calibration
    current: Calibration
    newest_version: int
    held: bool = False
    """After a rollback it goes on scoring, and publishes nothing."""
    windows: dict[str, list[TrainingExample]] = field(default_factory=dict)

    def learn(
        self, example: TrainingExample, overruled: Collection[str] = ()
    ) -> tuple[TrainingExample, Calibration | None]:
        """Returns it with its number and forecast, and the version that it has brought about, if any.

        `overruled` are the subjects of other examples that it shows to be mistakes.
        """
        target = example.target
        mistakes = set(overruled)
        same_subject = [old for old in self.windows.get(target, []) if old.subject == example.subject]
        if any(old.label != example.label for old in same_subject):
            mistakes.add(example.subject)
        was_misled = self._drop(target, mistakes)
        earlier = self.windows[target]
        number = earlier[-1].number + 1 if earlier else 1
        forecast = round(self.current.model(target).risk(example.rows[-1]), 6)
        example = example.model_copy(update={"number": number, "forecast": forecast})
        kept = (old for old in earlier if old.subject != example.subject and old.number > number - WINDOW)
        self.windows[target] = [*kept, example]
        if self.held:
            return example, None
        if was_misled:
            return example, self._publish_corrected(target)
        if number % ROUND == 0:
            return example, self._publish_if_no_worse(target)
        return example, None

    def forget(self, target: str, subjects: Collection[str]) -> Calibration | None:
        """Takes examples back. If the version in use has learnt one of them, it returns one that has not."""
        was_misled = self._drop(target, subjects)
        return self._publish_corrected(target) if was_misled and not self.held else None

    def _drop(self, target: str, subjects: Collection[str]) -> bool:
        """True if the version in use has learnt one of these."""
        window = self.windows.get(target, [])
        self.windows[target] = [example for example in window if example.subject not in subjects]
        through = self.current.model(target).through
        return any(example.subject in subjects and example.number <= through for example in window)

    def _publish_if_no_worse(self, target: str) -> Calibration | None:
        weighed = weigh(self.windows[target])
        if not _does_no_worse(weighed, self.prior.model(target), self.current.model(target)):
            return None
        return self._publish(target, weighed)

    def _publish_corrected(self, target: str) -> Calibration:
        """Fits the version in use again, on the examples as they are now."""
        window = self.windows[target]
        last_round = window[-1].number // ROUND * ROUND if window else 0
        through = min(last_round, self.current.model(target).through)
        learnt = [example for example in window if example.number <= through]
        return self._publish(target, weigh(learnt) if learnt else [])

    def _publish(self, target: str, weighed: Sequence[Weighed]) -> Calibration:
        learnt = [entry.example for entry in weighed]
        prior = self.prior.model(target)
        model = prior
        if learnt:
            model = Logistic(
                weights=fit(weighed, prior).weights,
                labels=prior.labels + len(learnt),
                basis=tuple(sorted({*prior.basis, *(example.basis for example in learnt)} - {"prior"})),
                through=learnt[-1].number,
            )
        closest_calls = [example.nearest for example in learnt if example.nearest is not None]
        healthy = Healthy.of(closest_calls) if len(closest_calls) >= FEWEST_HEALTHY else self.current.healthy
        self.newest_version += 1
        models = self.current.models | {target: model}
        self.current = Calibration(version=self.newest_version, models=models, healthy=healthy)
        return self.current


def weigh(window: Sequence[TrainingExample]) -> list[Weighed]:
    """An example counts for less if it is part of an unlikely run of one answer, or is from before a drift."""
    # Weights make up for sampling, and must not make the examples seem more than they are.
    scale = sum(example.weight for example in window) / sum(example.weight**2 for example in window)
    trust = _trust(window)
    fewest_current = int(np.searchsorted(np.cumsum(trust[::-1]), SHORTEST)) + 1
    first_current = len(window) - max(fewest_current, since_drift(window) or len(window))
    weighed = []
    for index, example in enumerate(window):
        weight = example.weight * scale * trust[index]
        if index < first_current:
            weighed.append(Weighed(example, weight * BEFORE_DRIFT, outdated=True))
        else:
            weighed.append(Weighed(example, weight))
    return weighed


def since_drift(window: Sequence[TrainingExample]) -> int | None:
    """How many examples have come since the forecasts' errors changed, if they have."""
    errors = [
        trust * (float(example.label) - example.forecast) for example, trust in zip(window, _trust(window), strict=True)
    ]
    detector = drift.ADWIN(clock=ROUND)
    start = 0
    change = None
    for end, error in enumerate(errors, 1):
        detector.update(error)
        if detector.drift_detected:  # it tells that, but only roughly when
            change = start + _turning_point(errors[start:end])
            start = end
    return None if change is None else len(window) - change


def fit(weighed: Sequence[Weighed], prior: Logistic, spread: float = USUAL_SPREAD) -> Refit:
    model = Refit(prior.weights, spread)
    for example, weight, outdated in weighed:
        for row in example.rows:
            features = row | {OUTDATED: 1} if outdated else row
            model.learn_one(features, example.label, weight * example.row_weight)
    return model


def _turning_point(values: Sequence[float]) -> int:
    """Where a series is best cut into two of different means."""
    sizes_before = np.arange(1, len(values))
    sizes_after = len(values) - sizes_before
    excess = np.cumsum(np.subtract(values, np.mean(values)))[:-1]
    return int(np.argmax(excess**2 / (sizes_before * sizes_after))) + 1


def _trust(window: Sequence[TrainingExample]) -> list[float]:
    """A long run of one answer tells how the labels were picked, so it counts for less the less likely it is."""
    trust: list[float] = []
    for _, run in groupby(window, key=lambda example: example.label):
        surprise = 0.0
        for example in run:
            trust.append((BELIEVABLE / surprise) ** DISTRUST if surprise > BELIEVABLE else 1.0)
            chance = example.forecast if example.label else 1 - example.forecast
            surprise -= math.log(max(LEAST_CHANCE, chance))
    return trust


def _does_no_worse(weighed: Sequence[Weighed], prior: Logistic, current: Logistic) -> bool:
    """On examples that neither has seen: each half of the recent ones is forecast by a fit without that half."""
    recent = [entry for entry in weighed[-TRIAL:] if entry.example.number > current.through]
    new_loss = metrics.LogLoss()  # type: ignore[no-untyped-call]
    current_loss = metrics.LogLoss()  # type: ignore[no-untyped-call]
    for half in (recent[::2], recent[1::2]):
        left_out = {entry.example.number for entry in half}
        trial = fit([entry for entry in weighed if entry.example.number not in left_out], prior)
        for example, weight, _ in half:
            for row in example.rows:
                new_loss.update(example.label, trial.predict_proba_one(row)[True], weight)
                current_loss.update(example.label, current.risk(row), weight)
    return bool(new_loss.get() <= current_loss.get())  # type: ignore[no-untyped-call]
