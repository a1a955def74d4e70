"""What our OpenCode plugin forwards: a hook's name with its `input` and `output`, or an `event`."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.opencode import log as opencode
from stallwatch.monitor.sources.readers.base import Json, found_by_forwarder, text_of


def translate(payload: Json) -> Iterator[Json]:
    if payload["hook"] == "event":
        yield from _event(payload["event"])
    elif payload["hook"] in ("chat.message", "tool.execute.before", "tool.execute.after"):
        for event in _hook(payload["hook"], payload["input"], payload["output"]):
            if event.get("role") == "user":
                event["author"] = found_by_forwarder(payload).get("author")
            yield {"session": payload["input"]["sessionID"], **event}


def _hook(name: str, input: Json, output: Json) -> Iterator[Json]:
    if name == "chat.message":
        if model := (output["message"].get("model") or {}).get("modelID"):
            yield {"type": "session", "model": model}
        for part in output["parts"]:
            if part["type"] == "text":
                yield {"id": part.get("id"), **opencode.prompt(part)}
    elif name == "tool.execute.before":
        yield _call(input, output.get("args"))
        if input["tool"] in opencode.QUESTIONS:
            yield {"id": f"{input['callID']}.wait", "type": "wait"}
    else:
        yield _call(input, input.get("args"))
        if not output:  # a sub-task that failed, which an event reports
            return
        # An MCP tool's result is still in the protocol's own shape.
        result = _result(input, output if "output" in output else {"output": text_of(output["content"])})
        yield result
        if result.get("child") and not output["metadata"].get("background"):
            yield {"type": "end", "reason": "stop", "session": result["child"], "parent": input["sessionID"]}


def _event(event: Json) -> Iterator[Json]:
    properties = event.get("properties") or {}
    envelope = {"id": event.get("id"), "session": properties.get("sessionID")}
    match event["type"], properties:
        case "session.created", {"info": info}:
            yield {"session": info["id"], "parent": info.get("parentID"), **opencode.details(info)}
        case "session.deleted", {"info": info}:
            yield envelope | {"session": info["id"], "parent": info.get("parentID"), "type": "end", "reason": "deleted"}
        case "session.idle", _:
            yield envelope | {"type": "wait"}
        case "session.compacted", _:
            yield envelope | {"type": "compaction"}
        case "session.error", {"sessionID": str(), "error": dict(error)}:
            yield envelope | opencode.broken_off(error)
            for death in opencode.death(error):
                yield envelope | death | {"id": envelope["id"] and f"{envelope['id']}.death"}
        case "permission.asked", _:
            call_id = (properties.get("tool") or {}).get("callID")
            detail = " ".join([properties["permission"], *properties.get("patterns", ())])
            yield envelope | {"type": "wait", "blocked_by": "permission", "call_id": call_id, "detail": detail}
        case "permission.replied", _:
            yield envelope | {"type": "answer", "call_id": properties.get("callID")}
        # A tool that fails gets no `tool.execute.after`.
        case "message.part.updated", {"part": {"type": "tool", "state": {"status": "error"} as state} as part}:
            for step in (_call(part, state.get("input")), _result(part, state)):
                yield {"session": part["sessionID"], **step}


def _call(use: Json, args: Json | None) -> Json:
    return {"id": f"{use['callID']}.call", "type": "call", "call_id": use["callID"], "tool": use["tool"], "args": args}


def _result(use: Json, state: Json) -> Json:
    return {"id": f"{use['callID']}.result", **opencode.result(use["tool"], use["callID"], state)}
