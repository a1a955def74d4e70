"""No exemption lasts for ever: a cycle that repeats exactly alerts by its 8th lap."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import repeating
from stallwatch.monitor.session import steps_of
from tests.support.engine import Agent, events_in

# Each is something that the evidence passes over, or excuses.
MOVES = {
    "debugging edit": lambda agent, **how: agent.edit("A.java", "{", "{ System.out.println(x);", **how),
    "its reversal": lambda agent, **how: agent.edit("A.java", "{ System.out.println(x);", "{", **how),
    "deletion": lambda agent, **how: agent.run("rm -rf build", **how),
    "restore": lambda agent, **how: agent.run("git checkout A.java", **how),
    "green tests": lambda agent, **how: agent.run("pytest", "3 passed in 0.1s", **how),
    "red tests": lambda agent, **how: agent.fail("pytest", "1 failed in 0.1s", **how),
    "cancelled": lambda agent, **how: agent.run("make", "cancelled", status="cancelled", **how),
    "live job": lambda agent, **how: agent.run("./job", "status: running", **how),
    "commit": lambda agent, **how: agent.run("git commit -am more", "1 file changed", **how),
}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(sorted(MOVES)), min_size=1, max_size=6), st.sampled_from([None, "one reply"]))
def test_any_lap_alerts_by_the_eighth(lap, reply):
    agent = Agent().works(3)
    for name in lap * 8:
        MOVES[name](agent, reply=reply)
    assert agent.alerts


def test_any_steps_of_real_runs_alert_by_the_eighth_lap(data):
    chance = random.Random(21)
    logs = [log for name in ("claude-code", "codex", "swe-agent") for log in sorted(data.glob(f"samples/{name}*/*.*"))]
    laps = []
    for log in [log for log in logs if log.suffix in (".jsonl", ".traj") and log.stat().st_size < 400_000]:
        events = events_in(log.read_bytes())
        steps = list(steps_of(event for event in events if event.session == events[0].session))
        if any(map(repeating.can_loop, steps)):
            laps += [repeating.alerting_lap(*repeating.draw(steps, chance)) for _ in range(8)]
    assert len(laps) >= 12
    assert None not in laps


def test_the_ceiling_says_what_went_round_and_stays_open_while_it_does(agent):
    agent.works(2)
    for _ in range(12):
        agent.run("rm -rf build").run("rm -rf dist")
    [alert] = agent.alerts
    assert (alert.step, alert.pattern, alert.resolved_step, alert.cost.steps) == (17, "cycle", None, 24)
    assert alert.why == "Went round the same 2 calls 7 times since step 3: `rm -rf build`, `rm -rf dist`."
    assert agent.works(1).alerts[0].resolved_step == 27


@pytest.mark.parametrize("asked", [12, 60])
def test_laps_that_were_asked_for_come_first(agent, asked):
    agent.hears(f"Run the clean-up and the tests {asked} times.")
    for _ in range(asked + 8):
        agent.run("rm -rf build").run("pytest", "passed")
    assert asked < agent.alerts[0].step / 2 <= asked + 8


def test_even_sleeping_has_a_ceiling(agent):
    for _ in range(110):
        agent.run("sleep 60")
    assert agent.alerts[0].step in range(60, 101)


def test_a_batch_without_end_is_no_excuse(agent):
    for number in range(100):
        agent.fail(f"curl /page{number}", "not logged in", reply="one")
    assert agent.alerts[0].step in range(25, 75)


def test_a_cycle_that_was_called_wrong_stays_quiet(agent):
    for lap in range(30):
        agent.run("rm -rf build")
        if lap == 9:
            agent.emit("label", target="stuck", step=agent.alerts[0].step, label=False)
    assert [alert.label for alert in agent.alerts] == [False]
