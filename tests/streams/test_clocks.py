"""Slow clocks, jumps, long waits, late logs and outages."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from stallwatch.monitor.session import LONGEST_CALL
from stallwatch.streams.control import Uncontrollable
from tests.support.engine import IDLE, INTAKE, events_in
from tests.support.live import Live, rebuilt, stored
from tests.support.transcript import LONG_AGO, Transcript

TODAY = datetime.now(UTC)  # for the tests in which a person gives a signal
NOTIFIES = {"destinations": ["someone"]}
DAY = 86_400

# tests/system/test_holding.py and test_rebuilds.py run the same statements on PostgreSQL.
pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def kinds(agent):
    return [alert.kind for alert in agent.record.alerts]


@pytest.mark.parametrize("slow_by", [330, 1000, 3600])
def test_an_agent_with_a_slow_clock_pages_and_is_stopped(open_monitor, slow_by):
    agent = Live(open_monitor(control="enforce", silence=900), slow_by=slow_by)
    assert agent.loops(20) < 16
    assert (agent.monitor.paging(), kinds(agent), agent.heard[0]) == (["live"], ["stuck"], "nudge")
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


@pytest.mark.parametrize("slow_by", [330, 850, 1000, 3600])
def test_a_healthy_one_is_not_silent_and_can_be_stopped_by_hand(open_monitor, slow_by):
    agent = Live(open_monitor(silence=900, now=TODAY), slow_by=slow_by)
    for number in range(3):
        agent.calls(f"make part{number}").monitor.pass_time(200)
        agent.emit("result", output=f"built {number}").monitor.pass_time(20)
    assert (kinds(agent), agent.record.state) == ([], "running")
    agent.is_told("stop")
    assert agent.is_halted


def test_its_real_silence_counts_by_our_clock(open_monitor):
    agent = Live(open_monitor(silence=900), slow_by=1000)
    agent.works(3)
    agent.calls("make").monitor.pass_time(890)
    assert kinds(agent) == []
    agent.monitor.pass_time(20)
    assert kinds(agent) == ["silent"]


def test_an_old_log_that_is_sent_event_by_event_is_not_taken_for_a_slow_clock(open_monitor):
    monitor = open_monitor(now=LONG_AGO + timedelta(hours=1))
    for event in events_in(Transcript("old").user("Fix it.").loop(9).bytes()):
        monitor.pass_time(0.05)
        monitor.ingest([event])
    assert (monitor.journal.record("old").alert_count, monitor.paging()) == (1, [])


@pytest.mark.parametrize("seconds", [1000, 8 * 3600, 3 * DAY])
def test_a_sleep_or_a_jump_of_the_clock_is_no_silence_no_work_and_no_end(open_monitor, seconds):
    monitor = open_monitor(silence=900, budget={"minutes": 20}, now=TODAY)
    working = Live(monitor, "working").emit("message", role="user", text="Build it.")
    paused = Live(monitor, "paused")
    stopped = Live(monitor, "stopped")
    paused.is_told("pause")
    stopped.is_told("stop")
    monitor.pipeline.uptime.beat(monitor.now.timestamp())
    monitor.pass_time(seconds)
    monitor.run_for(30)
    assert (working.record.state, kinds(working), monitor.paging()) == ("running", [], [])
    assert paused.is_halted and stopped.is_halted
    working.calls("make")
    monitor.run_for(905)
    assert kinds(working) == ["silent"]
    assert rebuilt(monitor, "working") == stored(monitor, "working")


def test_a_clock_that_is_put_back_hides_nothing(open_monitor):
    agent = Live(open_monitor(), origin="hook").emit("message", role="user", text="Look.")
    agent.emit("message", role="agent", text="Looking.", origin="log").monitor.pass_time(5)
    agent.slow_by = 3600
    agent.emit("wait", seen=agent.monitor.now.isoformat())
    assert agent.record.state == "waiting"


def test_a_parent_does_not_end_while_its_sub_agent_works(open_monitor):
    monitor = open_monitor(now=TODAY)
    parent = Live(monitor).emit("wait")
    child = Live(monitor, "child", parent="live")
    for _ in range(4):
        monitor.pass_time(IDLE / 2)
        child.works(1)
    assert parent.record.state == "waiting"
    parent.is_told("stop")
    assert child.works(1) == 0
    child.emit("end").monitor.pass_time(IDLE)
    assert parent.record.state == "ended"


def test_a_long_command_does_not_end_the_session_but_a_vanished_agent_does(open_monitor):
    agent = Live(open_monitor(now=TODAY)).calls("make world")
    agent.monitor.pass_time(3 * IDLE)
    assert agent.record.state == "running"
    agent.is_told("stop")
    agent.monitor.pass_time(LONGEST_CALL)
    assert (agent.record.state, agent.is_halted) == ("ended", True)


def test_a_stop_outlasts_the_end_and_any_time_until_a_person_resumes(open_monitor):
    agent = Live(open_monitor(now=TODAY))
    agent.is_told("stop")
    agent.emit("end").restarted(open_monitor, after=30 * DAY)
    assert agent.works(2) == 0
    agent.emit("end").is_told("resume")
    assert agent.works(2) == 2
    with pytest.raises(Uncontrollable, match="has ended"):
        agent.emit("end").is_told("resume")


def test_a_prompt_that_has_waited_in_a_spool_does_not_lift_a_later_stop(open_monitor):
    agent = Live(open_monitor(now=TODAY - timedelta(seconds=60)))
    agent.is_told("stop")
    assert agent.emit("message", role="user", author="person", text="Go on.").is_halted


def yesterday():
    log = Transcript("live").user("Fix the build.").work(3).loop(7).user("Leave that. Write the notes.").work(2)
    return events_in(log.bytes())


@pytest.mark.parametrize("seed", range(3))
def test_a_log_that_comes_after_the_hooks_of_a_resumed_session_takes_its_place_before_them(open_monitor, seed):
    chance = random.Random(seed)
    log = yesterday()
    monitor = open_monitor(now=LONG_AGO + timedelta(days=1), control="enforce", pipeline=NOTIFIES)
    agent = Live(monitor, origin="hook").emit("message", role="user", text="Go on.")
    agent.works(seed)
    while log:
        size = chance.choice([1, 5, 100])
        monitor.ingest(log[:size])
        log = log[size:]
    agent.works(2)
    [alert] = agent.record.alerts
    assert (agent.record.steps, alert.resolved_step, alert.step < 10) == (12 + seed + 2, 10, True)
    assert (monitor.paging(), agent.record.signals, agent.record.state) == ([], [], "running")
    assert rebuilt(monitor, "live") == stored(monitor, "live")


def test_an_alert_of_today_goes_on_paging_under_its_new_number(open_monitor):
    agent = Live(open_monitor(now=LONG_AGO + timedelta(days=1)), origin="otlp-logs")
    for number in range(7):
        agent.emit("call", call_id=f"today{number}", tool="Bash", args={"command": "make"})
        agent.emit("result", call_id=f"today{number}", output="No rule", exit_code=2)
    [before] = agent.record.alerts
    agent.monitor.ingest(yesterday())
    assert [page.alert.step for page in agent.monitor.pages()] == [before.step + 12]


def test_a_hook_s_call_without_an_id_is_not_taken_for_yesterday_s(open_monitor):
    monitor = open_monitor(now=LONG_AGO + timedelta(days=1))
    monitor.ingest(yesterday())
    agent = Live(monitor, origin="hook")
    agent.loops(2)
    assert agent.record.steps == 12 + 2


def test_once_a_signal_names_an_alert_old_steps_are_passed_over_and_only_their_tokens_count(open_monitor):
    agent = Live(open_monitor(now=LONG_AGO + timedelta(days=1), control="nudge"), origin="hook")
    agent.loops(7)
    before = agent.record
    agent.monitor.ingest(yesterday())
    assert (agent.record.steps, [alert.id for alert in agent.record.alerts]) == (7, [before.alerts[0].id])
    assert agent.record.tokens.total > 0
    assert rebuilt(agent.monitor, "live") == stored(agent.monitor, "live")


@pytest.mark.parametrize("down_for", [200, 7200])
@pytest.mark.parametrize("is_over", [False, True])
def test_a_loop_during_an_outage_is_reported_once(open_monitor, caplog, down_for, is_over):
    open_monitor(now=LONG_AGO - timedelta(seconds=10))
    log = Transcript("live").user("Fix the build.").loop(7)
    if is_over:
        log.user("Leave that.").work(2)
    monitor = open_monitor(now=LONG_AGO + timedelta(seconds=down_for), pipeline=NOTIFIES)
    for _ in range(2):
        monitor.ingest(events_in(log.bytes()))
    if not is_over:
        again = ({**event.model_dump(mode="json"), "time": None} for event in events_in(log.loop(2).bytes()))
        monitor.ingest([INTAKE.admit(draft, monitor.now) for draft in again])
    [notification] = monitor.notifications()
    assert "pytest -q" in notification.why
    if down_for > 300:
        assert "while stallwatch was not watching" in notification.why
        assert "was stuck" in caplog.text
        assert monitor.paging() == ([] if is_over else ["live"])


def test_hooks_that_come_late_have_waited_for_the_monitor_whenever_that_started(open_monitor):
    agent = Live(open_monitor(pipeline=NOTIFIES), origin="hook", slow_by=3600)
    lap = {"tool": "Bash", "args": {"command": "make"}}, {"output": "No rule", "exit_code": 2}
    agent.monitor.ingest(
        [e for _ in range(7) for e in (agent.draft("call", **lap[0]), agent.draft("result", **lap[1]))]
    )
    assert (len(agent.monitor.notifications()), agent.monitor.paging()) == (1, [])


def test_a_loop_from_before_the_monitor_last_ran_is_only_recorded(open_monitor):
    open_monitor(now=LONG_AGO + timedelta(hours=1))
    monitor = open_monitor(now=LONG_AGO + timedelta(hours=2), pipeline=NOTIFIES)
    monitor.ingest(events_in(Transcript("old").user("Fix the build.").loop(7).bytes()))
    assert (monitor.journal.record("old").alert_count, monitor.notifications()) == (1, [])
