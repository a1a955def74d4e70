import pytest

from stallwatch.monitor.session import steps_of
from tests.support.engine import events_in, records_of
from tests.support.runs import lines

SHELL = "Command: cat <<X\nOutput: no\nX\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: (none)"
USAGE = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 50, "totalTokenCount": 1050}
PROMPT = {"type": "user", "message": {"parts": [{"text": "Build it."}]}}


def log(*records, **common):
    common |= {"sessionId": "s", "cwd": "/srv/shop", "timestamp": "2026-05-31T23:50:00Z"}
    return lines(*({"uuid": f"{common.get('agentId')}-{n}", **common, **record} for n, record in enumerate(records)))


def reply(id, tool="run_shell_command", **more):
    call = {"functionCall": {"id": id, "name": tool, "args": {"command": "make"}}}
    return {"type": "assistant", "message": {"parts": [{"text": "Hm.", "thought": True}, call]}, **more}


def result(id, tool="run_shell_command", kind=None, **response):
    answer = {"functionResponse": {"id": id, "name": tool, "response": response}}
    return {"type": "tool_result", "message": {"parts": [answer]}, "toolCallResult": {"errorType": kind}}


def telemetry(name="api_response", **fields):
    counts = {"input_token_count": 1000, "cached_content_token_count": 400, "output_token_count": 50}
    event = {"event.name": f"qwen-code.{name}", "model": "gpt-4.1", **counts, **fields}
    return {"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}}


@pytest.mark.parametrize(
    ("answer", "output", "status"),
    [
        (result("a", error=SHELL.format("Error: no rule", 2) + "\n\n[stallwatch] Hm."), "Error: no rule", "error"),
        (result("a", output=SHELL.format("no rule", 2)), "no rule", "error"),
        (result("a", output=SHELL.format("(empty)", 0)), "", "ok"),
        (result("a", kind="execution_denied", error="No."), "No.", "blocked"),
        (result("a", error="[Operation Cancelled] Reason: User did not allow tool call"), None, "declined"),
    ],
)
def test_a_result_loses_its_wrappers(answer, output, status):
    [step] = steps_of(events_in(log(reply("a"), answer)))
    assert step.result.status == status
    assert output in (None, step.output)


def test_a_call_without_an_id_gets_the_result_whose_id_was_made_up():
    [step] = steps_of(events_in(log(reply(None), result("run_shell_command-1780271400000-9f", output="done"))))
    assert step.output == "done"


@pytest.mark.parametrize(("total", "output"), [(1050, 50), (1080, 80)], ids=["OpenAI", "Gemini"])
def test_thoughts_count_once(total, output):
    usage = USAGE | {"thoughtsTokenCount": 30, "totalTokenCount": total}
    [record] = records_of(events_in(log(reply("a", usageMetadata=usage))))
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (600, 400, output)


def test_a_session_its_subagent_and_its_printed_output_count_each_step_and_request_once(tmp_path, cli):
    work = [telemetry(), reply("a", "agent", usageMetadata=USAGE, model="gpt-4.1")]
    work += [telemetry(subagent_id="general-purpose-a"), result("a", "agent", output="Seen.")]
    summary = [telemetry(), {"type": "system", "subtype": "chat_compression", "systemPayload": {"info": {}}}]
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/s.jsonl").write_bytes(log(PROMPT, *work, *summary))
    round = {"type": "assistant", "message": {"parts": []}, "usageMetadata": USAGE}
    inner = log(PROMPT, round, reply("b"), result("b", output="ok"), agentId="general-purpose-a")
    (tmp_path / "logs/sub.jsonl").write_bytes(inner)
    call = {"type": "tool_use", "id": "a", "name": "agent", "input": {"command": "make"}}
    printed = [
        {"type": "system", "subtype": "init", "qwen_code_version": "0.24.4"},
        {"type": "assistant", "message": {"content": [call], "usage": {"input_tokens": 1000, "output_tokens": 50}}},
    ]
    (tmp_path / "logs/out.jsonl").write_bytes(
        lines(*(one | {"uuid": one["type"], "session_id": "s"} for one in printed))
    )

    top, sub = cli.lines("scan", "--json", tmp_path / "logs")
    assert [(r["parent"], r["steps"], r["tokens"]["output"]) for r in (top, sub)] == [(None, 1, 100), ("s", 1, 50)]
    assert top["cost_usd"] == pytest.approx(2 * sub["cost_usd"])
    assert (sub["model"], sub["cost_is_lower_bound"]) == ("gpt-4.1", False)


def test_only_the_turn_s_own_request_dies_of_an_api_error():
    errors = [telemetry("api_error", error_message=id, prompt_id=id) for id in ("side-query:title", "s########1")]
    events = events_in(log(PROMPT, *errors))
    assert [event.detail for event in events if event.type == "wait"] == ["s########1"]
