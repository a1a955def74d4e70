"""Codex's logs. A sub-agent has a conversation of its own, and only the call that spawned it tells whose it is."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.codex.tools import result_of, tool_name
from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    for event in _events(record):
        yield {"session": record.attributes["conversation.id"], **event}


def _events(record: TelemetryRecord) -> Iterator[Json]:
    told = record.attributes
    match record.name:
        case "codex.conversation_starts":
            yield {"type": "session", "model": told.get("model"), "context_window": count(told, "context_window")}
        case "codex.user_prompt":
            yield said("user", told.get("prompt"))
        case "codex.sse_event" if "input_token_count" in told:
            kinds = ("input", "output", "cached", "cache_write")
            spent = usage(*(count(told, f"{kind}_token_count") for kind in kinds))
            yield spent | {"model": told.get("model"), "tier": told.get("service_tier")}
        case "codex.tool_result":
            yield from _step(record)


def _step(record: TelemetryRecord) -> Iterator[Json]:
    told = record.attributes
    tool, args = tool_name(told.get("tool_namespace", ""), told["tool_name"]), arguments(told.get("arguments"))
    # In code mode these run a script and wait for it. The calls that the script makes are the steps.
    if tool == "exec" or (tool == "wait" and "cell_id" in (args or {})):
        return
    result = result_of(told["output"]) if "output" in told else {}
    # Two different outputs can have the same preview.
    if told.get("output_truncated") or told.get("output", "").endswith("telemetry preview truncated ...]"):
        result["output"] = None
    # `success` is true even for a command that failed.
    if str(told.get("success")).lower() == "false" and not result.get("exit_code"):
        result["status"] = result.get("status") or "error"
    yield from step(record, {"call_id": told.get("call_id"), "tool": tool, "args": args}, result)
    if child := result.get("child"):
        yield {
            "type": "session",
            "session": child,
            "parent": told["conversation.id"],
            "spawned_by": told.get("call_id"),
        }
