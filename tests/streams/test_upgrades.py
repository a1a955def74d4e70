"""Stored alerts, labels and signals stay as they were when the engine changes. Another threshold stands for that."""

import pytest

from stallwatch.monitor.detectors.stuck import threshold
from stallwatch.streams.pipeline import checkpoints
from tests.support.live import Live, rebuilt, stored

SOONER = 0.3
LATER = 1.3
NEVER = 1000

# tests/system/test_holding.py and test_rebuilds.py run the same statements on PostgreSQL.
pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def upgrade(open_monitor, monkeypatch):
    def upgrade(agent, new_threshold, **settings):
        monkeypatch.setitem(threshold._BY_SENSITIVITY, "normal", new_threshold)
        monkeypatch.setattr(checkpoints, "build", lambda: str(new_threshold))
        return agent.restarted(open_monitor, **settings)

    return upgrade


def as_raised(alert):
    return alert.id, alert.step, alert.why, alert.label


def going_on(monitor):
    return [page.alert.id for page in monitor.pages(only_going_on=True)]


@pytest.mark.parametrize("new_threshold", [SOONER, LATER])
def test_an_open_alert_goes_on_under_its_id_and_ends_with_its_loop(monitor, upgrade, new_threshold):
    agent = Live(monitor)
    agent.loops(12)
    [before] = agent.record.alerts
    upgrade(agent, new_threshold).loops(2)
    [after] = agent.record.alerts
    assert (as_raised(after), going_on(agent.monitor)) == (as_raised(before), [before.id])
    assert after.cost.steps > before.cost.steps
    agent.works(10)
    assert (as_raised(agent.record.alerts[0]), going_on(agent.monitor)) == (as_raised(before), [])
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


def test_one_that_the_new_engine_does_not_see_is_resolved_and_can_be_labelled(monitor, upgrade):
    agent = Live(monitor)
    agent.loops(6)  # not yet the ceiling, which holds whatever the threshold
    [before] = agent.record.alerts
    upgrade(agent, NEVER).loops(1)
    assert (agent.record.alerts[0].resolved_step, going_on(agent.monitor)) == (6, [])
    for label in (False, True, None):
        agent.emit("label", target="stuck", step=before.step, label=label)
        assert [as_raised(alert) for alert in agent.record.alerts] == [(*as_raised(before)[:3], label)]


@pytest.mark.parametrize("new_threshold", [SOONER, LATER, NEVER])
@pytest.mark.parametrize("laps", [6, 12])
def test_a_loop_that_was_marked_wrong_does_not_alert_anew(monitor, upgrade, new_threshold, laps):
    agent = Live(monitor)
    agent.loops(laps)
    agent.emit("label", target="stuck", step=agent.record.alerts[0].step, label=False)
    before = agent.record.alerts
    upgrade(agent, new_threshold).loops(12)
    assert (agent.record.alerts, agent.record.alert_count, agent.monitor.paging()) == (before, 1, [])


def test_the_past_gets_no_alerts_that_it_did_not_have(monitor, upgrade):
    agent = Live(monitor)
    agent.loops(3)
    agent.emit("message", role="user", author="person", text="Do something else.")
    upgrade(agent, 0.01).works(1)
    assert (agent.record.alerts, agent.record.alert_count) == ([], 0)


def test_a_finding_that_was_told_before_is_not_told_again(open_monitor, upgrade):
    settings = {"pipeline": {"destinations": ["someone"]}}
    agent = Live(open_monitor(**settings))
    agent.step("git push --force origin main", "forced update")
    agent.loops(6)
    upgrade(agent, NEVER, **settings).step("git push --force origin main", "forced update")
    assert [action for action, _ in agent.trail].count("notify") == 2  # one for the push, and one for the loop


def test_a_ladder_goes_on_from_its_rung(open_monitor, upgrade):
    settings = {"control": "enforce", "pipeline": {"destinations": ["someone"]}}
    agent = Live(open_monitor(**settings))
    agent.loops(6)
    upgrade(agent, SOONER, **settings).loops(12)
    assert [action for action, _ in agent.trail] == ["notify", "nudge", "deny", "stop"]


@pytest.mark.parametrize("new_threshold", [SOONER, NEVER])
def test_a_stop_holds_until_its_alert_is_marked_wrong_and_does_not_come_back(open_monitor, upgrade, new_threshold):
    agent = Live(open_monitor(control="enforce"))
    agent.loops(16)
    assert upgrade(agent, new_threshold, control="enforce").emit("wait").is_halted
    agent.emit("label", target="stuck", step=agent.record.alerts[0].step, label=False)
    assert upgrade(agent, LATER, control="enforce").loops(12) == 12
