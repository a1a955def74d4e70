from datetime import timedelta

import pytest

from stallwatch.monitor.session import Session
from tests.support.engine import IDLE, INTAKE, NOW, Agent


def outputs(agent):
    return [(step.number, step.result.headline if step.result.digest else None) for step in agent.steps]


def test_steps_keep_the_order_of_the_calls_whatever_the_order_of_the_results(agent):
    for id in "abc":
        agent.emit("call", call_id=id, tool="Read", reply="one")
    for id in "cab":
        agent.emit("result", call_id=id, output=id)
    assert outputs(agent) == [(1, "a"), (2, "b"), (3, "c")]
    assert {step.batch for step in agent.steps} == {1}


def test_a_call_without_a_result_is_a_step_and_holds_up_nothing_after_the_next_reply(agent):
    agent.emit("call", call_id="lost", tool="Bash", reply="one").emit("result", call_id="stranger", output="?")
    assert (agent.session.summary().steps, agent.steps) == (1, [])
    agent.run("ls", "app.py", reply="two")
    assert outputs(agent) == [(1, None), (2, "app.py")]


def test_one_call_from_two_origins_is_one_step_and_an_id_used_again_is_another(agent):
    for origin in ("hook", "log", "hook"):
        agent.emit("call", call_id="a", tool="Bash", origin=origin).emit("result", call_id="a", output=origin)
    assert outputs(agent) == [(1, "hook"), (2, "hook")]


def test_a_batch_whose_first_call_never_ends_is_not_held_for_ever(agent):
    agent.emit("call", call_id="hangs", tool="Bash", reply="one")
    for number in range(200):
        agent.emit("call", call_id=str(number), tool="Read", reply="one").emit("result", call_id=str(number))
    assert [step.number for step in agent.steps] == list(range(1, 202))


def test_an_undone_edit_restores_the_world_and_a_repeated_or_failed_one_does_not(agent):
    agent.read("a.py").edit("a.py", "x", "y").edit("a.py", "y", "x").edit("a.py", "x", "y").edit("a.py", "x", "y")
    agent.edit("a.py", "q", "r", status="error")
    worlds = [step.workspace for step in agent.steps]
    assert [worlds.index(world) for world in worlds] == [0, 1, 0, 1, 4, 4]
    assert [[*step.effects.values()] for step in agent.steps] == [[], ["new"], ["undo"], ["redo"], ["again"], []]


def test_usage_counts_each_reply_once_and_leaves_the_untold_unknown(agent):
    agent.emit("usage", reply="a", model="small", input=5, output=1, cost_usd=0.1)
    agent.emit("usage", reply="a", model="small", input=5, output=40, cost_usd=0.1)
    agent.emit("usage", reply="b", model="big", input=7, cost_usd=0.2).emit("usage", model="big", input=1)
    summary = agent.session.summary()
    assert dict(summary.tokens) == {"input": 13, "output": 40, "cache_read": None, "cache_write": None}
    assert (summary.cost_usd, summary.model) == (0.3, "big")


@pytest.mark.parametrize(
    ("type", "fields", "state"),
    [
        ("call", {"tool": "Bash"}, "running"),
        ("message", {"role": "user", "text": "More."}, "running"),
        ("wait", {}, "waiting"),
        ("message", {"role": "harness", "text": "Bye."}, "ended"),
        ("outcome", {"outcome": "pass"}, "ended"),
        ("session", {"task": "t"}, "ended"),
    ],
)
def test_an_ended_session_reopens_when_it_speaks_but_not_for_bookkeeping(agent, type, fields, state):
    assert agent.run("ls").emit("end").emit(type, **fields).session.merger.activity.state == state


def test_a_slow_tool_s_result_still_counts_after_the_session_was_taken_for_idle():
    agent = Agent(silence=0)
    session = agent.emit("call", tool="Bash").session
    assert session.timeout(IDLE, NOW.timestamp() + IDLE - 1, 1) is None
    session.apply(session.timeout(IDLE, NOW.timestamp() + IDLE, 1))
    assert (session.merger.activity.state, session.deadline(IDLE)) == ("ended", None)
    agent.emit("result", output="built")
    assert (session.merger.activity.state, outputs(agent)) == ("running", [(1, "built")])


def test_later_facts_and_outcomes_replace_earlier_ones(agent):
    agent.emit("session", harness="mine", model="m", tags={"team": "a", "project": "p"}).emit("outcome", outcome="fail")
    assert agent.session.summary().config == "mine/m"
    agent.emit("session", config="v2", tags={"team": "b"}).emit("outcome", outcome="pass")
    summary = agent.session.summary()
    assert (summary.config, summary.tags, summary.outcome) == ("v2", {"team": "b", "project": "p"}, "pass")


def timer_after(seconds, *drafts):
    """Each draft is a call in a log, and has a time or else its file's."""
    session = Session("s")
    for number, draft in enumerate(drafts):
        call = {"type": "call", "tool": "Bash", "args": {"command": "make"}}
        session.apply(INTAKE.admit({"v": 1, "id": str(number), "session": "s", "origin": "log", **call, **draft}, NOW))
    timer = session.timeout(1800, NOW.timestamp() + seconds, 0)
    return timer and timer.type


def test_a_file_s_time_makes_no_silence_unless_the_file_was_seen_to_grow():
    assert timer_after(1200, {}, {}) is None
    assert timer_after(1200, {"seen": NOW - timedelta(seconds=5)}, {}) == "notice"
    assert timer_after(1200, {"time": NOW}) == "notice"


def test_an_old_log_has_ended_although_its_header_has_no_time():
    assert timer_after(1200, {"type": "session"}, {"time": NOW - timedelta(days=9)}) == "end"


def test_an_end_by_the_idle_timer_changes_no_evidence_of_being_stuck():
    def risks(ends_when_idle):
        agent = Agent()
        found = []
        for lap in range(4):
            found.append(agent.run("git status", "clean").edit("a.py", f"v{lap}", f"w{lap}").session.risks.stuck_risk)
            if ends_when_idle:
                agent.emit("end", reason="idle", origin="monitor")
        return found

    assert risks(ends_when_idle=True) == risks(ends_when_idle=False)


def test_a_refused_edit_is_known_by_its_error_and_not_by_the_code_that_it_quotes(agent):
    refusal = "ERRORS:\n- E999 SyntaxError: invalid syntax\n[File: a.py]\n4:  void go() throws IOException {"
    agent.use("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, refusal, "error")
    assert agent.steps[0].result.headline == "- E999 SyntaxError: invalid syntax"
