import base64
import gzip
import json
from datetime import UTC, datetime

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.links import Links
from stallwatch.monitor.sources.otlp import otlp_events
from tests.support.engine import INTAKE, read, records_of

NOW = datetime(2030, 1, 1, tzinfo=UTC)
TRACE = "ab" * 16
CLAUDE = "com.anthropic.claude_code.events"


def value_of(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [value_of(item) for item in value]}}
    return {{bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]: value}


def pairs(attributes):
    return [{"key": key, "value": value_of(value)} for key, value in attributes.items()]


def nanos(second):
    return str((1_800_000_000 + second) * 10**9)


def span(name, start, end, attributes, parent=None, error=None, events=()):
    """A span is numbered by the second in which it starts."""
    return {
        "name": name,
        "traceId": TRACE,
        "spanId": f"{start:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(end),
        "attributes": pairs(attributes),
        "status": {"code": 2, "message": error} if error else {},
        "events": [{"name": name, "attributes": pairs(fields)} for name, fields in events],
    }


def log(name, second, attributes, body=""):
    return {"eventName": name, "timeUnixNano": nanos(second), "attributes": pairs(attributes), "body": value_of(body)}


def request(records, scope="", resource=None):
    kind, field = ("Spans", "spans") if "spanId" in records[0] else ("Logs", "logRecords")
    scopes = [{"scope": {"name": scope}, field: records}]
    body = {f"resource{kind}": [{"resource": {"attributes": pairs(resource or {})}, f"scope{kind}": scopes}]}
    return "traces" if kind == "Spans" else "logs", json.dumps(body).encode()


def as_protobuf(signal, body):
    def ids(fields):
        hexes = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {name: base64.b64encode(bytes.fromhex(fields[name])).decode() for name in hexes}

    message = LogsData() if signal == "logs" else TracesData()
    return ParseDict(json.loads(body, object_hook=ids), message, ignore_unknown_fields=True).SerializeToString()


def translated(signal, body):
    """Every story is also told in protobuf, and passes the intake."""
    drafts, faults = otlp_events(signal, body, False)
    assert faults == []
    assert otlp_events(signal, as_protobuf(signal, body), True) == (drafts, [])
    return [INTAKE.admit(draft, NOW) for draft in drafts]


def told(records, **options):
    return translated(*request(records, **options))


def of(events, type, *fields):
    return [tuple(getattr(event, field) for field in fields) for event in events if event.type == type]


def gen_ai(operation, **fields):
    """`tool__name` is `gen_ai.tool.name`."""
    named = {f"gen_ai.{name.replace('__', '.')}": value for name, value in fields.items()}
    return {"gen_ai.operation.name": operation, **named}


def tool_span(start, end, name, parent=None, **fields):
    return span(f"execute_tool {name}", start, end, gen_ai("execute_tool", tool__name=name, **fields), parent)


