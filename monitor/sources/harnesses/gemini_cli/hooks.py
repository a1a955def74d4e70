"""Gemini CLI's hooks. They have no call ids, and report a sub-agent's calls as its parent's."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.gemini_cli.tools import parts_text, result_of
from stallwatch.monitor.sources.readers.base import Json, found_by_forwarder, workplace
from stallwatch.monitor.sources.replies import Orders, hook_name, hook_specific_reply, prompt_refusal

LONGEST_ERROR = 50_000  # characters, so that the reply stays within what the forwarder reads


def translate(payload: Json) -> Iterator[Json]:
    for event in _events(payload):
        yield {"session": payload["session_id"], **event}


def reply(payload: Json, orders: Orders) -> Json:
    if hook_name(payload) == "BeforeAgent":
        return prompt_refusal(orders)
    if orders.stop:
        return {"continue": False, "stopReason": orders.stop}
    match payload:
        # Added context is dropped from a call that has failed. Only a new error in place of its own gets through.
        case {"tool_response": {"error": {"message": str(error)}}} if orders.nudge:
            return {"decision": "deny", "reason": f"{error[:LONGEST_ERROR]}\n\n{orders.nudge}"}
    if orders.deny:
        return {"decision": "deny", "reason": orders.deny}
    return hook_specific_reply(payload, orders)


def _events(payload: Json) -> Iterator[Json]:
    facts = {"id": "session", "type": "session", **workplace(payload.get("cwd"))}
    # PreCompress is missing on purpose: it comes before every model request, compaction or not.
    match payload["hook_event_name"]:
        case "SessionStart":
            yield facts
        case "BeforeAgent":
            yield facts
            author = found_by_forwarder(payload).get("author")
            yield {"type": "message", "role": "user", "text": payload["prompt"], "author": author}
        case "BeforeModel":
            yield {"id": "model", "type": "session", "model": payload["llm_request"].get("model")}
        case "BeforeTool":
            yield {"type": "call", **_call(payload)}
        case "AfterTool":
            response = payload["tool_response"]
            error = response.get("error")
            # The model is given the error's message, and not `llmContent`.
            text = parts_text(error["message"] if error else response.get("llmContent"))
            yield {"type": "result", **_call(payload), **result_of(payload["tool_name"], text, failed=bool(error))}
        case "Notification" if payload.get("notification_type") == "ToolPermission":
            yield {"type": "answer"}  # it shows one prompt at a time, and runs no call before the last is answered
            yield {"type": "wait", **_request(payload.get("details") or {}, payload.get("message"))}
        case "AfterAgent":
            yield {"type": "wait", "closing": payload.get("prompt_response")}
        case "SessionEnd":
            yield {"type": "end", "reason": payload.get("reason")}


def _request(details: Json, message: str | None) -> Json:
    """A prompt describes its call in words of its own."""
    match details:
        case {"type": "ask_user" | "exit_plan_mode" as tool}:
            return {"blocked_by": "question", "tool": tool}
        case {"command": str(command)}:
            call: Json = {"tool": "run_shell_command", "args": {"command": command}}
        case {"type": "edit", "filePath": str(path)}:
            call = {"tool": "replace", "args": {"file_path": path}}
        case _:
            call = {"tool": details.get("toolName") or details.get("type"), "detail": details.get("prompt") or message}
    return {"blocked_by": "permission", **call}


def _call(payload: Json) -> Json:
    return {"tool": payload["tool_name"], "args": payload.get("tool_input") or {}}
