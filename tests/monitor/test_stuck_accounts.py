"""What an alert says is true, its cost is that of its loop, and a label finds the loop that it is about."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engine import Agent


def paid_step(agent, order, has_ids, command, output, status):
    """A step that costs ten cents, with its tokens at the given place among its events."""
    reply = {"reply": f"reply {len(agent.events)}"} if has_ids else {}
    parts = {
        "call": {"tool": "Bash", "args": {"command": command}, **reply},
        "result": {"output": output, "status": status},
        "usage": {"input": 90, "output": 10, "cost_usd": 0.1, **reply},
    }
    for part in order.split():
        agent.emit(part, **parts[part])


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("order", ["usage call result", "call usage result", "call result usage"])
@pytest.mark.parametrize("before", [0, 3])
def test_six_looping_steps_cost_six_steps_whatever_comes_before_and_after(agent, order, has_ids, before):
    agent.hears("Fix it.")
    for number in range(before):
        paid_step(agent, order, has_ids, f"cat {number}.py", f"text {number}", "ok")
    for _ in range(6):
        paid_step(agent, order, has_ids, "pytest", "ImportError: no", "error")
    six_steps = {"steps": 6, "tokens": 600, "usd": 0.6}
    assert dict(agent.alerts[0].cost) == six_steps
    for number in range(10):
        paid_step(agent, order, has_ids, f"echo {number} > {number}.txt", "", "ok")
        assert dict(agent.alerts[0].cost) == six_steps
    assert agent.alerts[0].resolved_step is not None


def test_replies_without_a_call_cost_their_own_tokens(agent):
    paid_step(agent, "call result usage", True, "ls", "a.py", "ok")
    for number in range(9):
        agent.says("Done.").emit("usage", reply=str(number), output=100, cost_usd=0.1).emit("wait")
        agent.hears("Stop hook feedback: no", "harness")
    paid_step(agent, "call result usage", True, "echo note > NOTE", "", "ok")
    assert dict(agent.alerts[0].cost) == {"steps": 0, "tokens": 900, "usd": 0.9}


def test_one_early_sighting_is_not_yet_the_loop(agent):
    agent.run("git status", "clean").works(20)
    for _ in range(6):
        agent.run("git status", "clean")
    [alert] = agent.alerts
    assert (alert.related[0], alert.cost.steps) == (22, 6)
    assert f"{alert.step - 21} times since step 22" in alert.why


def test_the_first_of_equal_edits_is_counted_too(agent):
    agent.works(1)
    while not agent.alerts:
        agent.run("sed -i '4a check the input' a.py")
    assert agent.alerts[0].why == f"Made the same edit to a.py {len(agent.steps) - 1} times since step 2."


MOVES = [
    lambda agent, reply: agent.fail("pytest", reply=reply),
    lambda agent, reply: agent.fail("mypy", "error: bad type", reply=reply),
    lambda agent, reply: agent.run("ls", "app.py", reply=reply),
    lambda agent, reply: agent.run("./try", "the total is 17", reply=reply),
    lambda agent, _: agent.works(1),
]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(MOVES), st.booleans()), min_size=10, max_size=50))
def test_a_sentence_s_count_is_that_of_the_log(story):
    agent, reply = Agent(), 0
    for move, joins_batch in story:
        reply += not joins_batch
        move(agent, str(reply))
    for alert in agent.alerts:
        assert re.search(r"since step \d", alert.why)
        for call, times, since in re.findall(r"[Rr]an `([^`]+)` (\d+) times since step (\d+)", alert.why):
            assert sum(step.summary == call for step in agent.steps[int(since) - 1 : alert.step]) == int(times)
            assert agent.steps[int(since) - 1].summary == call


def fails(agent, times, command="pytest"):
    for _ in range(times):
        agent.fail(command, f"error in {command}")
    return agent


def wrong(agent, step):
    return agent.emit("label", target="stuck", step=step, label=False)


@pytest.mark.parametrize(("failures", "step"), [(3, 4), (3, 5), (7, 4), (7, 6), (7, 9)])
def test_a_label_from_an_engine_that_alerted_at_another_step_dismisses_the_loop(agent, failures, step):
    fails(wrong(fails(agent.works(2), failures), step), 20)
    assert agent.session.alerts.open == []
    assert len(fails(agent, 6, "mypy").session.alerts.open) == 1


@pytest.mark.parametrize("failures", [3, 7])
@pytest.mark.parametrize("step", [3, 4, 5])
def test_a_label_on_an_older_episode_dismisses_no_later_loop(agent, failures, step):
    fails(agent, 5).works(12)
    assert agent.alerts[0].resolved_step is not None
    fails(wrong(fails(agent, failures), step), 6)
    assert len(agent.session.alerts.open) == 1
