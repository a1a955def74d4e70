"""Right and Wrong move the weights of `stuck`, and so decide what alerts."""

import random
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from benchmarks import lookalikes, teaching
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.stuck.kinds import PATTERNS
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.demands import Demand, anchors
from stallwatch.monitor.learning.examples import example_from
from stallwatch.monitor.learning.learner import Learner
from stallwatch.monitor.learning.weights import HIGHEST, LOWEST, _Problem, fit_weights, misfit_of
from stallwatch.monitor.risk.calibration import shipped
from tests.support.engine import Agent


def example(events, label, step=None):
    verdict = Label(v=1, id="-", session=events[0].session, type="label", target="stuck", label=label, step=step)
    return example_from(events, verdict, EngineConfig())


def alerting(kind, count, calibration, first=1000):
    sessions = (lookalikes.session(kind, random.Random(seed)) for seed in range(first, first + count))
    return sum(teaching.first_alert(events, calibration) is not None for events in sessions)


@cache
def wrong(kind):
    return teaching.wrong_labels(kind)


def failing_build(laps=10):
    agent = Agent()
    for _ in range(laps):
        agent.fail("pytest tests/test_cart.py", "FAILED tests/test_cart.py::test_total - KeyError: 'vat'\n1 failed")
    return agent.events


@pytest.mark.parametrize("kind", [lookalikes.rollout, lookalikes.flaky])
def test_thirty_wrong_labels_quiet_their_kind_and_a_real_loop_stays_on_time(kind):
    learnt = teaching.taught(wrong(kind), anchors())
    assert 3 * alerting(kind, 9, learnt) < alerting(kind, 9, shipped())
    assert teaching.first_alert(failing_build(), learnt) <= 6
    assert alerting(lookalikes.probe, 5, learnt) >= alerting(lookalikes.probe, 5, shipped()) - 1 > 0


def test_a_kind_that_was_taught_to_be_quiet_still_alerts_in_the_end():
    agent = Agent()
    for _ in range(250):
        agent.fail("kubectl rollout status deploy/cart", "error: timed out waiting for the condition")
    assert teaching.first_alert(agent.events, teaching.taught(wrong(lookalikes.rollout), anchors())) > 14


def test_right_alerts_leave_the_weights_as_they_are():
    right = [example(failing_build(), True).model_copy(update={"subject": str(n)}) for n in range(20)]
    assert right[0].demand
    assert teaching.taught(right, anchors()).stuck_weights == shipped().stuck_weights


def test_as_many_right_labels_keep_a_kind_alerting():
    mixed = []
    for number, labelled in enumerate(wrong(lookalikes.rollout)):
        events = lookalikes.session(lookalikes.rollout, random.Random(number))
        mixed += [labelled, example(events, True, teaching.first_alert(events, shipped()))]
    before = alerting(lookalikes.rollout, 10, shipped())
    assert alerting(lookalikes.rollout, 10, teaching.taught(mixed, anchors())) >= before - 2 > 0


def test_a_loop_that_was_missed_alerts_once_it_is_labelled():
    short = failing_build(teaching.first_alert(failing_build(), shipped()) - 1)
    missed = [example(short, True).model_copy(update={"subject": str(n)}) for n in range(10)]
    assert teaching.first_alert(short, shipped()) is None
    assert teaching.first_alert(short, teaching.taught(missed, anchors())) is not None


def test_labels_that_are_taken_back_leave_no_weight_behind():
    learner = Learner(shipped(), shipped(), 1, anchors=anchors())
    for labelled in wrong(lookalikes.rollout)[:10]:
        learner.learn(labelled)
    assert learner.current.stuck_weights != shipped().stuck_weights
    learner.forget("stuck", [labelled.subject for labelled in wrong(lookalikes.rollout)])
    assert learner.current.stuck_weights == shipped().stuck_weights


def test_an_example_holds_no_text_of_its_session():
    stored = wrong(lookalikes.rollout)[0].model_dump_json()
    assert "call:" in stored
    assert not any(word in stored for word in ("kubectl", "deploy", "timed"))


def test_the_shipped_weights_are_those_of_the_patterns_and_meet_their_anchors():
    weights = shipped().stuck_weights.by_trait
    assert set(weights) == set(PATTERNS)
    assert {demand.alerts for demand in anchors()} == {True, False}
    assert misfit_of(anchors(), weights) == 0


TERMS = st.tuples(st.tuples(st.sampled_from("pq"), st.sampled_from(["call:a", "call:b"])), st.floats(0.05, 9))
MOMENTS = st.lists(TERMS, min_size=1, max_size=3, unique_by=lambda term: term[0])
DEMANDS = st.builds(Demand, alerts=st.booleans(), moments=st.lists(MOMENTS, min_size=1, max_size=1))


@given(st.lists(DEMANDS, min_size=1, max_size=8))
def test_a_fit_stays_within_bounds_and_is_no_further_from_the_demands(demands):
    fitted = fit_weights(demands, {})
    assert all(LOWEST <= weight <= HIGHEST for weight in fitted.values())
    assert misfit_of(demands, fitted) <= misfit_of(demands, {}) + 0.05


@given(st.lists(DEMANDS, min_size=1, max_size=8))
def test_the_gradient_is_that_of_the_misfit(demands):
    problem = _Problem(demands)
    start = problem.logarithms({"p": 0.8, "call:a": 1.3})
    numeric = approx_fprime(start, lambda logarithms: problem.misfit(logarithms)[0])
    assert problem.misfit(start)[1] == pytest.approx(numeric, abs=1e-4)