def test_a_loop_traced_with_the_python_sdk_raises_an_alert():
    labels = {"stallwatch.config": "terse", "stallwatch.task": "bug-7", "stallwatch.tags.team": "shop"}
    provider = TracerProvider(resource=Resource({"service.name": "fixer", **labels}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    start = provider.get_tracer("test").start_as_current_span
    tokens = {"usage__input_tokens": 100, "usage__cache_read__input_tokens": 30, "usage__output_tokens": 5}
    with start("invoke_agent", attributes=gen_ai("invoke_agent", usage__input_tokens=400)) as agent:
        for _ in range(4):
            with start("chat", attributes=gen_ai("chat", request__model="small", **tokens)):
                pass
            make = gen_ai("execute_tool", tool__name="bash", tool__call__arguments='{"command": "make"}')
            with pytest.raises(OSError), start("execute_tool bash", attributes=make):
                raise OSError("no rule")

    drafts, faults = otlp_events("traces", encode_spans(exporter.get_finished_spans()).SerializeToString(), True)
    [record] = records_of([INTAKE.admit(draft, NOW) for draft in drafts])
    assert faults == []
    assert record.session == f"{agent.get_span_context().trace_id:032x}"
    assert (record.harness, record.model, record.config, record.task) == ("fixer", "small", "terse", "bug-7")
    assert (record.steps, record.tags) == (4, {"team": "shop"})
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (280, 120, 20)
    assert [(alert.step, "no rule" in alert.why) for alert in record.alerts] == [(4, True)]


@pytest.mark.parametrize(
    ("attributes", "resource", "session"),
    [
        ({"gen_ai.conversation.id": "c", "session.id": "s"}, {}, "c"),
        ({"session.id": "s"}, {"session.id": "r"}, "s"),
        ({}, {"session.id": 7}, "7"),
        ({}, {}, TRACE),
    ],
)
def test_the_session_is_the_conversation_or_else_the_trace(attributes, resource, session):
    events = told([span("execute_tool ls", 1, 2, gen_ai("execute_tool") | attributes)], resource=resource)
    assert {event.session for event in events} == {session}


def test_calls_come_in_the_order_of_their_start_and_keep_their_ids_in_any_batch():
    slow, quick = tool_span(1, 9, "slow", tool__call__result={"n": 1}), tool_span(2, 3, "quick")
    events = told([quick, slow, span("GET /", 4, 5, {"http.route": "/"})])
    assert [(event.type, event.tool) for event in events[1:]] == [
        ("call", "slow"),
        ("call", "quick"),
        ("result", "quick"),
        ("result", "slow"),
    ]
    assert of(events, "result", "output", "duration") == [(None, 1), ('{"n": 1}', 8)]
    assert {event.id for event in told([slow]) + told([quick])} == {event.id for event in events}


def chat_about_one_call():
    prompt = {"role": "user", "parts": [{"type": "text", "content": "Fix it."}]}
    call = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "cat", "arguments": {"f": "a"}}]}
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "text of a"}]}
    fixed = {"system_instructions": [{"type": "text", "content": "Be brief."}], "tool__definitions": [{"name": "cat"}]}
    return (
        gen_ai("chat", input__messages=json.dumps([prompt]), output__messages=json.dumps([call]), **fixed),
        gen_ai("chat", input__messages=[prompt, call, answer], **fixed),
    )


@pytest.mark.parametrize("as_logs", [False, True])
def test_model_requests_alone_tell_the_steps(as_logs):
    details = "gen_ai.client.inference.operation.details"
    requests = zip((1, 5), chat_about_one_call(), strict=True)
    records = [log(details, at, chat) if as_logs else span("chat", at, at + 1, chat) for at, chat in requests]
    events = told(records, resource={"session.id": "s"})
    assert of(events, "message", "role", "text") == [("user", "Fix it.")]
    assert of(events, "rule", "text") + of(events, "tool", "name") == [("Be brief.",), ("cat",)]
    assert of(events, "call", "call_id", "tool", "args") == [("c1", "cat", {"f": "a"})]
    assert of(events, "result", "call_id", "output") == [("c1", "text of a")]


@pytest.mark.parametrize("ids", [{"tool__call__id": "c1"}, {}])
def test_a_call_told_by_the_model_and_the_tool_is_one(ids):
    asking, answering = chat_about_one_call()
    events = told([span("chat", 1, 2, asking), tool_span(3, 4, "cat", **ids), span("chat", 5, 6, answering)])
    assert of(events, "call", "tool") == [("cat",)]
    assert of(events, "result", "status", "output") == [("ok", "text of a")]


def test_the_older_message_events_repeat_the_history_but_not_the_steps():
    call = {"id": "c1", "function": {"name": "cat", "arguments": '{"f": "a"}'}}
    records = [
        log("gen_ai.user.message", 1, {}, {"content": "Fix it."}),
        log("gen_ai.choice", 2, {}, {"index": 0, "message": {"tool_calls": [call]}}),
        *(log("gen_ai.user.message", at, {}, {"content": "Fix it."}) for at in (3, 5)),
        *(log("gen_ai.tool.message", at, {}, {"id": "c1", "content": "text of a"}) for at in (4, 6)),
    ]
    events = told(records, resource={"session.id": "s"})
    assert [event.type for event in events] == ["session", "message", "call", "result"]
    assert (events[2].args, events[3].output) == ({"f": "a"}, "text of a")


