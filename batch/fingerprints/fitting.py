"""Learns a model from runs. Whatever is chosen from the data is chosen anew inside each fold.

The folds are split by task. The vocabulary has the smallest size whose log loss is within one standard error of the
best.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

from stallwatch.batch.fingerprints.features import Behaviour
from stallwatch.batch.fingerprints.model import SIZES, FingerprintModel, Probe, Score, Territory, Validation
from stallwatch.batch.fingerprints.traits import describe
from stallwatch.batch.fingerprints.vocabulary import ATOMS, Floats, Vocabulary
from stallwatch.batch.runs.habits import HABITS
from stallwatch.batch.runs.run import Run, roots
from stallwatch.batch.stats import share
from stallwatch.monitor.errors import UserError

FOLDS = 5  # for the validation
INNER_FOLDS = 3  # for choosing the size and the penalty
LOOSENESS = (10, 3, 30, 100)  # the inverse of the L2 penalty; the size is chosen with the first
KNOWN = 0.95  # the share of known agents' unseen runs that are not called unknown
BORROWED_RUNS = 10  # a config's variances start from all configs', with this weight
LEAST_VARIANCE = 1e-3  # or one step of a kind that a config never took would make a stranger
NEVER = -50.0  # the intercept of a config that a fold's training runs lack

Rows = NDArray[np.intp]


def usable(runs: Sequence[Run]) -> list[Run]:
    return [run for run in roots(runs) if run.record.config and run.trace.atoms]


def fit(runs: Sequence[Run]) -> FingerprintModel:
    runs = usable(runs)
    configs = sorted({str(run.record.config) for run in runs})
    if len(configs) < 2:
        found = f"all are {configs[0]}" if configs else "none has both a config and a step"
        raise UserError(f"Telling agents apart needs runs of two configs or more, but {found}; see --manifest.")
    # Rare configs and unfinished iterations are expected, and the validation shows what they cost.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        fitter = _Fitter(runs, configs)
        size, vocabulary, probe = fitter.learn(fitter.everything)
        validation = fitter.validate()
    agents, distances = describe(runs, configs, size)
    return FingerprintModel(
        v=1,
        agents=agents,
        atoms=ATOMS,
        habits=HABITS,
        size=size,
        merges=vocabulary.merges,
        vocabulary=vocabulary.hash,
        probe=probe,
        territory=fitter.territory(fitter.everything),
        farthest=fitter.farthest(),
        validation=validation,
        distances=distances,
    )


class _Fitter:
    """The runs to learn from. Its methods take `Rows`, which say which of the runs they may see."""

    def __init__(self, runs: Sequence[Run], configs: list[str]) -> None:
        self.everything = np.arange(len(runs))
        self._behaviour = Behaviour([run.trace for run in runs])
        self._classes = len(configs)
        self._truth = np.array([configs.index(str(run.record.config)) for run in runs])
        self._tasks = np.array([run.task for run in runs])
        with warnings.catch_warnings(action="ignore"):
            self._outer = self._folds(self.everything, FOLDS)

    def learn(self, rows: Rows) -> tuple[int, Vocabulary, Probe]:
        size, looseness = self._choose(rows)
        vocabulary = Vocabulary.induce(self._sessions(rows), size)
        return size, vocabulary, self._probe(self._behaviour.features(vocabulary), rows, looseness)

    def validate(self) -> Validation | None:
        if not self._outer:
            return None

        def probe(train: Rows) -> Floats:
            _, vocabulary, learnt = self.learn(train)
            return learnt.probabilities(self._behaviour.features(vocabulary))

        def baseline(features: Floats) -> Score:
            return self._score(self._guesses(lambda train: self._probe(features, train).probabilities(features)))

        guesses = self._guesses(probe)
        confusion = np.zeros((self._classes, self._classes), dtype=int)
        np.add.at(confusion, (self._truth, guesses), 1)
        return Validation(
            folds=len(self._outer),
            scores={
                "probe": self._score(guesses),
                "atoms alone": baseline(self._behaviour.atoms),
                "length alone": baseline(self._behaviour.length),
                "commonest config": self._score(np.full_like(guesses, np.bincount(self._truth).argmax())),
            },
            confusion=confusion.tolist(),
        )

    def territory(self, rows: Rows) -> Territory:
        truth = self._truth[rows]
        groups = [self._behaviour.manner[rows[truth == config]] for config in np.unique(truth)]
        squares = [group.var(axis=0) * len(group) for group in groups]
        borrowed = BORROWED_RUNS * sum(squares) / len(rows)
        variances = [(own + borrowed) / (len(g) + BORROWED_RUNS) for own, g in zip(squares, groups, strict=True)]
        return Territory(
            centres=np.round([group.mean(axis=0) for group in groups], 5).tolist(),
            variances=np.round(np.add(variances, LEAST_VARIANCE), 7).tolist(),
        )

    def farthest(self) -> float:
        folds = self._outer or [(self.everything, self.everything)]
        unseen = [self.territory(train).distance(self._behaviour.manner[test]) for train, test in folds]
        # Under one standard deviation nothing is strange, even where the known runs are all alike.
        return max(1.0, round(float(np.quantile(np.concatenate(unseen), KNOWN, method="higher")), 4))

    def _choose(self, rows: Rows) -> tuple[int, float]:
        """The smallest size within one standard error of the best log loss, and then the best penalty."""
        folds = self._folds(rows, INNER_FOLDS)
        if not folds:
            return SIZES[0], LOOSENESS[0]
        largest = [Vocabulary.induce(self._sessions(train), max(SIZES)) for train, _ in folds]

        def losses(size: int, looseness: float) -> list[float]:
            return [
                self._loss(self._behaviour.features(whole.cut(self._sessions(train), size)), train, test, looseness)
                for whole, (train, test) in zip(largest, folds, strict=True)
            ]

        by_size = np.array([losses(size, LOOSENESS[0]) for size in SIZES])
        means = by_size.mean(axis=1)
        good_enough = means.min() + by_size[means.argmin()].std(ddof=1) / np.sqrt(len(folds))
        size = SIZES[np.flatnonzero(means <= good_enough)[0]]
        return size, min(LOOSENESS, key=lambda looseness: np.mean(losses(size, looseness)))

    def _loss(self, features: Floats, train: Rows, test: Rows, looseness: float) -> float:
        """Each config weighs the same. One that the training runs lack says nothing of the choice."""
        test = test[np.isin(self._truth[test], self._truth[train])]
        if not len(test):
            return 0.0
        truth = self._truth[test]
        chances = self._probe(features, train, looseness).probabilities(features[test])[np.arange(len(test)), truth]
        return float(np.average(-np.log(chances + 1e-12), weights=1 / np.bincount(truth)[truth]))

    def _probe(self, features: Floats, rows: Rows, looseness: float = LOOSENESS[0]) -> Probe:
        present = np.unique(self._truth[rows])
        varies = np.ptp(features[rows], axis=0) > 0
        weights = np.zeros((self._classes, features.shape[1]))
        intercepts = np.full(self._classes, NEVER)
        intercepts[present] = 0
        if len(present) > 1 and varies.any():
            middle = features[rows][:, varies].mean(axis=0)  # centred, it converges in far fewer rounds
            learner = LogisticRegression(C=looseness, class_weight="balanced", max_iter=300)
            learner.fit(features[rows][:, varies] - middle, self._truth[rows])
            scored = present[-len(learner.coef_) :]  # of two classes, only the second gets a row
            weights[np.ix_(scored, varies)] = learner.coef_
            intercepts[scored] = learner.intercept_ - learner.coef_ @ middle
        return Probe(weights=weights.round(5).tolist(), intercepts=intercepts.round(5).tolist())

    def _folds(self, rows: Rows, most: int) -> list[tuple[Rows, Rows]]:
        truth = self._truth[rows]
        tasks = self._tasks[rows]
        count = min(most, len(set(tasks)), max(Counter(truth).values()))
        if count < 2:
            return []
        split = StratifiedGroupKFold(count, shuffle=True, random_state=0).split(rows, truth, tasks)
        folds = [(rows[train], rows[test]) for train, test in split if len(train) and len(test)]
        return folds if len(folds) > 1 else []

    def _guesses(self, chances_after: Callable[[Rows], Floats]) -> Rows:
        guesses = np.zeros_like(self._truth)
        for train, test in self._outer:
            guesses[test] = chances_after(train)[test].argmax(axis=1)
        return guesses

    def _score(self, guesses: Rows) -> Score:
        right = guesses == self._truth
        recalls = np.bincount(self._truth, right) / np.bincount(self._truth)
        accuracy = share(zip(self._tasks.tolist(), right.tolist(), strict=True))
        return Score(accuracy=accuracy, balanced_accuracy=round(recalls.mean(), 4))

    def _sessions(self, rows: Rows) -> list[str]:
        return [self._behaviour.sessions[row] for row in rows]
