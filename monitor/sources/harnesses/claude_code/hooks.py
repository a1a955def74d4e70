"""The hooks of Claude Code, and of Qoder, which follows them."""

import json
from collections.abc import Iterator
from typing import Any

from stallwatch.monitor.sources.common_hooks import ANSWERS, BLOCKED_BY
from stallwatch.monitor.sources.harnesses.claude_code import texts as claude_text
from stallwatch.monitor.sources.readers.base import Json, api_error, first, found_by_forwarder, text_of, workplace
from stallwatch.monitor.sources.replies import (
    BEFORE_A_CALL,
    BETWEEN_CALLS,
    STOP_ONLY,
    WORDS_ONLY,
    Orders,
    hook_name,
    hook_specific_reply,
    prompt_refusal,
)

MOMENTS = {
    "PreToolUse": BEFORE_A_CALL,
    "PostToolUse": BETWEEN_CALLS,
    "PostToolUseFailure": WORDS_ONLY,
    "Stop": STOP_ONLY,
}
# Parts of a structured result that the model is not shown: timings, and the whole file before an edit.
_UNSHOWN = ("durationMs", "durationSeconds", "originalFile")


def translate(payload: Json) -> Iterator[Json]:
    root = payload["session_id"]
    agent = payload.get("agent_id")
    if agent and payload.get("agent_type") == "":  # the harness's own helpers, such as the summariser
        return
    envelope = {"session": f"{root}:{agent}", "parent": root} if agent else {"session": root}
    events = list(_events(payload))
    # Any payload may be a session's first: hooks over HTTP get no SessionStart.
    if events or payload["hook_event_name"] == "SubagentStart":
        for event in (*_facts(payload), *events):
            yield envelope | event


def reply(payload: Json, orders: Orders) -> Json:
    if hook_name(payload) == "UserPromptSubmit":
        return prompt_refusal(orders)
    # Before a call, `continue: false` alone would let it run.
    stop = {"continue": False, "stopReason": orders.stop} if orders.stop else {}
    return hook_specific_reply(payload, orders) | stop


def _facts(payload: Json) -> Iterator[Json]:
    yield {"id": "workplace", "type": "session", **workplace(payload.get("cwd"))}
    if isinstance(model := payload.get("model"), str):
        window = (payload.get("context_window") or {}).get("context_window_size")
        yield {"id": f"model.{model[:100]}.{window}", "type": "session", "model": model, "context_window": window}


def _events(payload: Json) -> Iterator[Json]:
    match payload["hook_event_name"]:
        case "UserPromptSubmit":
            yield _prompt(payload)
        case "PreToolUse":
            yield _call(payload)
            if payload["tool_name"] in claude_text.QUESTIONS:
                yield {"id": _id(payload, "wait"), "type": "wait"}
        case "PostToolUse":
            yield from _call_again(payload)
            response = payload.get("tool_response")
            if (text := _text_for_model(response)) is not None:
                yield _result(payload, text, failed=False) | claude_text.handed_back(response, payload["session_id"])
        case "PostToolUseFailure":
            yield from _call_again(payload)
            denial = "interrupted" if payload.get("is_interrupt") else None
            yield _result(payload, payload["error"], failed=True, denial=denial)
        case "PostToolBatch":  # the only hook for a call that was refused, or an edit whose old text is missing
            yield from map(_call, payload["tool_calls"])
            yield from map(_result_in_batch, payload["tool_calls"])
        case "PostCompact":
            trigger = payload.get("trigger")
            yield {"type": "compaction", "trigger": trigger if trigger in ("auto", "manual") else None}
        case "SessionStart" if payload.get("source") != "compact":
            yield {"type": "wait"}
        case "PermissionRequest":
            yield {"type": "wait", "blocked_by": "permission", "call_id": payload.get("tool_use_id"), **_tool(payload)}
        case "Notification" if blocked_by := BLOCKED_BY.get(payload.get("notification_type") or ""):
            yield {"type": "wait", "blocked_by": blocked_by, "detail": payload.get("message")}
        case "Notification" if payload.get("notification_type") == "idle_prompt":
            yield {"type": "wait"}
        case "Notification" if payload.get("notification_type") in ANSWERS:
            yield {"type": "answer"}
        case "Stop":
            yield {"type": "wait", "closing": payload.get("last_assistant_message")}
        case "StopFailure":
            yield api_error(first(payload, "last_assistant_message", "error_details", "error"))
        case "SubagentStop" if payload.get("agent_id"):
            yield {"type": "end", "reason": "end_turn"}
        case "SessionEnd":
            yield {"type": "end", "reason": payload.get("reason")}


def _prompt(payload: Json) -> Json:
    text = payload["prompt"]
    found = found_by_forwarder(payload)
    source = payload.get("source")  # few versions send it
    # An editor's window drives Claude Code as a script does, through the SDK.
    if source is None or (source == "sdk" and found.get("headless") is False):
        stated = found.get("author")
    else:
        stated = "person" if source == "user" else "machine"
    author = claude_text.author_of(text, stated)
    event = claude_text.prompt(text)
    if event["type"] != "message":
        return event
    # The hook gets what a person has typed in one text with the harness's notes before it.
    return event | {"author": author, "role": "user" if author == "person" else event["role"]}


def _call(use: Json) -> Json:
    return {"id": _id(use, "call"), "type": "call", "call_id": use.get("tool_use_id"), **_tool(use)}


def _call_again(use: Json) -> list[Json]:
    """In case the first report was lost. Older versions give no id, so it would count twice."""
    return [_call(use)] if use.get("tool_use_id") else []


def _id(use: Json, part: str) -> str | None:
    id = use.get("tool_use_id")
    return f"{id}.{part}" if id else None


def _tool(use: Json) -> Json:
    return {"tool": use["tool_name"], "args": use.get("tool_input")}


def _result(use: Json, text: str, failed: bool, denial: str | None = None) -> Json:
    id = use.get("tool_use_id")
    duration = use.get("duration_ms")
    seconds = None if duration is None else duration / 1000
    result = {"id": _id(use, "result"), "duration": seconds, **claude_text.result(id, text, failed, denial)}
    return result if id else result | _tool(use)


def _result_in_batch(use: Json) -> Json:
    """Only its text can show that it failed, and nothing shows that it did not."""
    text = _text_for_model(use.get("tool_response")) or ""
    if claude_text.reads_as_failure(text):
        return _result(use, text, failed=True)
    return _result(use, text, failed=False) | {"status": None}


def _text_for_model(response: Any) -> str | None:
    """As nearly as it can be told, the text that the model gets. None leaves the result to PostToolBatch."""
    match response:
        case {"persistedOutputPath": str()} | {"backgroundTaskId": str()}:
            return None
        case {"stdout": str(out)}:
            return "\n".join(filter(None, (out.lstrip("\n").rstrip(), (response.get("stderr") or "").strip())))
        case {"file": {"content": str(content), "startLine": int(start)}}:
            return "\n".join(f"{number}\t{line}" for number, line in enumerate(content.split("\n"), start))
        case None | str() | [{"type": "text"}, *_]:
            return text_of(response)
        case dict():
            response = {name: value for name, value in response.items() if name not in _UNSHOWN}
    return json.dumps(response, ensure_ascii=False, sort_keys=True)
