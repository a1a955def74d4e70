"""Claude Code's logs, which have a call's arguments, and its traces, which have some of the outputs."""

from collections.abc import Iterator

from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, untold
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    for event in _events(record, export):
        root = record.attributes["session.id"]
        agent = record.attributes.get("agent_id")
        yield event | ({"session": f"{root}:{agent}", "parent": root} if agent else {"session": root})


def _events(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    attributes = record.attributes
    match record.name.removeprefix("claude_code."):
        case "user_prompt":
            yield said("user", attributes.get("prompt"))
        case "interaction":
            yield said("user", attributes.get("user_prompt")) | {"time": record.start}
            yield {"type": "wait"}
        case "assistant_response":
            yield said("agent", attributes.get("response"))
        case "api_request" | "llm_request" if "input_tokens" in attributes:
            yield _usage(attributes)
            if window := count(attributes, "context_window_size"):
                yield {"type": "session", "context_window": window}
            for tool in structured(attributes.get("gen_ai.tool.definitions"), []):
                yield {"type": "tool", "name": tool["name"]}
        case "tool_result":
            yield from step(record, _call(attributes), _ending(attributes))
        case "tool_decision" if attributes.get("decision") == "reject" and "tool_use_id" in attributes:
            yield from step(record, _call(attributes), _ending(attributes))
        case "tool":
            yield from _tool_span(record, export)
        case "compaction" if str(attributes.get("success")).lower() != "false":
            sizes = {"tokens_before": count(attributes, "pre_tokens"), "tokens_after": count(attributes, "post_tokens")}
            yield {
                "type": "compaction",
                "trigger": "manual" if attributes.get("trigger") == "manual" else "auto",
                **sizes,
            }
        case "subagent_completed" if "agent_id" in attributes:
            yield {"type": "end", "reason": "end_turn"}


def _tool_span(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    """How the call ended is told by a span within it."""
    ran = export.child(record.id, "claude_code.tool.execution")
    last = ran or export.child(record.id, "claude_code.tool.blocked_on_user")
    call = _call(record.attributes)
    output = _output(record)
    if "full_command" not in record.attributes and not output:  # a path alone does not tell two edits apart
        call["args"] = (call["args"] or {}) | untold(record)
    ending = _ending(last.attributes) if last else {}
    yield from step(record, call, ending | output)


def _usage(attributes: Json) -> Json:
    prompt = {
        "input": count(attributes, "input_tokens"),
        "cache_read": count(attributes, "cache_read_tokens"),
        "cache_write": count(attributes, "cache_creation_tokens"),
    }
    return {
        "type": "usage",
        "reply": attributes.get("gen_ai.response.id"),
        "model": attributes.get("model"),
        "output": count(attributes, "output_tokens"),
        "cache_write_1h": count(attributes, "cache_creation_1h_tokens"),
        "context": sum(filter(None, prompt.values())) or None,
        "tier": attributes.get("speed"),
        "cost_usd": attributes.get("cost_usd"),
        **prompt,
    }


def _call(attributes: Json) -> Json:
    # `tool_input` is in the logs alone, and has its long values cut.
    summary = structured(attributes.get("tool_parameters"), attributes)
    whole = {"command": summary.get("full_command"), "file_path": summary.get("file_path")}
    args = (arguments(attributes.get("tool_input")) or {}) | {name: value for name, value in whole.items() if value}
    call_id = attributes.get("tool_use_id")
    return {
        "id": call_id and f"call:{call_id}",
        "call_id": call_id,
        "tool": attributes["tool_name"],
        "args": args or None,
    }


def _ending(attributes: Json) -> Json:
    if attributes.get("decision") == "reject":
        return {"status": "declined" if attributes.get("source", "").startswith("user") else "blocked"}
    status = {"true": "ok", "false": "error"}.get(str(attributes.get("success")).lower())
    # Every failed command has the same `error`, which is not what it printed.
    is_command = first(attributes, "error_type", "error_class") == "ShellError" or attributes.get("tool_name") == "Bash"
    return {"status": status, "output": None if is_command else attributes.get("error")}


def _output(record: TelemetryRecord) -> Json:
    attributes = record.event("tool.output")
    if "output" in attributes:
        return {"output": attributes["output"].rstrip()}
    if "content" in attributes and record.attributes["tool_name"] == "Read":
        # As the model saw it, though the span does not tell where a partial read began.
        lines = enumerate(attributes["content"].split("\n"), 1)
        return {"output": "\n".join(f"{number}\t{line}" for number, line in lines).rstrip()}
    return {}
