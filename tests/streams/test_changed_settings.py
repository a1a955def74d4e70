"""New settings apply to open sessions, and budgets halt."""

import random
from datetime import UTC, datetime

import pytest

from stallwatch.monitor.errors import UserError
from tests.support.engine import IDLE
from tests.support.live import Live, rebuilt, stored

TODAY = datetime.now(UTC)  # for the tests in which a person gives a signal

# tests/system/test_holding.py and test_rebuilds.py run the same statements on PostgreSQL.
pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def budget_alerts(agent):
    return [(alert.pattern, alert.resolved_step is None) for alert in agent.record.alerts if alert.kind == "budget"]


@pytest.mark.parametrize("laps_before", [0, 7, 30])
def test_enforce_guards_a_session_that_began_under_observe(open_monitor, laps_before):
    agent = Live(open_monitor())
    assert agent.loops(laps_before) == laps_before
    assert agent.restarted(open_monitor, control="enforce").loops(20) < 16
    assert (agent.heard[0], agent.heard[-1]) == ("nudge", "stop")
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"control": "observe"},
        {"control": "enforce", "policy": {"rules": [{"name": "off", "alert": "stuck", "ladder": []}]}},
        {"control": "enforce", "exempt": {"commands": ["pytest"]}},
        {"control": "enforce", "exempt": {"tags": {"team": "qa"}}},
    ],
    ids=["mode", "policy", "command", "tag"],
)
def test_new_settings_lift_a_rule_s_stop_before_the_agent_s_next_call(open_monitor, settings, has_ended):
    agent = Live(open_monitor(control="enforce")).emit("session", tags={"team": "qa"})
    assert agent.loops(16) < 16
    if has_ended:
        agent.emit("end")
    assert agent.restarted(open_monitor, **settings).loops(12) == 12
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


def test_observe_leaves_a_person_s_stop_in_force(open_monitor):
    agent = Live(open_monitor(control="enforce", now=TODAY))
    agent.is_told("stop")
    assert agent.restarted(open_monitor).is_halted


def test_a_process_with_older_settings_follows_the_one_that_started_last(open_monitor):
    agent = Live(open_monitor())
    open_monitor(control="enforce")
    assert agent.loops(20) < 16
    assert [event.type for event in agent.monitor.journal.events("live")].count("settings") == 1


def test_a_new_pattern_is_searched_for_from_then_on(open_monitor):
    agent = Live(open_monitor(patterns={"gone": "test:failed{3}"}))
    agent.loops(2)
    agent.restarted(open_monitor, patterns={"new": "test:failed{2}"}).loops(2)
    assert [(alert.pattern, alert.step) for alert in agent.record.alerts if alert.kind == "pattern"] == [("new", 4)]


def test_a_shorter_idle_ends_a_session_that_is_quiet_already(open_monitor):
    agent = Live(open_monitor()).emit("wait")
    assert agent.restarted(open_monitor, after=100, idle=60).record.state == "ended"


def test_an_outcome_for_a_finished_session_brings_it_under_no_new_budget(open_monitor):
    agent = Live(open_monitor())
    agent.works(3)
    agent.emit("end").restarted(open_monitor, budget={"steps": 1}).emit("outcome", outcome="pass")
    assert agent.record.alerts == []


def test_a_command_fires_no_timer_and_changes_no_setting(open_monitor):
    agent = Live(open_monitor(now=TODAY, idle=10 * IDLE, control="enforce")).emit("wait")
    service = agent.monitor
    agent.restarted(open_monitor, after=2 * IDLE, pipeline={"use": "command"}).is_told("nudge")
    assert (agent.record.state, agent.trail) == ("waiting", [("nudge", "pending")])
    service.now = agent.monitor.now
    agent.monitor = service
    assert agent.loops(20) < 16


@pytest.mark.parametrize("type", ["settings", "lapse", "upgrade"])
def test_no_one_else_can_send_the_pipeline_s_own_events(monitor, type):
    with pytest.raises(UserError, match="only stallwatch itself makes"):
        Live(monitor).emit(type, origin="monitor", config={})


@pytest.mark.parametrize(
    "budget", [{"usd": 1}, {"steps": 10}, {"tokens": 100}, {"daily_usd": 1}, {"daily_tokens": 100}]
)
def test_under_enforce_a_budget_halts_after_a_nudge(open_monitor, budget):
    agent = Live(open_monitor(control="enforce", budget=budget))
    assert 11 < agent.works(25, usd=0.1) <= 16
    assert agent.heard[:2] == ["nudge", "stop"]
    assert "over its budget" in agent.record.signals[0].text


