"""Each sentence of a post-mortem follows from the events."""

import json

import pytest

from stallwatch.dashboards.reports.postmortem import ending, post_mortems, steering
from stallwatch.dashboards.wording.brief import sections
from tests.support.briefs import Worker, brief_of, runs_by
from tests.support.engine import events_in, records_of
from tests.support.habits import runs_of, story

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def looping(laps=5):
    agent = Worker("s").emit("session", obeys=["nudge", "deny", "pause", "resume", "stop"])
    for _ in range(laps):
        agent.fail("make", "no rule")
    return agent


def signal(agent, action, is_delivered=True, **fields):
    agent.emit("signal", action=action, expires="2999-01-01T00:00:00Z", origin="monitor", **fields)
    if is_delivered:
        agent.emit("receipt", signal=agent.events[-1].id, state="delivered", origin="monitor")
    return agent


def told(agent):
    [run] = runs_by(agent)
    return post_mortems(run)[0], ending(run)


def in_the_brief(agent):
    [item] = sections(brief_of(agent), str)[1].items
    return item.details[0].text


def test_it_says_when_it_began_what_it_cost_and_how_it_ended():
    [run] = runs_of([story("s", "read read loop loop loop loop loop loop", outcome="fail")])
    [episode] = post_mortems(run)
    assert (episode.first_step, episode.alert_step, episode.last_step) == (3, 6, 8)
    assert episode.began == "At step 3 (`make`), 2026-01-05 00:00 UTC. The alert came at step 6."
    assert episode.cost == "6 of 8 steps, 15 seconds, 660 tokens, $0.060, which is 75% of the session's cost."
    assert episode.ended == "It was still stuck at its last step, 8."
    assert ending(run) == "The session was closed, with no last words from the agent. The task failed."


def test_its_steps_are_those_that_it_is_charged_for():
    [run] = runs_of([story("s", "loop " * 5 + "edit test " * 6)])
    [episode] = post_mortems(run)
    assert (episode.last_step, episode.usd) == (5, 0.05)
    assert episode.cost.startswith("5 of 17 steps")
    closed = run.record.alerts[0].resolved_step
    assert episode.ended.endswith(f"is step 5. The agent went on, and the alert closed after step {closed}.")


def test_an_agent_that_has_left_the_loop_is_not_said_to_be_stuck_at_its_end():
    episode, end = told(looping().run(SUBMIT, "diff"))
    assert episode.ended.endswith("is step 5. The agent took 1 more step; the alert stayed open.")
    assert end == "The agent handed in its work."


def test_a_loop_of_replies_is_charged_no_step():
    agent = Worker("s").run("ls", "a.py")
    for _ in range(12):
        agent.says("I am done.").hears("Please always provide EXACTLY ONE action.", role="harness")
    episode, end = told(agent)
    assert (episode.steps, "step" in episode.cost) == (0, False)
    assert episode.began == "In the agent's replies, and not in its calls. The alert came after step 1."
    assert end == "The log stops in the middle of a turn, and does not say why."  # a rejected reply is no answer


@pytest.mark.parametrize(
    ("author", "sentence"),
    [("person", "A person wrote after step 5: “Try gmake.”"), (None, "A prompt came after step 5: “Try gmake.”")],
)
def test_a_prompt_is_a_person_s_only_if_the_log_says_so(author, sentence):
    episode, _ = told(looping().hears("Try gmake.", author=author))
    assert episode.ended.endswith(sentence)


def test_failed_attempts_to_submit_are_no_submission():
    agent = looping()
    for _ in range(3):
        agent.fail(SUBMIT, "No such container")
    _, end = told(agent.emit("end", reason="LimitsExceeded"))
    assert end == (
        "The harness ended the run: it had reached its limit of steps or cost."
        " The agent had made 3 failed attempts to hand in its work."
    )


@pytest.mark.parametrize(
    ("reason", "detail", "cause"),
    [
        ("submitted (exit_cost)", None, "it had reached its cost limit. The harness then handed in the changes so far"),
        ("exit_format", None, "its replies kept having the wrong format"),
        ("error_max_turns", None, "it had reached its limit of steps"),
        ("error", "RuntimeError: Agent reached maximum iteration.", "it had reached its limit of steps"),
        ("InternalServerError", None, "the model's API had failed (InternalServerError)"),
        ("KeyError", None, "there was an error (KeyError)"),
    ],
)
def test_a_run_that_was_cut_off_has_neither_answered_nor_submitted(reason, detail, cause):
    agent = looping().run(SUBMIT, "Review your work first.").says("Let me see.")
    agent.emit("end", reason=reason, detail=detail)
    assert told(agent)[1] == f"The harness ended the run: {cause}."
    if reason != "InternalServerError":  # which needs a person
        assert in_the_brief(agent) == f"Ended by the harness: {cause}."
    agent.hears("Go on.").ends("It is mended now.")
    assert told(agent)[1] == "The agent's last words were: “It is mended now.”"


def test_it_tells_who_nudged_and_stopped_the_agent_and_what_came_of_that():
    agent = signal(looping(), "nudge", rule="default", text="Try another way.").fail("make", "no rule")
    signal(agent, "notify", is_delivered=False, rule="default")
    signal(agent, "pause", is_delivered=False, rule="night", withheld="observed")
    signal(agent, "stop", by="dev").emit("interruption")
    episode, end = told(agent)
    assert episode.signals == [
        "After step 5, a default rule called for a nudge, which reached the agent. It said: “Try another way.”",
        "After step 6, the rule “night” called for a pause, which was not sent, since stallwatch only observed.",
        "After step 6, a person (dev) called for a stop, which the agent obeyed.",
    ]
    assert (end, in_the_brief(agent)) == ("It was stopped by a person (dev).", "Stopped by a person (dev).")
    agent.hears("Go on.", author="person").ends("It is mended now.")
    assert told(agent)[1].startswith("The agent's last words")


def test_a_call_that_a_stop_turned_away_is_no_step_that_the_agent_took():
    agent = signal(looping(), "stop", rule="default").emit("call", tool="Bash", args={"command": "ls"})
    episode, end = told(agent.emit("end"))
    assert episode.ended == "It was still stuck when it was stopped, after step 5."
    assert end == "It was stopped by a default rule."


def test_a_stop_that_never_arrived_has_not_ended_it():
    _, end = told(signal(looping(), "stop", is_delivered=False, by="dev").ends("I give up."))
    assert end == "The agent's last words were: “I give up.”"


def test_a_nudge_that_only_the_harness_s_log_shows():
    [run] = runs_by(looping().hears("[stallwatch] Try another way."))
    assert steering(run) == ["After step 5, stallwatch told the agent: “Try another way.”"]


def test_a_log_s_total_is_not_charged_to_the_loop_at_its_end():
    actions = [f"cat part{number}.py" for number in range(5)] + ["make"] * 5
    outputs = [f"text {number}" for number in range(5)] + ["make: *** No rule to make target.  Stop."] * 5
    entries = [{"action": a, "observation": o, "thought": ""} for a, o in zip(actions, outputs, strict=True)]
    info = {"exit_status": "exit_cost", "model_stats": {"instance_cost": 3, "tokens_sent": 9000}}
    [record] = records_of(events_in(json.dumps({"trajectory": entries, "info": info}).encode()))
    assert (record.cost_usd, record.alerts[0].cost.steps, record.alerts[0].cost.usd) == (3, 5, None)
