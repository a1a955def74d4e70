"""OpenTelemetry's conventions for generative AI: spans, and the events with a model request's content."""

import json
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Any

from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first
from stallwatch.monitor.text import digest

_INFERENCE = ("chat", "generate_content", "text_completion")
_DETAILS = "gen_ai.client.inference.operation.details"
_ROLES = {"text": "agent", "reasoning": "reasoning"}


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    if not _operation(record) and not record.name.startswith("gen_ai."):
        return
    above = export.ancestors(record)
    owner = _owner(record, above)
    for event in _events(record, above, is_subagent="parent" in owner):
        if not owner["session"]:
            raise KeyError("gen_ai.conversation.id")
        yield event | owner


def _operation(record: TelemetryRecord) -> Any:
    return record.attributes.get("gen_ai.operation.name")


def _conversation(record: TelemetryRecord) -> str:
    attributes = record.resource | record.attributes
    return str(first(attributes, "gen_ai.conversation.id", "session.id") or record.trace)


def _owner(record: TelemetryRecord, above: list[TelemetryRecord]) -> Json:
    """A sub-agent is an agent that a tool invoked, or one that is not the resource's main agent."""
    session = _conversation(record)
    name = record.attributes.get("gen_ai.agent.name")
    invoked = None
    for span in (record, *above):
        if _operation(span) == "invoke_agent":
            invoked = invoked or span
        elif _operation(span) == "execute_tool" and invoked:
            parent = _conversation(span)
            name = invoked.attributes.get("gen_ai.agent.name") or invoked.id
            has_own_session = session not in (parent, record.trace)
            return {"session": session if has_own_session else f"{parent}:{name}", "parent": parent}
    if name and name != record.resource.get("gen_ai.main_agent.name", name):
        return {"session": f"{session}:{name}", "parent": session}
    return {"session": session}


def _events(record: TelemetryRecord, above: list[TelemetryRecord], is_subagent: bool) -> Iterator[Json]:
    operation = _operation(record) if record.is_span else None
    if operation == "execute_tool":
        # An MCP client reports the call once more, within the agent's span for it.
        if not above or _operation(above[0]) != operation or _tool(above[0]) != _tool(record):
            yield from _execution(record)
    elif operation == "invoke_agent":
        # Its tokens are the sum of its model requests', and its output is the last one's.
        yield from _request(record, record.attributes)
        yield {"type": "end" if is_subagent else "wait"}
    elif operation in _INFERENCE or record.name == _DETAILS:
        attributes = record.event(_DETAILS) | record.attributes
        yield from _request(record, attributes)
        yield from _response(attributes)
    elif not record.is_span:
        yield from _message_event(record)


def _tool(record: TelemetryRecord) -> Any:
    return record.attributes.get("gen_ai.tool.name") or record.name.removeprefix("execute_tool").strip()


def _execution(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    call_id = attributes.get("gen_ai.tool.call.id")
    failed = record.error is not None or "error.type" in attributes
    cause = record.event("exception").get("exception.message") or record.error or None
    args = arguments(attributes.get("gen_ai.tool.call.arguments"))
    call = {"id": call_id and f"call:{call_id}", "call_id": call_id, "args": args}
    output = _text(attributes.get("gen_ai.tool.call.result", cause))
    exit_code = count(attributes, "process.exit.code")
    result = {
        "id": call_id and f"result:{call_id}",
        "output": output,
        "exit_code": exit_code,
        "status": "error" if failed or exit_code else "ok",
    }
    yield from step(record, call | {"tool": _tool(record) or attributes["gen_ai.tool.name"]}, result)


def _request(record: TelemetryRecord, attributes: Json) -> Iterator[Json]:
    messages = structured(attributes.get("gen_ai.input.messages"), [])
    for draft in chain(_instructions(attributes, messages), _new_input(record, messages)):
        yield draft | {"time": record.start}


def _instructions(attributes: Json, messages: list[Json]) -> Iterator[Json]:
    instructions = attributes.get("gen_ai.system_instructions", [])
    parts = structured(instructions)
    rule = [_words(parts) if isinstance(parts, list) else instructions]
    rule += [_words(message.get("parts", [])) for message in messages if message.get("role") == "system"]
    if text := "\n".join(filter(None, rule)):
        yield {"type": "rule", "name": "system prompt", "text": text}
    for tool in structured(attributes.get("gen_ai.tool.definitions"), []):
        tool = tool.get("function", tool)
        if "name" in tool:
            yield {"type": "tool", **{name: tool.get(name) for name in ("name", "description", "parameters")}}


def _new_input(record: TelemetryRecord, messages: list[Json]) -> Iterator[Json]:
    """The history is sent each time. New is what follows the model's last reply."""
    news = list(takewhile(lambda message: message.get("role") != "assistant", reversed(messages)))
    for message in reversed(news):
        for part in message.get("parts", []):
            if part.get("type") == "tool_call_response" and part.get("id"):
                yield _hearsay_result(part["id"], first(part, "response", "result"))
        if message.get("role") == "user" and (text := _words(message.get("parts", []))):
            yield said("user", text) | {"id": f"prompt:{digest(record.trace, text)}"}


def _response(attributes: Json) -> Iterator[Json]:
    reply = {"reply": attributes.get("gen_ai.response.id")}
    tokens = (
        count(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        count(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        count(attributes, "gen_ai.usage.cache_read.input_tokens"),
        count(attributes, "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens"),
    )
    model = first(attributes, "gen_ai.response.model", "gen_ai.request.model")
    if any(amount is not None for amount in tokens):
        yield usage(*tokens) | reply | {"model": model}
    elif model:
        yield {"type": "session", "model": model}
    for choice in structured(attributes.get("gen_ai.output.messages"), [])[:1]:
        for part in choice.get("parts", []):
            if part.get("type") in _ROLES and part.get("content"):
                yield said(_ROLES[part["type"]], part["content"]) | reply
            elif part.get("type") == "tool_call" and part.get("id"):
                yield _hearsay_call(part["id"], part) | reply


def _message_event(record: TelemetryRecord) -> Iterator[Json]:
    """Up to version 1.36 of the conventions, each message of a request's history is a log record."""
    body = structured(record.body, {})
    match record.name:
        case "gen_ai.system.message" if body.get("content"):
            yield {"type": "rule", "name": "system prompt", "text": _text(body["content"])}
        case "gen_ai.user.message" if text := _text(body.get("content")):
            yield said("user", text) | {"id": f"prompt:{digest(text)}"}
        case "gen_ai.tool.message" if body.get("id"):
            yield _hearsay_result(body["id"], body.get("content"))
        case "gen_ai.choice" if not body.get("index"):
            message = body.get("message") or {}
            if text := _text(message.get("content")):
                yield said("agent", text)
            for call in message.get("tool_calls") or body.get("tool_calls") or []:
                yield _hearsay_call(call["id"], call["function"])


def _hearsay_call(call_id: str, function: Json) -> Json:
    """From a model request's messages, which are all there is where only the model's client is instrumented."""
    call = {"call_id": call_id, "tool": function["name"], "args": arguments(function.get("arguments"))}
    return {"type": "call", "id": f"call:{call_id}", "hearsay": True, **call}


def _hearsay_result(call_id: str, output: Any) -> Json:
    return {"type": "result", "id": f"result:{call_id}", "hearsay": True, "call_id": call_id, "output": _text(output)}


def _words(parts: list[Any]) -> str:
    texts: list[Any] = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        elif part.get("type") == "text":
            texts.append(part.get("content"))
    return "\n".join(filter(None, texts))


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
