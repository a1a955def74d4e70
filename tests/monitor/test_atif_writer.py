import pytest

from stallwatch.monitor.atif_writer import to_atif
from stallwatch.monitor.session import steps_of
from tests.support.engine import INTAKE, NOW, events_in, records_of
from tests.support.runs import lines, mini_reply, mini_result, mini_run, of_type, openhands_events, swe_entry, swe_run
from tests.support.trajectory import document, trajectory, turn
from tests.support.transcript import stuck

REFUSED = swe_entry("open b.py", "File b.py not found")
LOOPS = {
    "Claude Code": stuck().bytes(),
    "SWE-agent": document(swe_run(*[REFUSED] * 6, exit_status="exit_cost")),
    "OpenHands": document(openhands_events(*["make"] * 6)),
    "mini-swe-agent": document(
        mini_run(*[one for n in range(9) for one in (mini_reply(f"r{n}", "ls", "make"), *[mini_result("no", 2)] * 2)])
    ),
}


def story(*drafts):
    return [INTAKE.admit({"v": 1, "id": str(id), "session": "s", **draft}, NOW) for id, draft in enumerate(drafts)]


def call(id=None, **fields):
    return {"type": "call", "call_id": id, "tool": "bash", "args": {"command": f"echo {id}"}, **fields}


def assert_survives(events):
    """Gives the records, once it is clear that they are the same after writing and reading."""

    def view(events):
        steps = [(step.batch, step.call_digest, step.result) for step in steps_of(events)]
        statuses = of_type(events, "result", "status", "exit_code")
        return steps, statuses, [record.model_dump(exclude={"source", "state"}) for record in records_of(events)]

    assert view(events_in(lines(*to_atif(events)))) == view(events)
    return records_of(events)


@pytest.mark.parametrize("log", LOOPS.values(), ids=LOOPS)
def test_steps_tokens_statuses_and_alerts_survive(log):
    [record] = assert_survives(events_in(log))
    assert record.alerts and record.tokens.input


def test_what_atif_has_no_place_for_survives():
    events = story(
        {"type": "session", "task": "t-1", "tags": {"team": "a"}},
        {"type": "session", "config": "new prompt", "tags": {"project": "b"}},
        *[call(), call(), {"type": "result", "status": "declined"}, {"type": "result", "output": "x" * 20_000}],
        *[call("lost"), {"type": "interruption"}, {"type": "message", "role": "summary", "text": "So far"}],
        *[{"type": "usage", "input": 5}] * 2,
        {"type": "usage", "reply": "r", "output": 1},
        {"type": "usage", "reply": "r", "output": 9, "cache_write": 4},
        {"type": "outcome", "outcome": "fail"},
    )
    [record] = assert_survives(events)
    assert (record.steps, record.outcome, record.tokens.input, record.tokens.output) == (3, "fail", 10, 9)


def test_another_reader_finds_the_reply_in_one_turn():
    [written] = to_atif(events_in(document(trajectory(turn("ls", "pwd")))))
    assert [(one["step_id"], one["source"]) for one in written["steps"]] == [(1, "system"), (2, "user"), (3, "agent")]
    reply, original = written["steps"][2], turn("ls", "pwd")
    assert (reply["message"], reply["tool_calls"]) == (original["message"], original["tool_calls"])
    assert original["metrics"].items() <= reply["metrics"].items()
    assert [result["source_call_id"] for result in reply["observation"]["results"]] == ["call-0", "call-1"]
    assert written["final_metrics"]["total_prompt_tokens"] == 100


def test_two_origins_and_a_repeated_event_count_once():
    usage = {"type": "usage", "input": 5}
    events = story(call("c", origin="hook"), call("c", origin="log"), usage | {"origin": "otlp-logs"}, usage)
    [record] = records_of(events_in(lines(*to_atif(events * 2))))
    assert (record.steps, record.tokens.input) == (1, 5)


def test_each_session_is_a_document_even_without_turns():
    events = story({"type": "session"}, call("c", session="g", parent="child", root="s"))
    again = events_in(lines(*to_atif(events)))
    assert {(event.session, event.parent, event.family) for event in again} == {("s", None, "s"), ("g", "child", "s")}