def test_an_agent_invoked_by_a_tool_has_its_own_session():
    helper = span("invoke_agent", 3, 6, gen_ai("invoke_agent", agent__name="scout"), parent=2)
    root = span("invoke_agent", 1, 9, gen_ai("invoke_agent", agent__name="lead"))
    events = told([tool_span(4, 5, "ls", 3), helper, tool_span(2, 7, "ask", 1), root], resource={"session.id": "s"})
    assert of(events, "call", "tool", "session", "parent") == [("ask", "s", None), ("ls", "s:scout", "s")]


def test_an_agent_other_than_the_main_one_has_its_own_session():
    spans = [tool_span(1, 2, "ls", agent__name="lead"), tool_span(3, 4, "ls", agent__name="scout")]
    events = told(spans, resource={"session.id": "s", "gen_ai.main_agent.name": "lead"})
    assert of(events, "call", "session", "parent") == [("s", None), ("s:scout", "s")]


def claude_logs():
    who = {"session.id": "s", "user.email": "ann@example.org", "user.account_uuid": "account-1"}
    bash = who | {"tool_name": "Bash", "tool_use_id": "a", "success": "false", "error": "Shell command failed"}
    cut = {"tool_input": '{"command": "ma…[4 chars]"}', "tool_parameters": '{"full_command": "make"}'}
    return [
        log("user_prompt", 1, who | {"prompt": "<REDACTED>"}),
        log("api_request", 2, who | {"input_tokens": "10", "cache_read_tokens": 5, "output_tokens": 1}),
        log("tool_result", 5, who | {"tool_name": "Read", "tool_use_id": "b", "agent_id": "x", "success": "true"}),
        log("tool_result", 6, bash | cut | {"duration_ms": "3000"}),
        log(
            "tool_decision", 7, who | {"tool_name": "Write", "tool_use_id": "c", "decision": "reject", "source": "hook"}
        ),
    ]


def test_claude_code_logs():
    events = told(claude_logs(), scope=CLAUDE)
    assert of(events, "call", "session", "parent", "call_id") == [("s", None, "a"), ("s:x", "s", "b"), ("s", None, "c")]
    assert of(events, "call", "args")[0] == ({"command": "make"},)
    assert of(events, "result", "status", "output") == [("ok", None), ("error", None), ("blocked", None)]
    assert of(events, "usage", "input", "context", "cache_write") == [(10, 15, None)]
    assert of(events, "message", "role", "text") == [("user", "")]
    assert not any(word in event.encode() for event in events for word in ("ann@", "account-1"))


def claude_spans():
    call = {"session.id": "s", "tool_name": "Bash", "tool_use_id": "a"}
    whole = call | gen_ai("execute_tool") | {"agent_id": "x", "full_command": "ls"}
    return [
        span("claude_code.tool.execution", 2, 3, call | {"success": True}, parent=1),
        span("claude_code.tool", 1, 3, whole, events=[("tool.output", {"output": "a.py\n"})]),
    ]


def test_claude_code_traces():
    events = told(claude_spans())
    assert of(events, "call", "session", "call_id", "args") == [("s:x", "a", {"command": "ls"})]
    assert of(events, "result", "session", "status", "output") == [("s:x", "ok", "a.py")]


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        ({"tool_name": "Bash", "full_command": "make"}, 1),
        ({"tool_name": "Bash"}, 12),
        ({"tool_name": "Edit", "file_path": "a.py"}, 12),
    ],
)
def test_calls_whose_arguments_are_not_told_differ(call, kinds):
    spans = [span("claude_code.tool", 2 * n, 2 * n + 1, call | {"session.id": "s"}) for n in range(1, 13)]
    assert len({repr(args) for args in of(told(spans), "call", "args")}) == kinds


