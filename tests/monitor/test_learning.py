"""The learner, on labels whose true chances are known."""

import math
import random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import drift
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.learning.learner import ROUND, Learner
from stallwatch.monitor.learning.refit import Row, refit
from stallwatch.monitor.learning.scoring import RECENT, quality_of
from stallwatch.monitor.learning.window import LARGEST, Window
from stallwatch.monitor.risk.calibration import PRIORS
from stallwatch.monitor.risk.features import features_of

TARGET = "dead_step"


def features(evidence, harness="a"):
    return features_of(TARGET, evidence, 40, {f"harness:{harness}": 1.0})


def truth(evidence, shift=0):
    return 1 / (1 + math.exp(3 - shift - 5 * evidence))


def lessons(count, seed, shift=0, harness="a", wrong=0):
    chance = random.Random(seed)
    for number in range(count):
        evidence = chance.random()
        label = (chance.random() < truth(evidence, shift)) != (chance.random() < wrong)
        subject = f"{seed}-{number}"
        yield TrainingExample(
            target=TARGET, subject=subject, label=label, basis="people", rows=[features(evidence, harness)]
        )


def taught(*streams, **options):
    learner = Learner(PRIORS, PRIORS, 1, **options)
    for stream in streams:
        for lesson in stream:
            learner.learn(lesson)
    return learner


def error_of(learner, shift=0, harness="a"):
    model = learner.current.models[TARGET]
    return fmean(abs(model.risk(features(n / 20, harness)) - truth(n / 20, shift)) for n in range(21))


def test_the_refit_is_a_logistic_regression():
    some = list(lessons(300, 0))
    ours = refit([Row({"x": lesson.rows[0]["evidence"], "one": 1}, lesson.label) for lesson in some], {}, spread=2)
    theirs = LogisticRegression(C=4, fit_intercept=False, tol=1e-9)
    theirs.fit([[lesson.rows[0]["evidence"], 1] for lesson in some], [lesson.label for lesson in some])
    assert [ours["x"], ours["one"]] == pytest.approx(theirs.coef_[0], abs=1e-3)


def test_more_evidence_never_means_less_risk():
    backwards = (lesson.model_copy(update={"label": not lesson.label}) for lesson in lessons(200, 0))
    assert taught(backwards).current.models[TARGET].weights["evidence"] == 0


def test_labels_bring_the_risk_near_the_truth():
    learner = taught(lessons(300, 0))
    assert error_of(learner) < 0.06 < error_of(taught()) / 3
    assert (learner.current.models[TARGET].basis, learner.current.models["stuck"].basis) == (("people",), ("prior",))


def test_a_new_harness_gets_its_own_level_and_the_old_keeps_its():
    learner = taught(lessons(300, 0), lessons(200, 1, shift=2, harness="b"))
    assert max(error_of(learner, 2, "b"), error_of(learner)) < 0.08


def test_a_drift_is_noticed_and_followed():
    learner = taught(lessons(400, 0, shift=-1.5))
    assert not learner.windows[TARGET].quality().drifting
    for lesson in lessons(200, 1, shift=2.5):
        learner.learn(lesson)
    assert learner.windows[TARGET].quality().drifting
    assert error_of(learner, shift=2.5) < 0.08


def test_the_drift_detector_sees_each_label_once_however_many_fits_there_are(monkeypatch):
    seen = []
    update = drift.ADWIN.update
    monkeypatch.setattr(drift.ADWIN, "update", lambda self, error: (seen.append(self), update(self, error))[1])
    assert taught(lessons(100, 0)).current.version > 2
    assert (len(seen), len(set(map(id, seen)))) == (100, 1)


