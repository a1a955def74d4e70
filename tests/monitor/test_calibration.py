"""Risks, bands, budgets and lessons in the engine."""

import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.examples import example_from
from stallwatch.monitor.risk.bands import ERROR, WARNING, band_of
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS, TARGETS, Healthy, Logistic, shipped
from stallwatch.monitor.risk.features import features_of
from stallwatch.monitor.session import Session
from tests.support.chaos import chaotic_family
from tests.support.engine import Agent, events_in, records_of
from tests.support.transcript import stuck


def lesson_of(agent, target, label, **fields):
    verdict = Label(v=1, id="x", session="story", type="label", target=target, label=label, **fields)
    return example_from(agent.events, verdict, EngineConfig())


def looping(agent, laps):
    for _ in range(laps):
        agent.fail("make")
    return agent


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_prior_enters_the_warning_band_at_its_cut(defect):
    risks = [
        PRIORS.models[defect].risk(features_of(defect, evidence, 40, {}))
        for evidence in (0, DEFECTS[defect].warning_evidence)
    ]
    assert risks == pytest.approx([0.03, WARNING])


def test_each_shipped_risk_says_what_it_rests_on():
    models = shipped().models
    assert set(models) <= set(TARGETS)  # a new defect rests on its prior
    assert all((model.basis == ("prior",)) == (model.labels == 0) for model in models.values())
    assert (models[FAILURE].basis, models["stuck"].basis) == (("outcomes",), ("model",))


@given(st.sampled_from([WARNING, ERROR]), st.lists(st.floats(-0.04, 0.04), min_size=1))
def test_a_risk_that_wavers_around_a_border_changes_the_band_once_at_most(border, jitters):
    bands = [band_of(border - 0.04)]
    for jitter in jitters:
        bands.append(band_of(border + jitter, bands[-1]))
    assert sum(old != new for old, new in pairwise(bands)) <= 1


def test_the_risk_knows_the_harness_and_the_length():
    model = Logistic(weights={"bias": 0, "harness:odd": 2, "horizon": -1})
    calibration = PRIORS.model_copy(update={"models": PRIORS.models | {"dead_step": model}})

    def risk(harness, steps):
        agent = Agent()
        agent.session = Session("story", calibration=calibration)
        return agent.emit("session", harness=harness).works(steps).defect("dead_step").risk

    assert (risk("usual", 40), risk("odd", 40), risk("usual", 81)) == pytest.approx((0.5, 0.881, 1 / 3), abs=1e-3)


def test_a_budget_s_threshold_is_passed_by_that_share_of_new_sessions():
    chance = random.Random(0)
    passed = [Healthy.of([chance.random() for _ in range(149)]).threshold(0.02) < chance.random() for _ in range(4000)]
    assert sum(passed) / len(passed) == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize("budget", [0.001, 0.02, 0.1])
@pytest.mark.parametrize("before", [0, 150])
def test_with_a_budget_a_session_alerts_once_it_comes_nearer_than_the_healthy_ones(budget, before):
    agent, threshold = Agent(false_alarms=budget).works(before), shipped().healthy.threshold(budget)
    for lap in range(30):
        agent.fail(f"pytest -n {lap}")  # an exact cycle would meet the ceiling first
        assert bool(agent.alerts) == (agent.session.conversation.stuck.closest_call > max(threshold, 0.15))
    assert agent.alerts


def test_the_forecast_after_a_step_depends_on_nothing_later():
    events = [event for event in chaotic_family(0, 400) if event.session == "chaos"]
    session, told = Session("chaos"), []
    for event in events[:200]:
        told += [risks.failure for risks in session.apply(event).risks]
    record = records_of(events)[0]
    assert (record.failure_risk[: len(told)], len(record.failure_risk)) == (told, record.steps)
    assert len(set(told)) > 10


def test_a_loop_raises_both_risks():
    record = records_of(events_in(stuck().loop(10).bytes()))[0]
    assert record.failure_risk[-1] > record.failure_risk[2]
    assert record.stuck_risk[2] < 0.1 < record.alerts[0].risk < record.stuck_risk[-1]


def test_a_label_on_an_alert_teaches_the_evidence_of_that_moment(agent):
    alert = looping(agent, 12).alerts[0]
    then, whole = lesson_of(agent, "stuck", True, step=alert.step), lesson_of(agent, "stuck", True)
    assert shipped().models["stuck"].risk(then.rows[0]) == pytest.approx(alert.risk, abs=1e-3)
    assert then.rows[0]["evidence"] < whole.rows[0]["evidence"]


def test_a_drawn_session_stands_for_those_that_were_not(agent):
    agent.works(3)
    assert [lesson_of(agent, "stuck", False, chance=chance).weight for chance in (None, 0.25, 0.001)] == [1, 4, 20]


def test_a_defect_that_the_log_cannot_show_teaches_nothing(agent):
    assert lesson_of(agent.works(3), "ghost_context", True) is None


def test_only_a_pass_that_nobody_called_stuck_is_healthy(agent):
    looping(agent, 5)
    assert lesson_of(agent, FAILURE, False).nearest > 1
    assert lesson_of(agent, FAILURE, True).nearest is None
    assert lesson_of(agent.emit("label", target="stuck", label=True), FAILURE, False).nearest is None