def codex_logs():
    def result(second, tool, output, **more):
        call = {"conversation.id": "s", "tool_name": tool, "call_id": f"c{second}", "arguments": '{"cmd": "make"}'}
        return log("codex.tool_result", second, call | {"success": "true", "output": output, **more})

    failed = "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule"
    return [
        result(1, "exec_command", failed),
        result(2, "exec", "Script completed"),
        result(3, "exec_command", failed, output_truncated=True),
        result(4, "spawn_agent", '{"agent_id": "child", "nickname": "Ada"}'),
        log("codex.sse_event", 5, {"conversation.id": "child", "input_token_count": "9", "cached_token_count": "2"}),
    ]


def test_codex_logs():
    events = told(codex_logs())
    assert of(events, "call", "call_id") == [("c1",), ("c3",), ("c4",)]
    assert of(events, "result", "output", "exit_code")[:2] == [("no rule", 2), (None, 2)]
    assert of(events, "usage", "session", "parent", "input", "cache_read") == [("child", "s", 7, 2)]


@pytest.mark.parametrize(
    ("servers", "calls", "sessions"), [("", [], set()), ("codex_tui", [], {"s"}), ("", codex_logs()[:1], {"s"})]
)
def test_the_thread_in_which_codex_writes_a_title_is_no_session_unless_it_works(servers, calls, sessions):
    who = {"conversation.id": "s", "originator": "codex-tui"}
    rights = {"sandbox_policy": "read-only", "approval_policy": "never", "mcp_servers": servers}
    calls = [call | {"attributes": call["attributes"] + pairs(who)} for call in calls]
    reply = log("codex.sse_event", 3, who | {"input_token_count": "9"})
    records = [log("codex.conversation_starts", 1, who | rights), log("codex.user_prompt", 2, who), *calls, reply]
    links = Links()
    told = [otlp_events(*request([record]), False, links)[0] for record in records]
    assert (
        {draft["session"] for drafts in told for draft in drafts}
        == {draft["session"] for draft in told[-1]}
        == sessions
    )


def gemini_answer(output):
    return {"functionResponse": {"id": "1", "name": "run_shell_command", "response": {"output": output}}}


def gemini_logs():
    who, args = {"session.id": "s", "prompt_id": "child#0"}, {"command": "make"}
    call = who | {"function_name": "run_shell_command", "function_args": json.dumps(args), "success": True}
    history = [
        {"role": "model", "parts": [{"functionCall": {"name": "run_shell_command", "args": args}}]},
        {"role": "user", "parts": [gemini_answer("Output: no rule\nExit Code: 2\nProcess Group PGID: 7")]},
    ]
    tokens = {"input_token_count": 9, "output_token_count": 2, "thoughts_token_count": 3}
    return [
        log("gemini_cli.tool_call", 1, call),
        *(log("gemini_cli.api_request", at, who | {"request_text": json.dumps(history)}) for at in (2, 3)),
        log("gemini_cli.api_response", 4, {"session.id": "s", "prompt_id": "s########1", **tokens}),
    ]


def test_gemini_cli_logs():
    events = told(gemini_logs())
    assert of(events, "call", "session", "parent", "args") == [("child", "s", {"command": "make"})]
    assert of(events, "result", "args", "output", "exit_code") == [({"command": "make"}, "no rule", 2)]
    assert of(events, "usage", "session", "input", "output") == [("s", 9, 5)]


def test_two_equal_log_records_are_two_calls():
    assert len(of(told(gemini_logs()[:1] * 2), "call")) == 2


def gemini_spans():
    asked = {"callId": "1", "name": "run_shell_command", "args": {"command": "ls"}, "prompt_id": "child#3"}
    ended = {"request": asked, "response": {"responseParts": [gemini_answer("Output: a.py\nProcess Group PGID: 7")]}}

    def content(asked, ended):
        return gen_ai("x", conversation__id="s", input__messages=json.dumps(asked), output__messages=json.dumps(ended))

    bare = gen_ai("x", conversation__id="s", tool__name="glob", tool__call_id="glob__2")
    return [
        span("tool_call", 2, 3, content(asked, ended), parent=1),
        span("schedule_tool_calls", 1, 4, content([asked], [ended])),
        span("tool_call", 5, 6, bare),
    ]


