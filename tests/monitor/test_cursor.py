from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.session import steps_of
from tests.support.engine import events_in, read, records_of
from tests.support.runs import lines

INIT = {"type": "system", "subtype": "init", "apiKeySource": "env", "cwd": "/srv/shop", "model": "gpt-4.1"}


def stream(*records):
    return lines(*(record | {"session_id": "s"} for record in (INIT, *records)))


def call(id, tool, args, result):
    line = {"type": "tool_call", "call_id": id}
    body = {"args": args | {"toolCallId": id}}
    return [
        line | {"subtype": "started", "tool_call": {f"{tool}ToolCall": body}},
        line | {"subtype": "completed", "tool_call": {f"{tool}ToolCall": body | {"result": result}}},
    ]


def said(text, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **more}


def test_a_stream_s_calls_words_and_tokens():
    events = events_in(
        stream(
            said("Fir", timestamp_ms=1780271400000),
            said("First a build.", timestamp_ms=1780271400001, model_call_id="m"),
            *call("a", "shell", {"command": "make"}, {"failure": {"exitCode": 2, "stdout": "", "stderr": "no rule"}}),
            *call("b", "shell", {"command": "rm -r ."}, {"rejected": {"reason": "No."}}),
            *call("c", "read", {"path": "a.py"}, {"error": {"errorMessage": "File not found"}}),
            *call("d", "glob", {"globPattern": "*.py"}, {"success": {"files": ["a.py"]}}),
            {"type": "result", "subtype": "success", "usage": {"inputTokens": 100, "cacheReadTokens": 900}},
        )
    )
    assert [(step.operation, step.result.status, step.output) for step in steps_of(events)] == [
        ("run", "error", "no rule"),
        ("edit", "declined", "No."),
        ("read", "error", "File not found"),
        ("search", "ok", '{"files": ["a.py"]}'),
    ]
    assert [event.text for event in events if event.type == "message"] == ["First a build."]
    [record] = records_of(events)
    assert (record.harness, record.state, record.tokens.input, record.tokens.cache_read) == (
        "cursor",
        "ended",
        100,
        900,
    )


@given(before=st.text("ab\n", min_size=1, max_size=20), after=st.text("ab\n", max_size=20))
def test_an_edit_can_be_made_again_from_its_call(before, after):
    files = {"beforeFullFileContent": before, "afterFullFileContent": after}
    [step] = steps_of(events_in(stream(*call("a", "edit", {"path": "a.py"}, {"success": files}))))
    [write] = step.action.writes
    assert (before.count(write.old), before.replace(write.old, write.new)) == (1, after)


def test_a_transcript_shows_a_loop_of_calls_and_says_that_it_has_no_results():
    prompt = {"type": "text", "text": "<timestamp>now</timestamp>\n<user_query>\nBuild it.\n</user_query>"}
    make = {"type": "tool_use", "name": "Shell", "input": {"command": "make"}}
    log = lines(
        {"role": "user", "message": {"content": [prompt]}},
        *[{"role": "assistant", "message": {"content": [make]}}] * 10,
        {"type": "turn_ended", "status": "aborted"},
    )
    events, _ = read(log, source="/h/agent-transcripts/top/subagents/sub.jsonl")
    [record] = records_of(events)
    assert (record.session, record.parent, record.asked, record.steps) == ("sub", "top", "Build it.", 10)
    assert [alert.why for alert in record.alerts] == ["Ran `make` 8 times since step 1."]
    assert not record.defects["duplicate_step"].observable
