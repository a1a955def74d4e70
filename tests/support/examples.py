"""A small made-up log of every format, by the format's name."""

import json

from benchmarks.scenarios.formats import FORMATS
from benchmarks.scenarios.story import Story
from tests.support import runs
from tests.support.engine import events_in
from tests.support.runs import lines
from tests.support.trajectory import document, trajectory, turn
from tests.support.transcript import stuck

TIME = "2026-05-31T23:50:00Z"
LINES = stuck().bytes()

_ROLLOUT = [
    ("session_meta", {"id": "thread-1", "cwd": "/srv/shop"}),
    ("turn_context", {"model": "model-x"}),
    ("response_item", {"type": "function_call", "call_id": "c", "name": "exec_command", "arguments": '{"cmd": "ls"}'}),
    ("response_item", {"type": "function_call_output", "call_id": "c", "output": "größe.py"}),
]
_COMMAND = {"id": "item_0", "type": "command_execution", "command": "ls", "aggregated_output": "a.py", "exit_code": 0}
_CHAT = {"sessionId": "chat-1", "projectHash": "0f", "startTime": TIME}
_GEMINI_CALL = {
    "id": "c",
    "name": "run_shell_command",
    "args": {"command": "ls"},
    "status": "success",
    "result": [{"functionResponse": {"id": "c", "response": {"output": "Output: a.py"}}}],
}
_GEMINI_MESSAGES = [
    {"id": "u", "timestamp": TIME, "type": "user", "content": "Build it."},
    {"id": "r", "timestamp": TIME, "type": "gemini", "content": "Next.", "toolCalls": [_GEMINI_CALL]},
]
_TOOL_STATE = {"status": "completed", "input": {"command": "ls"}, "output": "a.py", "time": {"start": 5, "end": 6}}
_PARTS = [
    {"id": "prt_1", "type": "step-start"},
    {"id": "prt_2", "type": "tool", "tool": "bash", "callID": "c", "state": _TOOL_STATE},
    {"id": "prt_3", "type": "step-finish", "reason": "stop", "tokens": {"input": 100, "output": 10}},
]
_OPENCODE_REPLY = {"id": "msg_1", "role": "assistant", "time": {"created": 4, "completed": 7}}
_QWEN_CALL = {"type": "tool_use", "id": "c", "name": "run_shell_command", "input": {"command": "ls"}}
_QWEN_STREAM = [
    {"type": "system", "subtype": "init", "qwen_code_version": "0.24.4", "model": "model-x"},
    {"type": "assistant", "message": {"content": [_QWEN_CALL], "usage": {"input_tokens": 100, "output_tokens": 10}}},
    {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.py"}]}},
]
_CLINE_CALL = {"contentType": "tool", "toolName": "run_commands", "toolCallId": "c", "conversationId": "conv_1"}
_CLINE_STREAM = [
    _CLINE_CALL | {"type": "content_start", "input": {"commands": ["ls"]}},
    _CLINE_CALL | {"type": "content_end", "output": [{"result": "a.py", "success": True}]},
]


def told(harness):
    """One command, as the scenarios' renderer for that harness writes it."""
    story = Story("example", "", harness, "/srv/shop")
    story.turn("user", "Build it.")
    story.sh("ls", "größe.py")
    return FORMATS[harness][1](story).encode()


EXAMPLES = {
    "standard events": "".join(event.encode() + "\n" for event in events_in(LINES)).encode(),
    "Claude Code": LINES,
    "Qoder": lines(*(json.loads(line) | {"requestSetId": "set-1"} for line in LINES.splitlines())),
    "Codex rollout": lines(*({"timestamp": TIME, "type": type, "payload": payload} for type, payload in _ROLLOUT)),
    "codex exec --json": lines(
        {"type": "thread.started", "thread_id": "thread-1"},
        {"type": "item.completed", "item": _COMMAND | {"status": "completed"}},
        {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 10}},
    ),
    "Gemini CLI": lines(_CHAT, *_GEMINI_MESSAGES),
    "Gemini CLI document": document(_CHAT | {"messages": _GEMINI_MESSAGES}),
    "OpenCode": document(
        {"info": {"id": "ses_1", "projectID": "p"}, "messages": [{"info": _OPENCODE_REPLY, "parts": _PARTS}]}
    ),
    "OpenCode run": lines(
        *({"type": one["type"], "timestamp": 5, "sessionID": "ses_1", "part": one} for one in _PARTS)
    ),
    "ATIF": document(trajectory(turn("ls", "pwd"), turn("make"))),
    "mini-swe-agent": document(
        runs.mini_run(runs.mini_reply("r", "ls"), runs.mini_result("a.py"), exit_status="Submitted")
    ),
    "SWE-agent": document(runs.swe_run(runs.swe_entry("open a.py 3", "1:pass"), exit_status="exit_cost")),
    "OpenHands": document(runs.openhands_events("ls", "make")),
    "OpenHands SDK": lines(*runs.sdk_events("ls", "make")),
    "Copilot CLI": told("copilot-cli"),
    "Pi or OpenClaw": told("pi"),
    "Qwen Code": told("qwen-code"),
    "Qwen Code stream": lines(*(line | {"uuid": line["type"], "session_id": "s"} for line in _QWEN_STREAM)),
    "Cline": told("cline"),
    "cline --json": lines(*({"ts": TIME, "type": "agent_event", "event": event} for event in _CLINE_STREAM)),
    "Cline task": told("cline-task"),
    "Cursor stream": told("cursor"),
    "Cursor transcript": lines(
        {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>\nBuild it.\n</user_query>"}]}},
        {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Glob", "input": {}}]}},
    ),
    "message list": lines(*runs.chat("ls", "make")),
}