def test_gemini_cli_traces():
    events = told(gemini_spans(), scope="gemini-cli")
    assert of(events, "call", "session", "call_id") == [("child", "1"), ("s", "glob__2")]
    assert of(events, "call", "args")[0] == ({"command": "ls"},)
    assert of(events, "result", "output") == [("a.py",), (None,)]


def test_gemini_clis_spans_give_the_prompts_size_but_no_spend_since_they_do_not_tell_what_was_cached():
    tools = json.dumps([{"functionDeclarations": [{"name": "glob"}]}])
    asked = gen_ai("llm_call", conversation__id="s", request__model="gemini-2.5-pro", tool__definitions=tools)
    tokens = {"gen_ai.usage.input_tokens": 9000, "gen_ai.usage.output_tokens": 40}
    events = told([span("llm_call", 1, 2, asked | tokens)], scope="gemini-cli")
    assert of(events, "usage", "context", "input") == [(9000, None)]
    assert records_of(events)[0].cost_usd is None


UNREAD_SPANS = [
    ("LangSmith", {"langsmith.span.kind": "tool"}),
    ("the Vercel AI SDK", {"ai.operationId": "ai.toolCall"}),
    ("another convention", {"gen_ai.usage.input_tokens": 5}),
]


@pytest.mark.parametrize(("name", "attributes"), UNREAD_SPANS)
def test_telemetry_that_is_not_read_is_rejected_by_name_and_costs_no_other_span(name, attributes):
    spans = [span("step", 1, 2, attributes), span("GET", 3, 4, {"http.request.method": "GET"}), tool_span(5, 6, "ls")]
    drafts, [fault] = otlp_events(*request(spans), False)
    assert fault.startswith(f"Telemetry of {name}")
    assert [draft["tool"] for draft in drafts if draft["type"] == "call"] == ["ls"]


def opencode_spans():
    call = {"session.id": "child", "ai.toolCall.name": "bash", "ai.toolCall.args": '{"command": "make"}'}
    answer = json.dumps({"output": "no rule", "metadata": {"exit": 2}})
    asked = {
        "session.id": "child",
        "ai.request.headers.x-parent-session-id": "s",
        "ai.prompt.messages": json.dumps([{"role": "user", "content": "Build it."}]),
        "ai.prompt.tools": ['{"name": "bash"}'],
        "ai.usage.inputTokens": 9,
        "ai.usage.inputTokenDetails.cacheReadTokens": 2,
    }
    return [
        span("ai.toolCall", 3, 4, call | {"ai.toolCall.id": "a", "ai.toolCall.result": answer}, parent=2),
        span("ai.toolCall", 5, 6, call | {"ai.toolCall.id": "b"}, parent=2, error="no shell"),
        span("ai.streamText.doStream", 2, 7, asked, parent=1),
        span("ai.streamText", 1, 8, asked),
    ]


def test_opencode_traces():
    events = told(opencode_spans(), scope="opencode")
    assert {(event.session, event.parent) for event in events} == {("child", "s")}
    assert of(events, "result", "call_id", "output") == [("a", "no rule"), ("b", "no shell")]
    assert of(events, "usage", "input", "cache_read") + of(events, "message", "text") == [(7, 2), ("Build it.",)]


@pytest.mark.parametrize(
    ("body", "protobuf"),
    [(b"", False), (b"[]", False), (b'{"resourceLogs": []}', False), (b"[" * 10**5, False), (b"no protobuf", True)],
    ids=["empty", "array", "other signal", "deep", "text"],
)
def test_a_body_that_is_no_otlp_is_refused(body, protobuf):
    with pytest.raises(UserError, match="not OTLP traces"):
        otlp_events("traces", body, protobuf)


def test_an_empty_export_is_fine():
    assert otlp_events("logs", b"{}", False) == otlp_events("logs", b"", True) == ([], [])