@pytest.mark.parametrize("count", [420, 1000, 1001, 1300])
def test_a_window_that_is_restored_from_its_last_examples_is_the_one_that_lasted(count):
    stream = [*lessons(count - 200, 0, shift=-1.5), *lessons(200, 1, shift=2.5)]
    stored = [lesson.model_copy(update={"number": number}) for number, lesson in enumerate(stream, 1)]
    lasting = Window()
    for example in stored:
        lasting.add(example)
    restored = Window(stored[-LARGEST:])
    assert (restored.weighed(), restored.quality()) == (lasting.weighed(), lasting.quality())
    assert lasting.quality().drifting
    assert min(count, 750) <= len(lasting.examples) <= LARGEST


def test_the_rolling_scores_are_those_of_the_last_labels():
    window = taught(lessons(RECENT + 150, 0), held=True).windows[TARGET]
    labels, risks = zip(*((example.label, example.forecast) for example in window.examples[-RECENT:]), strict=True)
    quality = window.quality()
    expected = (brier_score_loss(labels, risks), roc_auc_score(labels, risks))
    assert (quality.labels, (quality.brier, quality.auroc)) == (RECENT, pytest.approx(expected, abs=1e-3))


def test_a_tenth_of_wrong_labels_does_little_harm():
    assert error_of(taught(lessons(300, 0, wrong=0.1))) < 0.1


@pytest.mark.parametrize("answer", [True, False])
def test_a_burst_of_one_answer_does_little_harm(answer):
    burst = [lesson.model_copy(update={"label": answer}) for lesson in lessons(150, 1)]
    assert error_of(taught(lessons(300, 0), burst)) < 0.1


def test_weights_undo_the_labelling_of_what_alerted():
    chance = random.Random(0)
    shown = []
    for lesson in lessons(1000, 0):
        flagged = lesson.label and chance.random() < 0.9  # by something that the risk does not know
        if flagged or chance.random() < 0.25:
            shown.append(lesson.model_copy(update={"weight": 1 if flagged else 4}))
    unweighted = [lesson.model_copy(update={"weight": 1}) for lesson in shown]
    assert error_of(taught(shown)) < 0.08 < error_of(taught(unweighted)) / 2


def test_a_corrected_label_replaces_the_old():
    first = list(lessons(30, 0))
    learner = taught(first, [first[0].model_copy(update={"label": not first[0].label})])
    examples = learner.windows[TARGET].examples
    assert [e.label for e in examples if e.subject == first[0].subject] == [not first[0].label]
    assert len(examples) == 30


def test_the_same_labels_in_the_same_order_give_the_same_version():
    assert taught(lessons(100, 0)).current == taught(lessons(100, 0)).current != taught(lessons(100, 1)).current


def test_a_fit_that_does_worse_on_recent_labels_is_not_published():
    learner = taught(lessons(300, 0))
    assert 1 < learner.current.version < 1 + 300 // ROUND


def test_after_a_rollback_it_scores_but_publishes_nothing():
    learner = taught(lessons(50, 0), held=True)
    assert (learner.current, len(learner.windows[TARGET].examples)) == (PRIORS, 50)


def scored(*pairs, weight=1):
    common = {"target": TARGET, "subject": "", "basis": "people", "rows": [], "weight": weight}
    return [TrainingExample(forecast=risk, label=label, **common) for risk, label in pairs]


def test_the_scores_are_those_worked_out_by_arithmetic():
    quality = quality_of(scored(*[(0.2, n < 2) for n in range(5)], *[(0.9, n < 4) for n in range(5)]))
    assert quality.bins == [(0.2, 0.4, 5), (0.9, 0.8, 5)]
    assert (quality.ece, quality.brier, quality.base_rate_brier) == pytest.approx((0.15, 0.225, 0.24))


def test_the_floor_is_that_of_the_binomial():
    expected = math.sqrt(2 / math.pi * 0.25 / 100)
    assert quality_of(scored(*[(0.5, True)] * 1000)).ece_floor == pytest.approx(expected, rel=0.06)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1, max_size=80))
def test_every_label_is_in_one_bin(pairs):
    quality = quality_of(scored(*pairs))
    assert sum(bin.labels for bin in quality.bins) == len(pairs)
    assert quality.ece <= math.sqrt(quality.brier) + 0.01
