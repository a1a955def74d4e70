"""OpenTelemetry's conventions for generative AI: spans, and the events with a model request's content."""

from collections.abc import Iterator
from typing import Any

from stallwatch.monitor.sources.otlp.fields import arguments, count, said, step, structured, usage
from stallwatch.monitor.sources.otlp.models.conversation import Conversation, text_in
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report, unflattened
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first
from stallwatch.monitor.sources.readers.provider import tools_of
from stallwatch.monitor.text import digest

INFERENCE = ("chat", "generate_content", "text_completion")
CLIENT_LIBRARY = "com.anthropic.sdk"
"""The scope of a client that traces its own requests, without their messages, beside any library that does so too."""
_DETAILS = "gen_ai.client.inference.operation.details"
_CACHE_READS = ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens")
_CACHE_WRITES = tuple(f"gen_ai.usage.cache_{name}input_tokens" for name in ("write.", "creation.", "creation_"))


def fits(record: TelemetryRecord) -> bool:
    return bool(_operation(record)) or record.name.startswith("gen_ai.")


def read(record: TelemetryRecord, export: Export) -> Iterator[Report]:
    above = export.ancestors(record)
    report = Report(record, *_owner(record, above), is_exact=True)
    operation = _operation(record) if record.is_span else None
    if operation in INFERENCE or record.name == _DETAILS:
        report.request = request_in(record.event(_DETAILS) | record.attributes)
    else:
        report.drafts = list(_events(record, above, is_subagent=bool(report.parent)))
    if report.request or report.drafts:
        if not (report.session or record.trace):
            raise KeyError("gen_ai.conversation.id")
        yield report


def named_session(record: TelemetryRecord, *other_names: str) -> str | None:
    name = first(record.resource | record.attributes, "gen_ai.conversation.id", "session.id", *other_names)
    return str(name) if name else None


