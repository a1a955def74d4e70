"""Claude Code's logs, which have a call's arguments, and its traces, which have some of the outputs."""

from collections.abc import Iterator

from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, untold
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    for event in _events(record, export):
        root, agent = record.attributes["session.id"], record.attributes.get("agent_id")
        yield event | ({"session": f"{root}:{agent}", "parent": root} if agent else {"session": root})


def _events(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    told = record.attributes
    match record.name.removeprefix("claude_code."):
        case "user_prompt":
            yield said("user", told.get("prompt"))
        case "interaction":
            yield said("user", told.get("user_prompt")) | {"time": record.start}
            yield {"type": "wait"}
        case "assistant_response":
            yield said("agent", told.get("response"))
        case "api_request" | "llm_request" if "input_tokens" in told:
            yield _usage(told)
            if window := count(told, "context_window_size"):
                yield {"type": "session", "context_window": window}
            for tool in structured(told.get("gen_ai.tool.definitions"), []):
                yield {"type": "tool", "name": tool["name"]}
        case "tool_result":
            yield from step(record, _call(told), _ending(told))
        case "tool_decision" if told.get("decision") == "reject" and "tool_use_id" in told:
            yield from step(record, _call(told), _ending(told))
        case "tool":
            ran = export.child(record.id, "claude_code.tool.execution")
            last = ran or export.child(record.id, "claude_code.tool.blocked_on_user")
            call, output = _call(told), _output(record)
            if "full_command" not in told and not output:  # a path alone does not tell two edits apart
                call["args"] = (call["args"] or {}) | untold(record)
            yield from step(record, call, (_ending(last.attributes) if last else {}) | output)
        case "compaction" if str(told.get("success")).lower() != "false":
            sizes = {"tokens_before": count(told, "pre_tokens"), "tokens_after": count(told, "post_tokens")}
            yield {"type": "compaction", "trigger": "manual" if told.get("trigger") == "manual" else "auto", **sizes}
        case "subagent_completed" if "agent_id" in told:
            yield {"type": "end", "reason": "end_turn"}


def _usage(told: Json) -> Json:
    prompt = {
        "input": count(told, "input_tokens"),
        "cache_read": count(told, "cache_read_tokens"),
        "cache_write": count(told, "cache_creation_tokens"),
    }
    return {
        "type": "usage",
        "reply": told.get("gen_ai.response.id"),
        "model": told.get("model"),
        "output": count(told, "output_tokens"),
        "cache_write_1h": count(told, "cache_creation_1h_tokens"),
        "context": sum(filter(None, prompt.values())) or None,
        "tier": told.get("speed"),
        "cost_usd": told.get("cost_usd"),
        **prompt,
    }


def _call(told: Json) -> Json:
    # `tool_input` is in the logs alone, and has its long values cut.
    summary = structured(told.get("tool_parameters"), told)
    whole = {"command": summary.get("full_command"), "file_path": summary.get("file_path")}
    args = (arguments(told.get("tool_input")) or {}) | {name: value for name, value in whole.items() if value}
    call_id = told.get("tool_use_id")
    return {"id": call_id and f"call:{call_id}", "call_id": call_id, "tool": told["tool_name"], "args": args or None}


def _ending(told: Json) -> Json:
    if told.get("decision") == "reject":
        return {"status": "declined" if told.get("source", "").startswith("user") else "blocked"}
    status = {"true": "ok", "false": "error"}.get(str(told.get("success")).lower())
    # Every failed command has the same `error`, which is not what it printed.
    is_command = first(told, "error_type", "error_class") == "ShellError" or told.get("tool_name") == "Bash"
    return {"status": status, "output": None if is_command else told.get("error")}


def _output(record: TelemetryRecord) -> Json:
    told = record.event("tool.output")
    if "output" in told:
        return {"output": told["output"].rstrip()}
    if "content" in told and record.attributes["tool_name"] == "Read":
        # As the model saw it, though the span does not tell where a partial read began.
        lines = enumerate(told["content"].split("\n"), 1)
        return {"output": "\n".join(f"{number}\t{line}" for number, line in lines).rstrip()}
    return {}
