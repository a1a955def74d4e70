"""The one learner. What it publishes follows from the lessons and their order alone."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from river import drift, metrics

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.refit import OUTDATED, Refit
from stallwatch.monitor.risk.calibration import Calibration, Healthy, Logistic

WINDOW = 1000  # lessons of each target
ROUND = 10  # lessons between two fits
TRIAL = 50  # the most recent lessons on which a fit must do no worse
SHORTEST = 50  # however recent a drift, that many trusted lessons stay current
BEFORE_DRIFT = 0.3  # the weight of the older ones
BELIEVABLE = 5.0  # nats of surprise in a run of one answer: a run that comes once in 150
FEWEST_HEALTHY = 100


class Weighed(NamedTuple):
    lesson: TrainingExample
    weight: float
    outdated: bool = False
    """From before a drift. It still tells how evidence matters, but no longer how high the risk is."""


@dataclass
class Learner:
    prior: Calibration
    current: Calibration
    newest_version: int
    held: bool = False
    """After a rollback it goes on scoring, and publishes nothing."""
    windows: dict[str, list[TrainingExample]] = field(default_factory=dict)

    def learn(
        self, lesson: TrainingExample, overruled: Collection[str] = ()
    ) -> tuple[TrainingExample, Calibration | None]:
        """Returns it with its number and forecast, and the version that it has brought about, if any.

        `overruled` are the subjects of other lessons that it shows to be mistakes.
        """
        target = lesson.target
        mistakes = set(overruled)
        if any(old.subject == lesson.subject and old.label != lesson.label for old in self.windows.get(target, [])):
            mistakes.add(lesson.subject)
        was_misled = self._drop(target, mistakes)
        earlier = self.windows[target]
        number = earlier[-1].number + 1 if earlier else 1
        forecast = round(self.current.model(target).risk(lesson.rows[-1]), 6)
        lesson = lesson.model_copy(update={"number": number, "forecast": forecast})
        kept = (old for old in earlier if old.subject != lesson.subject and old.number > number - WINDOW)
        self.windows[target] = [*kept, lesson]
        if self.held:
            return lesson, None
        if was_misled:
            return lesson, self._publish_corrected(target)
        return lesson, None if number % ROUND else self._publish_if_no_worse(target)

    def forget(self, target: str, subjects: Collection[str]) -> Calibration | None:
        """Takes lessons back. If the version in use has learnt one of them, it returns one that has not."""
        was_misled = self._drop(target, subjects)
        return self._publish_corrected(target) if was_misled and not self.held else None

    def _drop(self, target: str, subjects: Collection[str]) -> bool:
        """True if the version in use has learnt one of these."""
        window = self.windows.get(target, [])
        self.windows[target] = [lesson for lesson in window if lesson.subject not in subjects]
        through = self.current.model(target).through
        return any(lesson.subject in subjects and lesson.number <= through for lesson in window)

    def _publish_if_no_worse(self, target: str) -> Calibration | None:
        window = self.windows[target]
        weighed = weigh(window)
        if not _does_no_worse(weighed, self.prior.model(target), self.current.model(target)):
            return None
        return self._publish(target, weighed)

    def _publish_corrected(self, target: str) -> Calibration:
        """Fits the version in use again, on the lessons as they are now."""
        window = self.windows[target]
        last_round = window[-1].number // ROUND * ROUND if window else 0
        through = min(last_round, self.current.model(target).through)
        learnt = [lesson for lesson in window if lesson.number <= through]
        return self._publish(target, weigh(learnt) if learnt else [])

    def _publish(self, target: str, weighed: Sequence[Weighed]) -> Calibration:
        learnt = [entry.lesson for entry in weighed]
        model = prior = self.prior.model(target)
        if learnt:
            model = Logistic(
                weights=fit(weighed, prior).weights,
                labels=prior.labels + len(learnt),
                basis=tuple(sorted({*prior.basis, *(lesson.basis for lesson in learnt)} - {"prior"})),
                through=learnt[-1].number,
            )
        maxima = [lesson.nearest for lesson in learnt if lesson.nearest is not None]
        healthy = Healthy.of(maxima) if len(maxima) >= FEWEST_HEALTHY else self.current.healthy
        self.newest_version += 1
        models = self.current.models | {target: model}
        self.current = Calibration(version=self.newest_version, models=models, healthy=healthy)
        return self.current


def weigh(window: Sequence[TrainingExample]) -> list[Weighed]:
    # Weights make up for sampling, and must not make the lessons seem more than they are.
    scale = sum(lesson.weight for lesson in window) / sum(lesson.weight**2 for lesson in window)
    trust = _trust(window)
    fewest = int(np.searchsorted(np.cumsum(trust[::-1]), SHORTEST)) + 1
    old = len(window) - max(fewest, since_drift(window) or len(window))
    return [
        Weighed(lesson, lesson.weight * scale * trust[at] * (BEFORE_DRIFT if at < old else 1), at < old)
        for at, lesson in enumerate(window)
    ]


def since_drift(window: Sequence[TrainingExample]) -> int | None:
    """How many lessons have come since the forecasts' errors changed, if they have."""
    errors = [trust * (lesson.label - lesson.forecast) for lesson, trust in zip(window, _trust(window), strict=True)]
    detector, start, change = drift.ADWIN(clock=ROUND), 0, None
    for end, error in enumerate(errors, 1):
        detector.update(error)
        if detector.drift_detected:  # it tells that, but only roughly when
            change, start = start + _turning_point(errors[start:end]), end
    return None if change is None else len(window) - change


def fit(weighed: Sequence[Weighed], prior: Logistic, spread: float = 0.15) -> Refit:
    model = Refit(prior.weights, spread)
    for lesson, weight, outdated in weighed:
        for row in lesson.rows:
            model.learn_one(row | {OUTDATED: 1} if outdated else row, lesson.label, weight * lesson.row_weight)
    return model


def _turning_point(values: Sequence[float]) -> int:
    """Where a series is best cut into two of different means."""
    before = np.arange(1, len(values))
    excess = np.cumsum(np.subtract(values, np.mean(values)))[:-1]
    return int(np.argmax(excess**2 / (before * (len(values) - before)))) + 1


def _trust(window: Sequence[TrainingExample]) -> list[float]:
    """A long run of one answer tells how the labels were picked, so it counts for less the less likely it is."""
    trust, surprise = [], 0.0
    for before, lesson in zip([None, *window], window, strict=False):
        surprise = surprise if before and before.label == lesson.label else 0
        trust.append(min(1, BELIEVABLE / surprise) ** 1.5 if surprise else 1)
        surprise -= math.log(max(0.05, lesson.forecast if lesson.label else 1 - lesson.forecast))
    return trust


def _does_no_worse(weighed: Sequence[Weighed], prior: Logistic, current: Logistic) -> bool:
    """On lessons that neither has seen: each half of the recent ones is forecast by a fit without that half."""
    recent = [entry for entry in weighed[-TRIAL:] if entry.lesson.number > current.through]
    new, old = metrics.LogLoss(), metrics.LogLoss()  # type: ignore[no-untyped-call]
    for half in (recent[::2], recent[1::2]):
        left_out = {lesson.number for lesson, *_ in half}
        trial = fit([entry for entry in weighed if entry.lesson.number not in left_out], prior)
        for lesson, weight, _ in half:
            for row in lesson.rows:
                new.update(lesson.label, trial.predict_proba_one(row)[True], weight)
                old.update(lesson.label, current.risk(row), weight)
    return bool(new.get() <= old.get())  # type: ignore[no-untyped-call]
