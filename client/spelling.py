"""Gives the payloads of Copilot CLI, Cursor and Qwen Code the names of fields and hooks that the others share.

So the forwarder knows whose a payload is and when a turn begins, and can redact it. Our plugins use the same names.
monitor/sources/common_hooks.py lists them.
"""

from __future__ import annotations

from stallwatch.client.outline import CHECKPOINT
from stallwatch.client.transport import Json, json_object

_COPILOT_FIELDS = {
    "sessionId": "session_id",
    "transcriptPath": "transcript_path",
    "toolName": "tool_name",
    "toolArgs": "tool_input",
    "toolResult": "tool_response",
}
_CURSOR_FIELDS = {"conversation_id": "session_id", "tool_output": "tool_response", "error_message": "error"}
_CURSOR_HOOKS = {"beforeSubmitPrompt": "UserPromptSubmit"}


def respelled(harness: str, payload: Json) -> Json:
    """
    >>> respelled("copilot-cli", {"sessionId": "s", "toolName": "view", "toolArgs": '{"path": "a"}'})
    {'session_id': 's', 'tool_name': 'view', 'tool_input': {'path': 'a'}, 'hook_event_name': 'PreToolUse'}
    """
    respell = _SPELLERS.get(harness)
    return respell(payload) if respell and payload else payload


def _copilot_cli(given: Json) -> Json:
    """Only the hooks in camel case name a tool as the log does, and they do not name themselves."""
    payload = _renamed(given, _COPILOT_FIELDS, "tool_input")
    if payload.get("agent_id") and payload.get("parent_agent_id"):
        payload["session_id"] = payload["parent_agent_id"]
    if given.get("hookName") == "permissionRequest":  # which comes even if nobody will be asked
        names = {name: payload[name] for name in ("session_id", "agent_id", "cwd") if name in payload}
        return names | {"hook_event_name": CHECKPOINT}
    if "toolName" in given:
        hook = "PostToolUse" if "toolResult" in given else "PreToolUse"
        payload["hook_event_name"] = "PostToolUseFailure" if "error" in given else hook
    return payload


def _cursor(given: Json) -> Json:
    payload = _renamed(given, _CURSOR_FIELDS, "tool_response")
    payload.pop("user_email", None)
    hook = str(given.get("hook_event_name"))
    payload["hook_event_name"] = _CURSOR_HOOKS.get(hook, hook[:1].upper() + hook[1:])
    match given:
        case {"workspace_roots": [str(folder), *_]}:
            payload["cwd"] = folder
    return payload


def _qwen_code(payload: Json) -> Json:
    """It announces each request that brings results as an empty prompt. Its log knows a call by `tool_call_id`."""
    match payload:
        case {"hook_event_name": "UserPromptSubmit", "prompt": ""} if not payload.get("submitted_prompt"):
            return payload | {"hook_event_name": CHECKPOINT}
        case {"tool_use_id": _}:
            return payload | {"tool_use_id": payload.get("tool_call_id")}
    return payload


def _renamed(given: Json, names: dict[str, str], encoded: str) -> Json:
    """The field `encoded` may be JSON within a text."""
    payload = {names.get(name, name): value for name, value in given.items()}
    if isinstance(text := payload.get(encoded), str):
        payload[encoded] = json_object(text.encode(errors="replace")) or text
    return payload


_SPELLERS = {"copilot-cli": _copilot_cli, "cursor": _cursor, "qwen-code": _qwen_code}
