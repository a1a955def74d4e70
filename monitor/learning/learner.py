"""The one learner. What it publishes follows from the examples and their order alone."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from river import metrics

from stallwatch.monitor.learning.demands import Demand
from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.refit import OUTDATED, USUAL_SPREAD, Row, refit
from stallwatch.monitor.learning.weights import fit_weights, misfit_of
from stallwatch.monitor.learning.window import Weighed, Window
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.risk.calibration import Calibration, Healthy, Logistic, StuckWeights
from stallwatch.monitor.risk.quality import ROUND

TRIAL = 50  # the most recent examples on which a fit must do no worse
FEWEST_HEALTHY = 100  # sessions, before their evidence replaces the shipped figures

Changes = dict[str, Any]
"""Fields of a calibration."""


@dataclass
class Learner:
    """Keeps the recent examples of each target, fits them after each round, and publishes a fit that is no worse.

    Every target has a model of its risk. The labels of `stuck` also move the weights of its evidence, and so decide
    what alerts.
    """

    prior: Calibration
    current: Calibration
    newest_version: int
    held: bool = False
    """After a rollback it goes on scoring, and publishes nothing."""
    anchors: Sequence[Demand] = ()
    """What the weights of `stuck` must go on doing, beside what the labels ask."""
    windows: defaultdict[str, Window] = field(default_factory=lambda: defaultdict(Window))

    def learn(
        self, example: TrainingExample, overruled: Collection[str] = ()
    ) -> tuple[TrainingExample, Calibration | None]:
        """Returns it with its number and forecast, and the version that it has brought about, if any.

        `overruled` are the subjects of other examples that it shows to be mistakes.
        """
        target = example.target
        window = self.windows[target]
        mistakes = set(overruled)
        if any(old.subject == example.subject and old.label != example.label for old in window.examples):
            mistakes.add(example.subject)
        was_misled = self._drop(target, mistakes)
        forecast = round(self.current.model(target).risk(example.rows[-1]), 6)
        example = example.model_copy(update={"number": window.next_number, "forecast": forecast})
        window.add(example)
        if self.held:
            return example, None
        if was_misled:
            return example, self._publish_corrected(target)
        if example.number % ROUND == 0:
            return example, self._publish_if_no_worse(target)
        return example, None

    def forget(self, target: str, subjects: Collection[str]) -> Calibration | None:
        """Takes examples back. If the version in use has learnt one of them, it returns one that has not."""
        was_misled = self._drop(target, subjects)
        return self._publish_corrected(target) if was_misled and not self.held else None

    def _drop(self, target: str, subjects: Collection[str]) -> bool:
        """True if the version in use has learnt one of these."""
        through = self.current.model(target).through
        if target == STUCK:
            through = max(through, self.current.stuck_weights.through)
        return any(example.number <= through for example in self.windows[target].remove(subjects))

    def _publish_if_no_worse(self, target: str) -> Calibration | None:
        window = self.windows[target]
        changes: Changes = {}
        if self._risk_does_no_worse(target, window.weighed()):
            changes |= self._fit_risk(target, window)
        if target == STUCK:
            weights = self._fit_weights(window.examples)
            has_moved = weights.by_trait != self.current.stuck_weights.by_trait
            if has_moved and self._weights_do_no_worse(window.examples):
                changes["stuck_weights"] = weights
        return self._publish(changes) if changes else None

    def _publish_corrected(self, target: str) -> Calibration:
        """Fits the version in use again, on the examples as they are now."""
        examples = self.windows[target].examples
        last_round = examples[-1].number // ROUND * ROUND if examples else 0

        def learnt(through: int) -> list[TrainingExample]:
            return [example for example in examples if example.number <= min(through, last_round)]

        changes = self._fit_risk(target, Window(learnt(self.current.model(target).through)))
        if target == STUCK:
            changes["stuck_weights"] = self._fit_weights(learnt(self.current.stuck_weights.through))
        return self._publish(changes)

    def _publish(self, changes: Changes) -> Calibration:
        self.newest_version += 1
        self.current = self.current.model_copy(update=changes | {"version": self.newest_version})
        return self.current

    def _fit_risk(self, target: str, window: Window) -> Changes:
        learnt = window.examples
        prior = self.prior.model(target)
        model = prior
        if learnt:
            model = Logistic(
                weights=fit(window.weighed(), prior).weights,
                labels=prior.labels + len(learnt),
                basis=tuple(sorted({*prior.basis, *(example.basis for example in learnt)} - {"prior"})),
                through=learnt[-1].number,
            )
        closest_calls = [example.nearest for example in learnt if example.nearest is not None]
        healthy = Healthy.of(closest_calls) if len(closest_calls) >= FEWEST_HEALTHY else self.current.healthy
        return {"models": self.current.models | {target: model}, "healthy": healthy}

    def _fit_weights(self, examples: Sequence[TrainingExample]) -> StuckWeights:
        """A run of one answer counts in full here: marking many alerts of one kind is how a team asks for quiet."""
        prior = self.prior.stuck_weights
        demands = _demands_of(examples)
        if not demands:
            return prior
        by_trait = fit_weights([*demands, *self.anchors], prior.by_trait)
        return StuckWeights(by_trait=by_trait, through=examples[-1].number) if by_trait != prior.by_trait else prior

    def _risk_does_no_worse(self, target: str, weighed: Sequence[Weighed]) -> bool:
        current = self.current.model(target)
        new_loss = metrics.LogLoss()  # type: ignore[no-untyped-call]
        current_loss = metrics.LogLoss()  # type: ignore[no-untyped-call]
        for left_out in _trials([entry.example for entry in weighed], current.through):
            trial = fit([entry for entry in weighed if entry.example.number not in left_out], self.prior.model(target))
            for example, weight, _ in weighed:
                for row in example.rows if example.number in left_out else ():
                    new_loss.update(example.label, trial.risk(row), weight)
                    current_loss.update(example.label, current.risk(row), weight)
        return bool(new_loss.get() <= current_loss.get())  # type: ignore[no-untyped-call]

    def _weights_do_no_worse(self, examples: Sequence[TrainingExample]) -> bool:
        current = self.current.stuck_weights
        gain = 0.0
        for left_out in _trials(examples, current.through):
            trial = self._fit_weights([example for example in examples if example.number not in left_out])
            unseen = _demands_of([example for example in examples if example.number in left_out])
            gain += misfit_of(unseen, current.by_trait) - misfit_of(unseen, trial.by_trait)
        return gain >= 0


def fit(weighed: Sequence[Weighed], prior: Logistic, spread: float = USUAL_SPREAD) -> Logistic:
    rows = [
        Row(features | {OUTDATED: 1} if outdated else features, example.label, weight * example.row_weight)
        for example, weight, outdated in weighed
        for features in example.rows
    ]
    return Logistic(weights=refit(rows, prior.weights, spread))


def _trials(examples: Sequence[TrainingExample], through: int) -> Iterator[set[int]]:
    """Two halves of the recent examples that the version in use has not seen. Each judges a fit without it."""
    recent = [example.number for example in examples[-TRIAL:] if example.number > through]
    yield set(recent[::2])
    yield set(recent[1::2])


def _demands_of(examples: Sequence[TrainingExample]) -> list[Demand]:
    return [example.demand for example in examples if example.demand]