def test_an_unusable_record_is_named_and_the_others_are_kept():
    records = [
        log("codex.user_prompt", 1, {}),
        log("codex.user_prompt", 2, {"conversation.id": "s", "prompt": "\ud83d"}),
    ]
    drafts, faults = otlp_events(*request(records), False)
    assert faults == ["The log record 'codex.user_prompt' has no `conversation.id`."]
    assert drafts[-1]["text"] == "\ufffd"


STORIES = [
    (CLAUDE, claude_logs),
    ("", claude_spans),
    ("", codex_logs),
    ("", gemini_logs),
    ("gemini-cli", gemini_spans),
    ("opencode", opencode_spans),
    ("", lambda: [span("chat", 1, 2, chat_about_one_call()[0]), tool_span(3, 4, "cat", 3, tool__call__id="c1")]),
]
ODD_VALUES = ["", "text", "[1]", "[{}]", '{"a": []}', "null", -1, 1e308, True, [], [1], {"a": "b"}]


@pytest.mark.parametrize(("scope", "story"), STORIES)
def test_no_attribute_of_the_wrong_kind_spoils_a_request(scope, story):
    records = story()
    for pair in (pair for record in records for pair in record["attributes"]):
        right = pair["value"]
        for odd in ODD_VALUES:
            pair["value"] = value_of(odd)
            drafts, faults = otlp_events(*request(records, scope), False)
            assert len(faults) <= 1
            assert all(draft["type"] and isinstance(draft["session"], str) for draft in drafts)
        pair["value"] = right


KEYS = st.sampled_from(["resourceSpans", "scopeSpans", "spans", "attributes", "value", "traceId", "status", "\ud800"])
JSON = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@pytest.mark.parametrize("record", [{"severityNumber": float("inf")}, {"attributes": ["\ud83d"]}])
def test_what_protobuf_itself_trips_over_is_refused(record):
    body = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    with pytest.raises(UserError, match="not OTLP logs"):
        otlp_events("logs", json.dumps(body).encode(), False)


def test_an_empty_request_with_a_field_of_a_later_version_is_a_success():
    assert otlp_events("logs", b'{"novelty": 1}', False) == ([], [])


@given(JSON)
def test_any_json_is_read_or_refused(value):
    for body in (value, {"resourceSpans": [value]}, {"resourceSpans": [{"scopeSpans": [{"spans": [value]}]}]}):
        try:
            assert otlp_events("traces", json.dumps(body).encode(), False) == ([], [])
        except UserError as error:
            assert "not OTLP" in str(error)


@pytest.mark.parametrize(
    ("folder", "signal", "steps", "tokens"),
    [
        ("claude-code", "logs", 9, (15500, 2000, 400)),
        ("claude-code", "traces", 9, (15500, 2000, 400)),
        ("codex", "logs", 9, (15500, 2000, 400)),
        ("codex/code-mode", "logs", 9, (15500, 2000, 400)),
        ("gemini-cli", "logs", 9, (15500, 2000, 400)),
        ("gemini-cli", "traces", 9, (None, None, None)),  # recorded without `telemetry.traces`
        ("opencode", "traces", 8, (12100, 1800, 360)),  # with the request for a title; the last spans were never sent
    ],
)
def test_real_telemetry_agrees_with_the_log_of_its_run(data, folder, signal, steps, tokens):
    capture = data / "captures" / folder
    bodies = gzip.decompress((capture / f"otlp-{signal}.jsonl.gz").read_bytes()).splitlines()
    events = [event for body in bodies for event in translated(signal, body)]
    logged, _ = read(next((capture / "log").glob("*.json*")).read_bytes(), now=NOW)

    [alone] = records_of(events)
    assert (alone.steps, alone.harness) == (steps, folder.split("/")[0])
    assert (alone.tokens.input, alone.tokens.cache_read, alone.tokens.output) == tokens
    for ours, theirs in zip(of(events, "result", "output"), of(logged, "result", "output"), strict=False):
        assert ours in (theirs, (None,))
    for both in (events + logged, logged + events):
        assert [(record.session, record.steps) for record in records_of(both)] == [(alone.session, 9)]