def request_in(attributes: Json) -> ModelRequest:
    messages = structured(attributes.get("gen_ai.input.messages"))
    tokens = (
        count(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        count(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        count(attributes, *_CACHE_READS),
        count(attributes, *_CACHE_WRITES),
    )
    reply = reply_in(attributes)
    instructions = instructions_in(attributes)
    reasons = structured(attributes.get("gen_ai.response.finish_reasons"))
    return ModelRequest(
        has_stopped=reasons == ["stop"] or attributes.get("anthropic.message.stop_reason") == "end_turn",
        conversation=Conversation(messages or [], reply, instructions) if messages or reply else None,
        has_history=bool(messages),
        tools=structured(attributes.get("gen_ai.tool.definitions")) or _flat_tools(attributes),
        reply_id=attributes.get("gen_ai.response.id"),
        model=first(attributes, "gen_ai.response.model", "gen_ai.request.model"),
        usage=usage(*tokens) if any(tokens) else None,
    )


def reply_in(attributes: Json) -> list[Json]:
    """Each choice is a message with a reason for its end. Without one, the messages are the items of one reply."""
    messages: list[Json] = structured(attributes.get("gen_ai.output.messages"), [])
    return messages[:1] if messages and "finish_reason" in messages[0] else messages


def instructions_in(attributes: Json) -> Any:
    instructions = attributes.get("gen_ai.system_instructions")
    parts = structured(instructions)
    return parts if isinstance(parts, list) else instructions


def execution(record: TelemetryRecord, tool: Any, call_id: Any, args: Any, output: Any) -> Iterator[Json]:
    """The call and result of a tool's span."""
    failed = record.error is not None or "error.type" in record.attributes
    if output is None:
        output = record.event("exception").get("exception.message") or record.error or None
    exit_code = count(record.attributes, "process.exit.code")
    call = {"id": call_id and f"call:{call_id}", "call_id": call_id, "tool": tool, "args": arguments(args)}
    result = {
        "id": call_id and f"result:{call_id}",
        "output": None if output is None else text_in(output),
        "exit_code": exit_code,
        "status": "error" if failed or exit_code else "ok",
    }
    yield from step(record, call, result)


def _flat_tools(attributes: Json) -> list[Json]:
    tools = unflattened(attributes, "llm.request.functions.")
    return [tool | {"parameters": structured(first(tool, "parameters", "input_schema"))} for tool in tools]


def _operation(record: TelemetryRecord) -> Any:
    return record.attributes.get("gen_ai.operation.name")


def _owner(record: TelemetryRecord, above: list[TelemetryRecord]) -> tuple[str | None, str | None]:
    """The session and its parent. A sub-agent is one that a tool invoked, or is not the resource's main agent."""
    named = named_session(record)
    name = record.attributes.get("gen_ai.agent.name")
    invoked = None
    for span in (record, *above):
        if _operation(span) == "invoke_agent":
            invoked = invoked or span
        elif _operation(span) == "execute_tool" and invoked:
            parent = named_session(span) or span.trace
            name = invoked.attributes.get("gen_ai.agent.name") or invoked.id
            return named if named not in (None, parent) else f"{parent}:{name}", parent
    if name and name != record.resource.get("gen_ai.main_agent.name", name):
        return f"{named or record.trace}:{name}", named or record.trace
    return named, None


def _events(record: TelemetryRecord, above: list[TelemetryRecord], is_subagent: bool) -> Iterator[Json]:
    operation = _operation(record) if record.is_span else None
    if operation == "execute_tool":
        # An MCP client reports the call once more, within the agent's span for it.
        if not above or _operation(above[0]) != operation or _tool(above[0]) != _tool(record):
            told = (record.attributes.get(f"gen_ai.tool.call.{name}") for name in ("id", "arguments", "result"))
            yield from execution(record, _tool(record) or record.attributes["gen_ai.tool.name"], *told)
    elif operation == "invoke_agent":
        # Its tokens are the sum of its model requests', and its output is the last one's.
        yield from _invocation(record)
        yield {"type": "end" if is_subagent else "wait"}
    elif not record.is_span:
        yield from _message_event(record)


def _tool(record: TelemetryRecord) -> Any:
    return record.attributes.get("gen_ai.tool.name") or record.name.removeprefix("execute_tool").strip()


def _invocation(record: TelemetryRecord) -> Iterator[Json]:
    request = request_in(record.attributes)
    conversation = request.conversation or Conversation([], [], instructions_in(record.attributes))
    for draft in setting(request.tools, conversation):
        yield draft | {"time": record.start}
    for text in conversation.last.prompts:
        yield said("user", text) | {"id": f"prompt:{digest(record.trace, text)}", "time": record.start}


def setting(tools: list[Json], conversation: Conversation | None) -> Iterator[Json]:
    """The system prompt and the tools on offer."""
    if conversation and (text := "\n".join(filter(None, conversation.rules))):
        yield {"type": "rule", "name": "system prompt", "text": text}
    yield from (tool for _, tool in tools_of(tools) if tool["name"])


def _message_event(record: TelemetryRecord) -> Iterator[Json]:
    """Up to version 1.36 of the conventions, each message of a request's history is a log record."""
    body = structured(record.body, {})
    match record.name:
        case "gen_ai.system.message" if body.get("content"):
            yield {"type": "rule", "name": "system prompt", "text": text_in(body["content"])}
        case "gen_ai.user.message" if text := text_in(body.get("content")):
            yield said("user", text) | {"id": f"prompt:{digest(text)}"}
        case "gen_ai.tool.message" if body.get("id"):
            yield _hearsay_result(body["id"], body.get("content"))
        case "gen_ai.choice" if not body.get("index"):
            message = body.get("message") or {}
            if text := text_in(message.get("content")):
                yield said("agent", text)
            for call in message.get("tool_calls") or body.get("tool_calls") or []:
                yield _hearsay_call(call["id"], call["function"])


def _hearsay_call(call_id: str, function: Json) -> Json:
    """From a model request's messages, which are all there is where only the model's client is instrumented."""
    call = {"call_id": call_id, "tool": function["name"], "args": arguments(function.get("arguments"))}
    return {"type": "call", "id": f"call:{call_id}", "hearsay": True, **call}


def _hearsay_result(call_id: str, output: Any) -> Json:
    text = None if output is None else text_in(output)
    return {"type": "result", "id": f"result:{call_id}", "hearsay": True, "call_id": call_id, "output": text}
