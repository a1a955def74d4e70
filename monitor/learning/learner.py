"""The one learner. What it publishes follows from the lessons and their order alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from river import drift, metrics

from stallwatch.monitor.calibration import Calibration, Logistic
from stallwatch.monitor.calibration.model import Healthy
from stallwatch.monitor.learning.lessons import Lesson
from stallwatch.monitor.learning.refit import Refit

WINDOW = 1000  # lessons of each target
ROUND = 10  # lessons between two fits
TRIAL = 50  # the most recent lessons on which a fit must do no worse
SHORTEST = 100  # a drift leaves that many lessons their whole weight
BEFORE_DRIFT = 0.2  # the weight of the older ones
BELIEVABLE = 5.0  # nats of surprise in a run of one answer: a run that comes once in 150
FEWEST_HEALTHY = 100


class Weighed(NamedTuple):
    lesson: Lesson
    weight: float


@dataclass
class Learner:
    prior: Calibration
    current: Calibration
    newest_version: int
    held: bool = False
    """After a rollback it goes on scoring, and publishes nothing."""
    windows: dict[str, list[Lesson]] = field(default_factory=dict)

    def learn(self, lesson: Lesson) -> tuple[Lesson, Calibration | None]:
        """Returns it with its number and forecast, and the version that it has brought about, if any."""
        target, earlier = lesson.target, self.windows.get(lesson.target, [])
        number = earlier[-1].number + 1 if earlier else 1
        forecast = round(self.current.models[target].risk(lesson.rows[-1]), 6)
        lesson = lesson.model_copy(update={"number": number, "forecast": forecast})
        kept = (old for old in earlier if old.subject != lesson.subject and old.number > number - WINDOW)
        self.windows[target] = [*kept, lesson]
        return lesson, None if self.held or number % ROUND else self._publish(target)

    def _publish(self, target: str) -> Calibration | None:
        window, prior = self.windows[target], self.prior.models[target]
        weighed = weigh(window)
        if not _does_no_worse(weighed, prior, self.current.models[target]):
            return None
        model = Logistic(
            weights=fit(weighed, prior).weights,
            labels=prior.labels + len(window),
            basis=tuple(sorted({*prior.basis, *(lesson.basis for lesson in window)} - {"prior"})),
            through=window[-1].number,
        )
        maxima = [lesson.nearest for lesson in window if lesson.nearest is not None]
        healthy = Healthy.of(maxima) if len(maxima) >= FEWEST_HEALTHY else self.current.healthy
        self.newest_version += 1
        models = self.current.models | {target: model}
        self.current = Calibration(version=self.newest_version, models=models, healthy=healthy)
        return self.current


def weigh(window: Sequence[Lesson]) -> list[Weighed]:
    # Weights make up for sampling, and must not make the lessons seem more than they are.
    scale = sum(lesson.weight for lesson in window) / sum(lesson.weight**2 for lesson in window)
    recent = len(window) - max(SHORTEST, since_drift(window) or len(window))
    return [
        Weighed(lesson, lesson.weight * scale * trust * (1 if at >= recent else BEFORE_DRIFT))
        for at, (lesson, trust) in enumerate(zip(window, _trust(window), strict=True))
    ]


def since_drift(window: Sequence[Lesson]) -> int | None:
    """How many lessons have come since the forecasts' errors changed, if they have."""
    detector = drift.ADWIN(clock=ROUND)
    found, since = False, 0
    for lesson, trust in zip(window, _trust(window), strict=True):
        detector.update(trust * (lesson.label - lesson.forecast))
        found, since = (True, int(detector.width)) if detector.drift_detected else (found, since + 1)
    return since if found else None


def fit(weighed: Sequence[Weighed], prior: Logistic, spread: float = 0.15) -> Refit:
    model = Refit(prior.weights, spread)
    for lesson, weight in weighed:
        for row in lesson.rows:
            model.learn_one(row, lesson.label, weight * lesson.row_weight)
    return model


def _trust(window: Sequence[Lesson]) -> list[float]:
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
        left_out = {lesson.number for lesson, _ in half}
        trial = fit([entry for entry in weighed if entry.lesson.number not in left_out], prior)
        for lesson, weight in half:
            for row in lesson.rows:
                new.update(lesson.label, trial.predict_proba_one(row)[True], weight)
                old.update(lesson.label, current.risk(row), weight)
    return bool(new.get() <= old.get())  # type: ignore[no-untyped-call]
