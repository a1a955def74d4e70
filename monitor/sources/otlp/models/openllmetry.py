"""OpenLLMetry's spans. Its present releases follow the GenAI conventions, and earlier ones write each value apart."""

from collections.abc import Iterator
from typing import Any

from stallwatch.monitor.sources.otlp.fields import structured
from stallwatch.monitor.sources.otlp.models import gen_ai
from stallwatch.monitor.sources.otlp.models.conversation import Conversation
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report, unflattened
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first

_MARKS = ("traceloop.", "llm.request.type", "gen_ai.prompt.0.", "gen_ai.is_streaming")
_SPANS = ("openai.chat", "openai.response", "anthropic.chat")
_SESSION = tuple(f"traceloop.association.properties.{name}_id" for name in ("session", "conversation", "thread"))


def fits(record: TelemetryRecord) -> bool:
    return record.is_span and (record.name in _SPANS or any(name.startswith(_MARKS) for name in record.attributes))


def read(record: TelemetryRecord, export: Export) -> Iterator[Report]:
    attributes = record.attributes
    session = gen_ai.named_session(record, *_SESSION)
    operation = first(attributes, "gen_ai.operation.name", "llm.request.type")
    if attributes.get("traceloop.span.kind") == "tool":
        tool = first(attributes, "gen_ai.tool.name", "traceloop.entity.name") or record.name.removesuffix(".tool")
        call_id = attributes.get("gen_ai.tool.call.id")
        arguments = _arguments(first(attributes, "gen_ai.tool.call.arguments", "traceloop.entity.input"))
        output = first(attributes, "gen_ai.tool.call.result", "traceloop.entity.output")
        yield Report(record, session, drafts=list(gen_ai.execution(record, tool, call_id, arguments, output)))
    elif operation in (*gen_ai.INFERENCE, "completion") or record.name in _SPANS:
        yield Report(record, session, request=_request(record), trace_is_a_run=bool(record.parent))
    elif operation:
        for report in gen_ai.read(record, export):
            report.session = report.session or session
            yield report


def _request(record: TelemetryRecord) -> ModelRequest:
    request = gen_ai.request_in(record.attributes)
    if request.conversation is None and (messages := _messages(record.attributes, "gen_ai.prompt.")):
        request.conversation = Conversation(messages, _messages(record.attributes, "gen_ai.completion.")[:1])
        request.has_history = True
    request.has_item_ids = record.name == "openai.response"
    if request.has_item_ids and request.conversation and not request.conversation.is_chained:
        for call in request.conversation.last.calls:
            call.id = ""  # the next request tells the call again, beside its true id
    return request


def _messages(attributes: Json, prefix: str) -> list[Json]:
    messages = unflattened(attributes, prefix)
    for message in messages:
        content = message.get("content")
        if isinstance(content, str) and content.startswith('[{"') and '"type"' in content:
            message["content"] = structured(content, content)  # Anthropic's blocks
    return messages if any(message.keys() - {"role"} for message in messages) else []


def _arguments(value: Any) -> Any:
    """A decorated function's come as `args` and `kwargs`."""
    given = structured(value)
    if isinstance(given, dict) and given.keys() == {"args", "kwargs"}:
        return given["kwargs"] | ({"args": given["args"]} if given["args"] else {})
    return value