@pytest.mark.parametrize("control", ["observe", "nudge"])
def test_in_the_other_modes_it_does_not(open_monitor, control):
    agent = Live(open_monitor(control=control, budget={"steps": 2}))
    assert agent.works(10) == 10


def test_an_agent_that_spends_without_calls_is_halted_too(open_monitor):
    agent = Live(open_monitor(control="enforce", budget={"usd": 1}))
    agent.works(3, usd=0.5)
    agent.works(1)
    for number in range(5):
        agent.emit("message", role="agent", text=f"Thought {number} of many different ones.")
    assert agent.is_halted


def test_a_sub_agent_that_spends_the_family_s_budget_is_halted_while_its_parent_waits(open_monitor):
    monitor = open_monitor(control="enforce", budget={"usd": 1})
    parent = Live(monitor).calls("look", tool="Task")
    child = Live(monitor, "child", parent="live")
    assert 11 < child.works(25, usd=0.1) <= 16
    assert (budget_alerts(parent), budget_alerts(child), monitor.paging()) == ([("usd", True)], [], ["live"])


def test_a_daily_budget_halts_each_session_that_goes_on_but_pages_and_notifies_once(open_monitor):
    monitor = open_monitor(control="enforce", budget={"daily_usd": 1}, pipeline={"destinations": ["someone"]})
    finished = Live(monitor, "finished")
    finished.works(1, usd=2)
    monitor.pass_time(10)
    late = Live(monitor, "late")
    assert late.works(12, usd=0.1) <= 6
    assert (finished.is_halted, monitor.paging()) == (False, ["fleet-2026-01-05"])
    assert [signal.session for signal in monitor.notifications()] == ["fleet-2026-01-05"]


def test_the_next_day_has_its_own_budget(open_monitor):
    agent = Live(open_monitor(control="enforce", budget={"daily_usd": 1}, idle=10**6))
    agent.works(2, usd=1)
    agent.monitor.pass_time(86_400)
    assert agent.works(8, usd=0.01) == 8


@pytest.mark.parametrize("name", ["usd", "daily_usd"])
def test_a_raised_budget_lets_the_agent_go_on_up_to_the_new_one(open_monitor, name):
    agent = Live(open_monitor(control="enforce", budget={name: 1}))
    spent = agent.works(10, usd=0.25) / 4
    agent.restarted(open_monitor, control="enforce", budget={name: 5})
    assert not agent.is_halted and agent.monitor.pages(only_going_on=True) == []
    assert 5 < spent + agent.works(25, usd=0.25) / 4 <= 6.5
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


def test_a_lowered_budget_applies_at_once(open_monitor):
    agent = Live(open_monitor(control="enforce"))
    agent.works(4, usd=1)
    assert budget_alerts(agent.restarted(open_monitor, control="enforce", budget={"usd": 2})) == [("usd", True)]
    assert agent.works(10, usd=1) == 3


def test_a_ladder_begins_again_after_a_person_has_lifted_its_stop(open_monitor):
    monitor = open_monitor(control="enforce", budget={"usd": 1}, policy={"grace": 5}, now=TODAY)
    spender = Live(monitor, "spender")
    looper = Live(monitor, "looper")
    spender.works(7, usd=2)
    looper.loops(16)
    for agent in (spender, looper):
        assert agent.is_halted
        agent.is_told("resume")
    assert spender.works(12, usd=2) == 5 + 3
    assert 3 < looper.loops(16) < 16


@pytest.mark.parametrize("seed", range(2))
def test_a_rebuild_agrees_after_any_changes_of_settings(open_monitor, seed):
    chance = random.Random(seed)
    agent = Live(open_monitor())
    for _ in range(8):
        settings = {
            "control": chance.choice(["observe", "nudge", "enforce"]),
            "budget": chance.choice([{}, {"usd": 1}, {"steps": 30}]),
            "exempt": chance.choice([{}, {}, {"commands": ["pytest"]}]),
        }
        agent.restarted(open_monitor, **settings)
        agent.loops(chance.randrange(9))
        agent.works(chance.randrange(3), usd=0.3)
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")
    assert "upgrade" not in {event.type for event in agent.monitor.journal.events("live")}
