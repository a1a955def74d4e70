"""OpenCode's traces. Of its many spans, those of the AI SDK tell what the agent did."""

from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.opencode.log import result
from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, text_of


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    told = record.attributes
    events = {"ai.toolCall": _step, "ai.streamText.doStream": _model_request}.get(record.name)
    for event in events(record) if events else ():
        session = told.get("session.id") or told["ai.telemetry.metadata.sessionId"]
        yield {"session": session, "parent": _parent(record), **event}


def _parent(record: TelemetryRecord) -> str | None:
    """Only a model request tells."""
    return record.attributes.get("ai.request.headers.x-parent-session-id")


def _step(record: TelemetryRecord) -> Iterator[Json]:
    told = record.attributes
    tool, call_id = told["ai.toolCall.name"], told["ai.toolCall.id"]
    call = {"call_id": call_id, "tool": tool, "args": arguments(told.get("ai.toolCall.args"))}
    answer = structured(told.get("ai.toolCall.result"), {})
    if record.error is not None:
        ending = result(tool, call_id, {"status": "error", "error": record.error})
    elif "content" in answer and "output" not in answer:  # from an MCP server
        ending = {"output": text_of(answer["content"]), "status": "error" if answer.get("isError") else "ok"}
    else:
        ending = result(tool, call_id, answer) if "output" in answer else {}
    yield from step(record, call | {"reply": record.parent or None}, ending)


def _model_request(record: TelemetryRecord) -> Iterator[Json]:
    told = record.attributes
    is_conversing = "ai.prompt.tools" in told  # a request for a title or a summary is offered none
    if is_conversing:
        yield from (event | {"time": record.start} for event in _prompt(told))
    if "ai.usage.inputTokens" in told:
        cache = (count(told, f"ai.usage.inputTokenDetails.cache{way}Tokens") for way in ("Read", "Write"))
        spent = usage(count(told, "ai.usage.inputTokens"), count(told, "ai.usage.outputTokens"), *cache)
        request = {"reply": told.get("ai.response.id"), "model": told.get("ai.model.id")}
        yield spent | request | {"context": spent["context"] if is_conversing else None}
    if not is_conversing:
        return
    for role, name in (("reasoning", "ai.response.reasoning"), ("agent", "ai.response.text")):
        if told.get(name):
            yield said(role, told[name]) | {"reply": record.id, "time": record.start}
    if told.get("ai.response.finishReason") == "stop" and "ai.response.toolCalls" not in told:
        yield {"type": "end", "reason": "stop"} if _parent(record) else {"type": "wait"}


def _prompt(told: Json) -> Iterator[Json]:
    messages = structured(told.get("ai.prompt.messages"), [])
    if rules := [text_of(message["content"]) for message in messages if message["role"] == "system"]:
        yield {"type": "rule", "name": "system prompt", "text": "\n".join(rules)}
    for written in told["ai.prompt.tools"]:
        if tool := structured(written):
            definition = {"description": tool.get("description"), "parameters": tool.get("inputSchema")}
            yield {"type": "tool", "name": tool["name"], **definition}
    if messages and messages[-1]["role"] == "user":
        yield said("user", text_of(messages[-1]["content"]))
