"""OpenCode's traces. Of its many spans, those of the AI SDK tell what the agent did."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.opencode.log import result
from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, text_of


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    attributes = record.attributes
    for event in _events(record):
        session = attributes.get("session.id") or attributes["ai.telemetry.metadata.sessionId"]
        yield {"session": session, "parent": _parent(record), **event}


def _events(record: TelemetryRecord) -> Iterator[Json]:
    if record.name == "ai.toolCall":
        yield from _step(record)
    elif record.name == "ai.streamText.doStream":
        yield from _model_request(record)


def _parent(record: TelemetryRecord) -> str | None:
    """Only a model request tells."""
    return record.attributes.get("ai.request.headers.x-parent-session-id")


def _step(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    tool = attributes["ai.toolCall.name"]
    call_id = attributes["ai.toolCall.id"]
    call = {"call_id": call_id, "tool": tool, "args": arguments(attributes.get("ai.toolCall.args"))}
    answer = structured(attributes.get("ai.toolCall.result"), {})
    if record.error is not None:
        ending = result(tool, call_id, {"status": "error", "error": record.error})
    elif "content" in answer and "output" not in answer:  # from an MCP server
        ending = {"output": text_of(answer["content"]), "status": "error" if answer.get("isError") else "ok"}
    else:
        ending = result(tool, call_id, answer) if "output" in answer else {}
    yield from step(record, call | {"reply": record.parent or None}, ending)


def _model_request(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    is_conversing = "ai.prompt.tools" in attributes  # a request for a title or a summary is offered none
    if is_conversing:
        yield from (event | {"time": record.start} for event in _prompt(attributes))
    if "ai.usage.inputTokens" in attributes:
        cache = (count(attributes, f"ai.usage.inputTokenDetails.cache{way}Tokens") for way in ("Read", "Write"))
        spent = usage(count(attributes, "ai.usage.inputTokens"), count(attributes, "ai.usage.outputTokens"), *cache)
        request = {"reply": attributes.get("ai.response.id"), "model": attributes.get("ai.model.id")}
        yield spent | request | {"context": spent["context"] if is_conversing else None}
    if not is_conversing:
        return
    for role, name in (("reasoning", "ai.response.reasoning"), ("agent", "ai.response.text")):
        if attributes.get(name):
            yield said(role, attributes[name]) | {"reply": record.id, "time": record.start}
    if attributes.get("ai.response.finishReason") == "stop" and "ai.response.toolCalls" not in attributes:
        yield {"type": "end", "reason": "stop"} if _parent(record) else {"type": "wait"}


def _prompt(attributes: Json) -> Iterator[Json]:
    messages = structured(attributes.get("ai.prompt.messages"), [])
    if rules := [text_of(message["content"]) for message in messages if message["role"] == "system"]:
        yield {"type": "rule", "name": "system prompt", "text": "\n".join(rules)}
    for written in attributes["ai.prompt.tools"]:
        if tool := structured(written):
            definition = {"description": tool.get("description"), "parameters": tool.get("inputSchema")}
            yield {"type": "tool", "name": tool["name"], **definition}
    if messages and messages[-1]["role"] == "user":
        yield said("user", text_of(messages[-1]["content"]))
