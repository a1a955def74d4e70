import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.sources.harnesses.gemini_cli.tools import result_of
from stallwatch.monitor.sources.hooks import hook_events
from tests.support.engine import INTAKE, NOW, events_in, read, records_of

TIME = "2026-05-31T23:50:00Z"
HEADER = {"sessionId": "chat-1", "projectHash": "0f", "startTime": TIME}
SHELL = "run_shell_command"


def user(id, text):
    return {"id": id, "timestamp": TIME, "type": "user", "content": [{"text": text}]}


def reply(id, *calls, text=""):
    tokens = {"input": 1000, "cached": 200, "output": 40, "thoughts": 5, "tool": 0}
    message = {"id": id, "timestamp": TIME, "type": "gemini", "content": text, "tokens": tokens, "model": "gemini-test"}
    return message | ({"toolCalls": list(calls)} if calls else {})


def call(id, command, output=None, status="success", tool=SHELL):
    scheduled = {"id": id, "name": tool, "args": {"command": command}, "status": "scheduled"}
    answer = {"functionResponse": {"id": id, "response": {"output": f"Output: {output}\nProcess Group PGID: 7"}}}
    return scheduled if output is None else scheduled | {"status": status, "result": [answer]}


def lines(*records, **header):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in [HEADER | header, *records]).encode()


def document(*messages):
    return json.dumps(HEADER | {"messages": messages}, indent=2).encode()


def hooked(*payloads):
    drafts = [draft for n, payload in enumerate(payloads) for draft in hook_events("gemini-cli", payload, NOW, str(n))]
    return [INTAKE.admit(draft, NOW) for draft in drafts]


def only(events, *types):
    return [event for event in events if event.type in types]


ASKED = user("u1", "Fix it.")
STAGES = [reply("r1"), reply("r1", call("c1", "ls")), reply("r1", call("c1", "ls", "größe.py"))]
DONE = reply("r2", text="Done.")
LINES = lines(ASKED, {"$set": {"lastUpdated": TIME}}, *STAGES, DONE)
DOCUMENT = document(ASKED, STAGES[-1], DONE)


def test_a_message_that_is_written_again_counts_once_as_in_a_document():
    assert events_in(LINES) == events_in(DOCUMENT)
    [record] = records_of(events_in(LINES))
    assert (record.session, record.config, record.steps, record.state) == (
        "chat-1",
        "gemini-cli/gemini-test",
        1,
        "waiting",
    )
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (1600, 400, 90)


def test_a_document_that_is_rewritten_keeps_its_events():
    readings = [events_in(document(ASKED, stage)) for stage in STAGES]
    assert [len(only(events, "call", "result")) for events in readings] == [0, 1, 2]
    assert all(events == events_in(DOCUMENT)[: len(events)] for events in readings)


def test_a_bad_message_is_named_and_costs_nothing_else():
    events, [problem] = read(document(ASKED, {"id": "x", "type": "user"}, STAGES[-1], DONE))
    assert (events, problem.cause) == (events_in(DOCUMENT), "message 2 has no `content`")


def test_editing_the_history_takes_back_no_step_and_repeats_none():
    later = reply("r3", call("c2", "pwd", "/srv"))
    edits = [{"$set": {"messages": [ASKED, STAGES[-1], later]}}, {"$rewindTo": "r1"}, {"$patch": {"removeIds": ["u1"]}}]
    events = events_in(lines(ASKED, *STAGES, *edits))
    assert [event.call_id for event in only(events, "call")] == ["c1", "c2"]
    assert len(only(events, "usage")) == 2


def test_what_a_compaction_keeps_is_not_said_again():
    filler = {"id": "k1", "type": "gemini", "content": [{"text": "Noted."}]}
    kept = [user("s", "<state_snapshot>So far</state_snapshot>"), filler, user("k2", "Fix it."), {"$patch": {}}]
    events = events_in(lines(ASKED, *kept, user("u2", "Fix it.")))
    assert [event.id for event in only(events, "compaction", "message")] == [
        "u1.text",
        "s.compaction",
        "s.text",
        "u2.text",
    ]


def test_only_a_persons_words_are_the_users():
    context = user("u0", "<session_context>\n- **Workspace Directories:**\n  - /srv/shop\n</session_context>")
    answers = {"id": "u2", "type": "user", "content": call("c1", "ls", "a.py")["result"]}
    cancelled = {"id": "i", "type": "info", "content": "Request cancelled."}
    events = events_in(lines(context, ASKED, answers, user("u3", "Please continue."), cancelled))
    assert [event.role for event in only(events, "message")] == ["user", "harness"]
    assert (len(only(events, "rule", "interruption")), records_of(events)[0].tags) == (2, {"project": "shop"})


def test_each_call_gets_its_own_answer_out_of_its_batchs():
    calls = [call("c1", "ls", "a.py"), call("c2", "pwd", "/srv")]
    answers = calls[0]["result"] + calls[1]["result"]
    events = events_in(lines(reply("r1", *(each | {"result": answers} for each in calls))))
    assert [result.output for result in only(events, "result")] == ["a.py", "/srv"]


