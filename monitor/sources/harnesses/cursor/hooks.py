"""Cursor's hooks. Only they tell of results and tokens. None of them can end a turn."""

import json
from collections.abc import Iterator

from stallwatch.monitor.sources.common_hooks import CommonHooks
from stallwatch.monitor.sources.harness import Hooks
from stallwatch.monitor.sources.readers.base import Json, tokens_with_cache
from stallwatch.monitor.sources.replies import (
    BLOCKING_ONLY,
    PROMPT_REFUSED,
    WORDS_ONLY,
    Orders,
    ReplyDialect,
    hook_name,
)

_MOMENTS = {"PreToolUse": BLOCKING_ONLY, "PostToolUse": WORDS_ONLY, "PostToolUseFailure": WORDS_ONLY}
_NOTES = {"stop": "Its calls are refused, and the model is asked to end its turn."}
_TOLD_IN_BRIEF = ("Read", "Grep", "List", "Write")  # by a path or a count, which would make different results equal
_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def _result(payload: Json) -> Json:
    if payload["hook_event_name"] == "PostToolUseFailure":
        status = "blocked" if payload.get("failure_type") == "permission_denied" else "error"
        return {"output": payload.get("error"), "status": "cancelled" if payload.get("is_interrupt") else status}
    match response := payload.get("tool_response"):
        case {"exitCode": int(code), **rest}:
            return {"output": rest.get("output") or rest.get("stdout") or "", "exit_code": code}
        case _ if payload["tool_name"] in _TOLD_IN_BRIEF:
            return {"status": "ok"}
    return {"output": response if isinstance(response, str) else json.dumps(response, sort_keys=True), "status": "ok"}


def _translate(payload: Json) -> Iterator[Json]:
    session = payload["session_id"]
    model = payload.get("model")
    if payload["hook_event_name"] == "UserPromptSubmit" and model:
        yield {"session": session, "type": "session", "model": model, "harness_version": payload.get("cursor_version")}
    if payload["hook_event_name"] == "Stop" and any(counts := [payload.get(name) for name in _COUNTS]):
        prompt, output, read, written = counts
        of_the_turn = tokens_with_cache(prompt, output, read, written) | {"context": None}
        yield {"session": session, "type": "usage", "model": model, **of_the_turn}
    yield from CommonHooks(_result).translate(payload)


def _reply(payload: Json, orders: Orders) -> Json:
    if hook_name(payload) == "UserPromptSubmit":
        return {"continue": False, "user_message": PROMPT_REFUSED} if orders.stop else {}
    if reason := orders.stop or orders.deny:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    return {"additional_context": orders.nudge} if orders.nudge else {}


HOOKS = Hooks(_translate, ReplyDialect(_MOMENTS, _reply, _NOTES))
