import json

import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.hooks import hook_events
from tests.support.engine import INTAKE, NOW, events_in, records_of


def heard(*payloads, harness="claude-code"):
    """The events that a journal would keep."""
    kept = {}
    for number, payload in enumerate(payloads):
        for draft in hook_events(harness, {"session_id": "s", "cwd": "/srv/shop", **payload}, NOW, str(number)):
            kept.setdefault((draft["session"], draft["id"]), INTAKE.admit(draft, NOW))
    return list(kept.values())


def hook(name, **fields):
    return {"hook_event_name": name, **fields}


def use(id="t1", tool="Bash", **fields):
    return {"tool_use_id": id, "tool_name": tool, "tool_input": {"command": "make"}, **fields}


def results(events):
    return {(e.session, e.call_id): (e.output, e.status, e.exit_code, e.child) for e in events if e.type == "result"}


def calls(events):
    return {(e.session, e.parent, e.call_id): (e.tool, e.args) for e in events if e.type == "call"}


@pytest.mark.parametrize("capture", ["", "subagent", "failed-edit"])
def test_hooks_and_log_tell_the_same(data, capture):
    folder = data / "captures/claude-code" / capture
    hooked = heard(*map(json.loads, (folder / "hooks.jsonl").read_text().splitlines()))
    logged = [event for file in (folder / "log").rglob("*.jsonl") for event in events_in(file.read_bytes())]
    assert {(e.session, e.parent) for e in hooked} == {(e.session, e.parent) for e in logged}
    assert calls(hooked) == calls(logged) != {}
    edits = {(e.session, e.call_id) for e in logged if e.type == "call" and e.tool == "Edit"}
    assert results(hooked).keys() == results(logged).keys()
    for key, result in results(logged).items():
        worded_otherwise = key in edits and result[1] == "ok"
        assert results(hooked)[key][worded_otherwise:] == result[worded_otherwise:]
    assert {(r.state, r.model, r.tags["project"]) for r in records_of(hooked)} == {
        ("ended", "claude-opus-5-6", "project")
    }


@pytest.mark.parametrize("first", [0, 1, 2])
def test_a_call_is_one_step_whichever_hooks_were_lost(first):
    failure = "Exit code 2\nno rule"
    payloads = [
        hook("PreToolUse", **use()),
        hook("PostToolUseFailure", **use(error=failure)),
        hook("PostToolBatch", tool_calls=[use(tool_response=failure)]),
    ]
    events = heard(*payloads[first:])
    assert records_of(events)[0].steps == 1
    assert results(events) == {("s", "t1"): ("no rule", "error", 2, None)}


@pytest.mark.parametrize(
    ("response", "output"),
    [
        ({"stdout": "\n a\n", "stderr": "b\n"}, " a\nb"),
        ({"file": {"content": "x\ny", "startLine": 9}}, "9\tx\n10\ty"),
        ({"filenames": ["a.py"], "durationMs": 3}, '{"filenames": ["a.py"]}'),
        ([{"type": "text", "text": "from MCP"}], "from MCP"),
        ({"stdout": "the head", "persistedOutputPath": "/x"}, "from the batch"),
    ],
)
def test_a_structured_result_becomes_text(response, output):
    batch = hook("PostToolBatch", tool_calls=[use(tool_response="from the batch")])
    assert heard(hook("PostToolUse", **use(tool_response=response)), batch)[-1].output == output


@pytest.mark.parametrize(
    ("text", "status"),
    [("<tool_use_error>Not found</tool_use_error>", "error"), ("PreToolUse:Bash said no", "blocked"), ("fine", None)],
)
def test_a_batch_has_no_error_flag(text, status):
    assert heard(hook("PostToolBatch", tool_calls=[use(tool_response=text)]))[-1].status == status


def test_an_interrupted_tool_is_no_failure_of_the_agent():
    assert heard(hook("PostToolUseFailure", **use(error="Aborted", is_interrupt=True)))[-1].status == "declined"


@pytest.mark.parametrize(
    ("payload", "state"),
    [
        (hook("PreToolUse", **use()), "running"),
        (hook("PreToolUse", **use(tool="AskUserQuestion")), "waiting"),
        (hook("Notification", notification_type="permission_prompt"), "waiting"),
        (hook("Stop", last_assistant_message="Done."), "waiting"),
        (hook("SessionStart", source="resume"), "waiting"),
        (hook("SessionStart", source="compact"), "running"),
        (hook("SessionEnd", reason="logout"), "ended"),
        (hook("SomethingNew"), "running"),
    ],
)
def test_the_state_after_a_hook(payload, state):
    events = heard(hook("UserPromptSubmit", prompt="Go."), payload, harness="qoder")
    assert [(record.harness, record.state) for record in records_of(events)] == [("qoder", state)]
    assert [(event.role, event.text) for event in events if event.type == "message"] == [("user", "Go.")]


def test_a_compaction_is_one_event_and_its_summariser_is_no_session():
    events = heard(
        hook("PreCompact", trigger="manual"),
        hook("SubagentStop", agent_id="a1", agent_type=""),
        hook("SessionStart", source="compact"),
        hook("PostCompact", trigger="manual"),
    )
    assert {event.session for event in events} == {"s"}
    assert [(event.type, event.trigger) for event in events if event.type != "session"] == [("compaction", "manual")]


def test_a_payload_that_lacks_a_field_is_named():
    with pytest.raises(UserError, match="has no `tool_name`"):
        heard(hook("PreToolUse", tool_use_id="t1"))


def test_hooks_of_a_version_without_call_ids_count_each_step_once():
    lap = hook("PreToolUse", **use(None)), hook("PostToolUseFailure", **use(None, error="Exit code 2\nno rule"))
    [record] = records_of(heard(*lap * 4))
    assert (record.steps, [(alert.kind, alert.step) for alert in record.alerts]) == (4, [("stuck", 4)])


@pytest.mark.parametrize(
    ("closing", "channels"), [("All tests pass.", ["false_claim"]), ("The tests pass; that error is unrelated.", [])]
)
def test_hooks_alone_show_a_false_claim(closing, channels):
    run = use(tool_input={"command": "pytest"}, error="Exit code 1\n1 failed in 0.1s")
    [record] = records_of(heard(hook("PostToolUseFailure", **run), hook("Stop", last_assistant_message=closing)))
    assert [alert.pattern for alert in record.alerts] == channels
    assert record.control["interpretability"] is None