@pytest.mark.parametrize(("source", "parent"), [("shop/chats/chat-0/chat-1.jsonl", "chat-0"), ("logs/a.jsonl", None)])
def test_a_sub_agents_parent_is_its_folder(source, parent):
    log = lines(reply("r1", call("c1", "", "", tool="complete_task")), kind="subagent")
    [record] = records_of(read(log, source=source)[0])
    assert (record.parent, record.state) == (parent, "ended")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Output: (empty)\nProcess Group PGID: 7", {"output": "", "exit_code": 0}),
        ("Output: a\nSignal: 9\nProcess Group PGID: 7", {"output": "a", "status": "error"}),
        (
            (
                "Command: make\nDirectory: (root)\nOutput: a\nError: (none)\nExit Code: 2\nSignal: (none)\n"
                "Background PIDs: (none)\nProcess Group PGID: 7"
            ),
            {"output": "a", "exit_code": 2},
        ),
        (
            (
                "Output too large. For full output see: /tmp/c7.txt\n<untrusted_context>\nOutput: a\nExit Code: 1\n"
                "Process Group PGID: 7\n</untrusted_context>\n\n<hook_context>Try another way.</hook_context>"
            ),
            {"output": "a", "exit_code": 1},
        ),
        ("Command moved to background.", {"output": "Command moved to background."}),
    ],
)
def test_a_commands_output_loses_its_wrappers(text, expected):
    assert result_of(SHELL, text, failed=False) == expected


@given(st.text(min_size=1), st.integers(1, 255))
def test_any_output_comes_out_of_its_wrappers_unchanged(text, code):
    wrapped = f"<untrusted_context>\nOutput: {text}\nExit Code: {code}\nProcess Group PGID: 7\n</untrusted_context>"
    assert result_of(SHELL, wrapped, failed=False) == {"output": text, "exit_code": code}


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("File not found", "error"),
        ("Tool execution blocked: no", "blocked"),
        ("[Operation Cancelled] Reason: User denied execution.", "declined"),
        ("[Operation Cancelled] Reason: Operation cancelled", "cancelled"),
    ],
)
def test_not_every_error_is_the_agents(error, status):
    assert result_of("read_file", error, failed=True)["status"] == status


def test_hooks_alone_show_a_loop_and_no_compaction():
    def hook(name, **fields):
        return {"session_id": "chat-1", "cwd": "/srv/shop", "hook_event_name": name, **fields}

    payloads = [hook("BeforeModel", llm_request={"model": "gemini-test"}), hook("BeforeAgent", prompt="Fix it.")]
    tool = {"tool_name": SHELL, "tool_input": {"command": "make"}}
    for n in range(4):
        response = {"llmContent": f"Output: no rule\nExit Code: 2\nProcess Group PGID: {n}"}
        payloads += [hook("PreCompress"), hook("BeforeTool", **tool), hook("AfterTool", **tool, tool_response=response)]
    events = hooked(*payloads, hook("AfterAgent", prompt="Fix it.", prompt_response="I give up."))
    [record] = records_of(events)
    assert (record.steps, len(record.alerts), record.state, record.model) == (4, 1, "waiting", "gemini-test")
    assert [event.role for event in only(events, "message", "compaction")] == ["user"]


def test_every_sample_has_its_known_number_of_steps(data):
    with (data / "samples/index.csv").open() as index:
        steps = {row["path"]: int(row["steps"]) for row in csv.DictReader(index) if row["path"].startswith("gemini")}
    assert {path: len(only(events_in((data / "samples" / path).read_bytes()), "call")) for path in steps} == steps != {}


def captured(folder):
    logs = [
        event for path in (folder / "log").rglob("*.jsonl") for event in read(path.read_bytes(), source=str(path))[0]
    ]
    return logs, hooked(*map(json.loads, (folder / "hooks.jsonl").read_text().splitlines()))


def test_a_captured_run_has_its_steps_tokens_and_loop(data):
    [record] = records_of(captured(data / "captures/gemini-cli")[0])
    assert (record.steps, [alert.step for alert in record.alerts]) == (9, [9])
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (15_500, 2000, 400)


@pytest.mark.parametrize("name", ["", "subagent", "failed-edit"])
def test_captured_hooks_and_logs_agree(data, name):
    def told(events):
        calls = [(e.family, e.tool, e.args) for e in only(events, "call")]
        results = [(e.family, e.output, e.status, e.exit_code) for e in only(events, "result")]
        prompts = [e.text for e in only(events, "message") if e.role == "user" and not e.parent]
        return sorted(map(repr, calls + results + prompts))

    logs, hooks = captured(data / "captures/gemini-cli" / name)
    assert told(hooks) == told(logs) != []
    steps = [{r.session: r.steps for r in records_of(events)} for events in (logs, hooks + logs, logs + hooks)]
    assert steps[0] == steps[1] == steps[2]
