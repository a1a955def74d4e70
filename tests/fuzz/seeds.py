"""Good input of every kind, to be damaged."""

import json

from tests.support.examples import EXAMPLES
from tests.support.runs import lines

_TOOL = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "c", "tool_response": {"stdout": "a.py"}}
_ADDED = {"id": "d", "labels": {"tags": {"a": "b"}}, "git": {"dirty": True}, "rules": {"AGENTS.md": 5}, "lost": 1}
_MOMENTS = """SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure SubagentStart SubagentStop
    PreCompact Stop SessionEnd BeforeAgent BeforeTool AfterTool AfterAgent tool.execute.before tool.execute.after"""
_OPENCODE = {
    "input": {"tool": "bash", "sessionID": "s", "callID": "c", "args": {"command": "ls"}},
    "output": {"args": {"command": "ls"}, "output": "a.py", "metadata": {"exit": 0}},
    "event": {"type": "session.created", "properties": {"sessionID": "s", "info": {"id": "s", "directory": "/a"}}},
}
HOOK_PAYLOADS = [
    {"hook_event_name": name, "hook": name, "session_id": "s", "cwd": "/a", "prompt": "Go.", "stallwatch": _ADDED}
    | _TOOL
    | _OPENCODE
    for name in [*_MOMENTS.split(), "event"]
]

_SPEECH = json.dumps(
    [{"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "ls", "arguments": {}}]}]
)
_ATTRIBUTES = {
    **dict.fromkeys(
        ("session.id", "conversation.id", "gen_ai.conversation.id", "ai.telemetry.metadata.sessionId"), "s"
    ),
    **dict.fromkeys(("tool_name", "function_name", "gen_ai.tool.name", "ai.toolCall.name", "model"), "bash"),
    **dict.fromkeys(("tool_use_id", "call_id", "gen_ai.tool.call.id", "ai.toolCall.id"), "c"),
    **dict.fromkeys(("tool_input", "arguments", "function_args", "ai.toolCall.args"), '{"command": "ls"}'),
    **dict.fromkeys(("input_tokens", "input_token_count", "gen_ai.usage.input_tokens", "duration_ms"), "5"),
    **dict.fromkeys(("gen_ai.input.messages", "gen_ai.output.messages"), _SPEECH),
    "success": "true",
}
_OTLP_NAMES = {
    "com.anthropic.claude_code.events": "tool_result api_request user_prompt claude_code.tool claude_code.llm_request",
    "codex_otel.log_only": "codex.tool_result codex.sse_event codex.user_prompt",
    "gemini-cli": "gemini_cli.tool_call gemini_cli.api_response tool_call llm_call",
    "opencode": "ai.toolCall ai.streamText.doStream",
    "own": "execute_tool chat invoke_agent",
}


def otlp_request(signal, scope, name, attributes):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    record = {"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": pairs}
    if signal == "logs":
        group = {"scope": {"name": scope}, "logRecords": [record | {"eventName": name, "timeUnixNano": "1" * 19}]}
        return {"resourceLogs": [{"scopeLogs": [group]}]}
    times = {"startTimeUnixNano": "1" * 19, "endTimeUnixNano": "1" * 18 + "9"}
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [record | times | {"name": name}]}]}]}


OTLP_REQUESTS = [
    (signal, otlp_request(signal, scope, name, _ATTRIBUTES | {"gen_ai.operation.name": name}))
    for signal in ("logs", "traces")
    for scope, names in _OTLP_NAMES.items()
    for name in names.split()
]


def records_in(log):
    try:
        return [json.loads(log)]
    except ValueError:
        return [json.loads(line) for line in log.splitlines() if line.strip()]


def written(records):
    return lines(*records) if len(records) != 1 else json.dumps(records[0], indent=1).encode()


LOGS = {name: records_in(log) for name, log in EXAMPLES.items()}
