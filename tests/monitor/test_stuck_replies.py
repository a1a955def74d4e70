"""Loops that need no call, and who may start the count afresh."""

import pytest

from tests.support.engine import Agent
from tests.support.steered import Steered

EXCUSES = ["I need approval.", "Still blocked.", "Waiting on you.", "No sign-off yet.", "I cannot go on."]


def prompt(agent, text, author, minute=0):
    return agent.emit("message", role="user", text=text, author=author, time=f"2026-05-01T10:{minute:02}:00Z")


@pytest.mark.parametrize(("author", "alerts"), [("machine", 1), ("person", 0), (None, 0)])
def test_a_machine_s_turn_does_not_start_the_count_afresh(agent, author, alerts):
    for number in range(6):
        prompt(agent, f"Try it again ({number}).", author).fail("pytest")
    assert len(agent.alerts) == alerts


@pytest.mark.parametrize("shows", ["text", "tokens", "text tokens end", "tokens text end", "end"])
def test_each_reply_is_counted_once_whatever_the_log_shows_of_it(agent, shows):
    agent.works(2).emit("usage", reply="the last call's", output=5)
    replies = 0
    while not agent.alerts and replies < 12:
        replies += 1
        for part in shows.split():
            if part == "text":
                agent.says(EXCUSES[replies % 5])
            elif part == "tokens":
                agent.emit("usage", reply=str(replies), output=5)
            else:
                agent.emit("wait")
        prompt(agent, "Go on with the goal.", "machine")
    assert replies in range(5, 9)
    assert agent.alerts[0].why.startswith(f"Replied {replies} times since step 2 with no work in between")


def test_a_reply_that_hooks_and_the_log_both_tell_is_one(agent):
    for origin in ("hook", "log"):
        agent.emit("call", tool="Bash", args={"command": "ls"}, call_id="1", origin=origin)
        agent.emit("result", output="a.py", call_id="1", origin=origin)
    for number in range(9):
        assert bool(agent.alerts) == (number >= 6)
        agent.emit("wait", origin="hook").emit("message", role="agent", text="Done.", origin="log")
        agent.emit("usage", reply=str(number), output=5, origin="log").emit("wait", origin="log")
        agent.emit("message", role="harness", text="Stop hook feedback: no", origin="log")


@pytest.mark.parametrize("minutes", [0, 5])
def test_a_request_that_fails_in_every_turn_at_any_pace(agent, minutes):
    agent.works(1)
    for number in range(8):
        prompt(agent, "Carry on.", "machine", number * minutes).hears("API Error: 400 too many images", "harness")
    [alert] = agent.alerts
    assert alert.why.endswith("the last request ended in “API Error: 400 too many images”.")


def test_a_few_refused_replies_are_no_loop(agent):
    for _ in range(5):
        for _ in range(4):
            agent.says("Let me think.").hears("The reply held no action.", "harness")
        agent.works(1)
    assert agent.alerts == []


def test_reminders_and_queued_messages_are_no_replies(agent):
    agent.works(1)
    for number in range(20):
        prompt(agent, f"Note {number}", "machine").hears("Reminder: the file has changed.", "harness")
    assert agent.alerts == []


@pytest.mark.parametrize("origin", ["otlp-logs", "sdk"])
def test_requests_from_a_source_that_tells_no_calls_are_no_loop(agent, origin):
    for number in range(20):
        agent.emit("usage", reply=str(number), output=300, origin=origin)
    assert agent.alerts == []


def test_writing_on_when_told_to_is_work(agent):
    agent.works(1)
    for chapter in "abcdefghijkl":
        words = [f"{chapter}{first}{second}word" for first in "abcdefghij" for second in "abcdefghij"]
        prompt(agent.says(" ".join(words)), "Continue.", "machine")
    assert agent.alerts == []


def test_work_ends_the_episode():
    agent = Agent().works(1)
    for _ in range(8):
        agent.says("Done.").hears("Stop hook feedback: no", "harness")
    assert agent.works(1).episodes == [(1, 2)]


@pytest.mark.parametrize("is_deaf", [False, True])
def test_the_ladder_climbs_to_a_stop_though_the_replies_are_empty(is_deaf):
    agent = Steered().works(1)
    agent.is_deaf = is_deaf
    for number in range(20):
        agent.emit("usage", reply=str(number), output=0)
    assert [action for _, action, _ in agent.trail] == ["nudge", "stop"]
