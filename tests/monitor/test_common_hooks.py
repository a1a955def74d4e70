"""The hooks of six harnesses, from the payload as each gives it to the reply. Cursor's follow its SDK's source."""

import json
from datetime import timedelta

import pytest

from stallwatch.client.outline import outline
from stallwatch.client.prompts import is_prompt
from stallwatch.client.spelling import respelled
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.monitor.sources.registry import HOOKS
from stallwatch.monitor.sources.replies import Orders
from tests.support.engine import INTAKE, NOW, records_of

MAKE = {"command": "make"}
ERROR = "make: no rule for target 'all'"
NAMES = {"session_id": "s", "cwd": "/srv/shop"}


def copilot_cli(_id):
    call = {"sessionId": "s", "cwd": "/srv/shop", "toolName": "bash", "toolArgs": MAKE}
    text = f"{ERROR}\n<shellId: 3 completed with exit code 2>"
    return call, call | {"toolResult": {"resultType": "success", "textResultForLlm": text}}


def cursor(id):
    call = {"conversation_id": "s", "workspace_roots": ["/srv/shop"], "user_email": "dev@example.org"}
    call |= {"hook_event_name": "preToolUse", "tool_name": "Shell", "tool_input": MAKE, "tool_use_id": id}
    return call, call | {"hook_event_name": "postToolUse", "tool_output": json.dumps({"output": ERROR, "exitCode": 2})}


def common(tool, given, hook="PostToolUse", **result):
    def payloads(id):
        call = {**NAMES, "tool_name": tool, "tool_input": given, "tool_use_id": id, "tool_call_id": id}
        return call | {"hook_event_name": "PreToolUse"}, call | {"hook_event_name": hook, **result}

    return payloads


QWEN_TEXT = f"Command: make\nDirectory: (root)\nOutput: {ERROR}\nError: (none)\nExit Code: 2\nSignal: (none)"
CLINE_OUTCOME = {"result": f"[Command exited with code 2]\n{ERROR}", "success": False}
FAILED_STEP = {
    "copilot-cli": copilot_cli,
    "cursor": cursor,
    "qwen-code": common("run_shell_command", MAKE, "PostToolUseFailure", error=QWEN_TEXT),
    "pi": common("bash", MAKE, tool_response={"content": f"{ERROR}\n\nCommand exited with code 2", "isError": True}),
    "openclaw": common("exec", MAKE, tool_response={"content": ERROR, "details": {"exitCode": 2}}),
    "cline": common("run_commands", {"commands": ["make"]}, tool_response={"output": [CLINE_OUTCOME]}),
}


def events_of(harness, *payloads):
    events = []
    for number, payload in enumerate(payloads):
        time = NOW - timedelta(seconds=len(payloads) - number)
        drafts = hook_events(harness, respelled(harness, payload), time, f"delivery-{number}")
        events += [INTAKE.admit(draft, NOW) for draft in drafts]
    return list({(event.session, event.id): event for event in reversed(events)}.values())[::-1]


def reply_to(harness, payload, **orders):
    payload = respelled(harness, payload)
    drafts = hook_events(harness, payload, NOW, "delivery")
    assert drafts and orders.keys() <= set(HOOKS[harness].replies.accepts(payload, drafts))
    return HOOKS[harness].replies.reply(payload, Orders(**orders))


@pytest.mark.parametrize("harness", FAILED_STEP)
def test_a_loop_is_found_and_explained(harness):
    payloads = [payload for number in range(5) for payload in FAILED_STEP[harness](f"call-{number}")]
    events = events_of(harness, *payloads)
    [record] = records_of(events)
    assert (record.session, record.harness, record.steps, record.tags) == ("s", harness, 5, {"project": "shop"})
    assert (events[-1].output, events[-1].exit_code) == (ERROR, 2)
    assert "`make`" in record.alerts[0].why


@pytest.mark.parametrize("harness", FAILED_STEP)
def test_a_call_is_denied_and_a_result_brings_a_nudge(harness):
    call, result = FAILED_STEP[harness]("call")
    assert outline(respelled(harness, call)) == {"session_id": "s", "hook_event_name": "PreToolUse"}
    denial = json.dumps(reply_to(harness, call, deny="Not again."))
    assert '"deny"' in denial and "Not again." in denial
    assert "Try another way." in json.dumps(reply_to(harness, result, nudge="Try another way."))
    assert reply_to(harness, call) == reply_to(harness, result) == {}


def test_copilot_cli_is_stopped_at_the_permission_for_a_command_that_does_nothing():
    call, _ = copilot_cli("call")
    assert reply_to("copilot-cli", call, stop="Stop.")["modifiedArgs"]["command"] == "false"
    assert reply_to("copilot-cli", call | {"toolName": "view"}, stop="Stop.")["permissionDecision"] == "deny"
    request = {"hookName": "permissionRequest", "sessionId": "s", "toolName": "bash", "toolInput": MAKE}
    assert reply_to("copilot-cli", request, stop="Stop.")["interrupt"] is True
    assert reply_to("copilot-cli", request) == {}  # which leaves the question to the person
    assert {event.type for event in events_of("copilot-cli", request)} == {"session"}


def test_qwen_code_s_empty_prompt_is_no_prompt_and_ends_a_stopped_turn():
    payload = {**NAMES, "hook_event_name": "UserPromptSubmit", "prompt": ""}
    assert not is_prompt(respelled("qwen-code", payload))
    assert reply_to("qwen-code", payload, stop="Stop.")["decision"] == "block"


@pytest.mark.parametrize(
    ("harness", "names", "session"),
    [
        ("copilot-cli", {"sessionId": "a", "agent_id": "a", "parent_agent_id": "s"}, "a"),
        ("qwen-code", {"agent_id": "a"}, "s:a"),
        ("cline", {"agent_id": "a"}, "s__a"),
    ],
)
def test_a_sub_agent_is_named_as_in_its_log(harness, names, session):
    events = events_of(harness, FAILED_STEP[harness]("call")[0] | names)
    assert {(event.session, event.parent) for event in events} == {(session, "s")}


def test_cursor_tells_tokens_at_the_end_of_a_turn_and_its_user_s_address_stays_behind():
    call, result = cursor("call")
    read = result | {"tool_name": "Read", "tool_output": '{"file_path": "a.py", "content_length": 9}'}
    end = call | {"hook_event_name": "stop", "input_tokens": 100, "output_tokens": 5, "cache_read_tokens": 70}
    events = events_of("cursor", read, end)
    [record] = records_of(events)
    assert (record.tokens.input, record.tokens.cache_read, record.state) == (30, 70, "waiting")
    assert [event.output for event in events if event.type == "result"] == [None]
    assert "example.org" not in json.dumps(respelled("cursor", call))
