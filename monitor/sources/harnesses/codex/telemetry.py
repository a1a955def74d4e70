"""Codex's logs. A sub-agent has a conversation of its own, and only the call that spawned it tells whose it is."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.codex.tools import result_of, tool_name
from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    for event in _events(record):
        yield {"session": record.attributes["conversation.id"], "is_aside": _is_aside(record), **event}


def _is_aside(record: TelemetryRecord) -> bool | None:
    """In a terminal, a thread of its own writes the title. It can change nothing, ask nobody and reach no server."""
    if record.attributes.get("originator") != "codex-tui":
        return None
    rights = [record.attributes.get(name) for name in ("sandbox_policy", "approval_policy", "mcp_servers")]
    return record.name == "codex.conversation_starts" and rights == ["read-only", "never", ""]


def _events(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    match record.name:
        case "codex.conversation_starts":
            yield {
                "type": "session",
                "model": attributes.get("model"),
                "context_window": count(attributes, "context_window"),
            }
        case "codex.user_prompt":
            yield said("user", attributes.get("prompt"))
        case "codex.sse_event" if "input_token_count" in attributes:
            kinds = ("input", "output", "cached", "cache_write")
            spent = usage(*(count(attributes, f"{kind}_token_count") for kind in kinds))
            yield spent | {"model": attributes.get("model"), "tier": attributes.get("service_tier")}
        case "codex.tool_result":
            yield from _step(record)


def _step(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    tool = tool_name(attributes.get("tool_namespace", ""), attributes["tool_name"])
    args = arguments(attributes.get("arguments"))
    # In code mode these run a script and wait for it. The calls that the script makes are the steps.
    if tool == "exec" or (tool == "wait" and "cell_id" in (args or {})):
        return
    result = result_of(attributes["output"]) if "output" in attributes else {}
    # Two different outputs can have the same preview.
    if attributes.get("output_truncated") or attributes.get("output", "").endswith("telemetry preview truncated ...]"):
        result["output"] = None
    # `success` is true even for a command that failed.
    if str(attributes.get("success")).lower() == "false" and not result.get("exit_code"):
        result["status"] = result.get("status") or "error"
    yield from step(record, {"call_id": attributes.get("call_id"), "tool": tool, "args": args}, result)
    if child := result.get("child"):
        yield {
            "type": "session",
            "session": child,
            "parent": attributes["conversation.id"],
            "spawned_by": attributes.get("call_id"),
        }
