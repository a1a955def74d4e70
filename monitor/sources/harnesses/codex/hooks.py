"""Codex's hooks. They miss a command's exit code, a patch that does not apply and `write_stdin`: the log has those."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.codex.prompts import author_of
from stallwatch.monitor.sources.harnesses.codex.tools import result_of, tool_name_in_hook
from stallwatch.monitor.sources.readers.base import Json, found_by_forwarder, workplace
from stallwatch.monitor.sources.readers.provider import arguments_of
from stallwatch.monitor.sources.replies import Orders, hook_name, hook_specific_reply, prompt_refusal


def translate(payload: Json) -> Iterator[Json]:
    root = payload["session_id"]
    agent = payload.get("agent_id")
    for event in _events(payload):
        yield {"session": agent or root, "parent": root if agent else None, **event}


def reply(payload: Json, orders: Orders) -> Json:
    match hook_name(payload):
        case "UserPromptSubmit":
            return prompt_refusal(orders)
        case "Stop" if orders.stop:
            return {"continue": False, "stopReason": orders.stop}
    return hook_specific_reply(payload, orders)  # never `continue: false`, which stops nothing and cancels a denial


def _events(payload: Json) -> Iterator[Json]:
    match payload["hook_event_name"]:
        case "SessionStart" | "SubagentStart":
            yield _facts(payload)
        case "UserPromptSubmit":
            yield _facts(payload)  # a person may have changed the model
            found = found_by_forwarder(payload)
            author = found.get("author") or author_of(payload["prompt"], found.get("trigger"))
            yield {"type": "message", "role": "user", "text": payload["prompt"], "author": author}
        case "PreToolUse":
            yield _call(payload)
        case "PermissionRequest":
            call = {"call_id": payload.get("tool_use_id"), **_tool(payload)}
            yield {"type": "wait", "blocked_by": "permission", **call}
        case "PostToolUse":
            yield _call(payload)  # in case the first report was lost
            id = payload["tool_use_id"]
            response = payload["tool_response"]
            is_bare = payload["tool_name"] == "Bash" and isinstance(response, str)
            result = {"output": response} if is_bare else result_of(response)
            yield {"id": f"{id}.result", "type": "result", "call_id": id, **result}
        case "PostCompact":
            trigger = payload.get("trigger")
            yield {"type": "compaction", "trigger": trigger if trigger in ("auto", "manual") else None}
        case "Interrupt":
            yield {"type": "interruption"}
        case "Stop":
            yield {"type": "wait", "closing": payload.get("last_assistant_message")}
        case "SubagentStop" if payload.get("agent_id"):
            yield {"type": "end", "reason": "task_complete"}
        case "SessionEnd":
            yield {"type": "end", "reason": payload.get("reason")}


def _facts(payload: Json) -> Json:
    return {"type": "session", "model": payload.get("model"), **workplace(payload.get("cwd"))}


def _call(payload: Json) -> Json:
    id = payload["tool_use_id"]
    return {"id": f"{id}.call", "type": "call", "call_id": id, **_tool(payload)}


def _tool(payload: Json) -> Json:
    tool = tool_name_in_hook(payload["tool_name"])
    args = arguments_of(payload.get("tool_input"))
    if tool == "apply_patch" and "command" in args:
        args = {"input": args["command"]}
    return {"tool": tool, "args": args}
