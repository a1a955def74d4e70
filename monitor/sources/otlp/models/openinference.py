"""OpenInference's spans of model requests and tools."""

from collections.abc import Iterator

from stallwatch.monitor.sources.otlp.fields import count, structured, usage
from stallwatch.monitor.sources.otlp.models import bodies
from stallwatch.monitor.sources.otlp.models.conversation import Conversation
from stallwatch.monitor.sources.otlp.models.gen_ai import execution, named_session, request_in
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report, unflattened
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first

_KIND = "openinference.span.kind"
_CLIENTS_SPAN = "anthropic.messages.create"  # has the tokens where a long history has crowded them out
_WITHHELD = "__REDACTED__"
_TOKENS = ("prompt", "completion", "prompt_details.cache_read", "prompt_details.cache_write")


def fits(record: TelemetryRecord) -> bool:
    return _KIND in record.attributes


def read(record: TelemetryRecord, export: Export) -> Iterator[Report]:
    attributes = {name: value for name, value in record.attributes.items() if value != _WITHHELD}
    session = named_session(record)
    if record.attributes[_KIND] == "LLM":
        request = _request(attributes)
        if request.usage is None and (client := export.child(record.id, _CLIENTS_SPAN)):
            by_client = request_in(client.attributes)
            request.usage = by_client.usage
            request.reply_id = by_client.reply_id
            request.has_stopped = by_client.has_stopped
        yield Report(record, session, request=request, trace_is_a_run=bool(record.parent))
    elif record.attributes[_KIND] == "TOOL":
        tool = attributes.get("tool.name") or record.name
        told = (attributes.get(name) for name in ("tool.id", "input.value", "output.value"))
        yield Report(record, session, drafts=list(execution(record, tool, *told)))


def _request(attributes: Json) -> ModelRequest:
    """The bodies are best. A long history fills the span's 128 attributes, and then the single values are cut off."""
    asked = structured(attributes.get("input.value"))
    answer = structured(attributes.get("output.value"))
    answer = answer if isinstance(answer, dict) else {}
    if bodies.messages_in(asked) and (bodies.reply_in(answer) or not _messages(attributes, "output")):
        request = bodies.request_in(asked, answer)
    else:
        request = _from_single_values(attributes)
    tokens = [count(attributes, f"llm.token_count.{kind}") for kind in _TOKENS]
    if request.usage is None and any(tokens):
        request.usage = usage(*tokens)
    request.model = request.model or first(attributes, "llm.model_name", "llm.response.model_name")
    if request.usage and attributes.get("llm.cost.total"):
        request.usage["cost_usd"] = attributes["llm.cost.total"]
    return request


def _from_single_values(attributes: Json) -> ModelRequest:
    messages = _messages(attributes, "input")
    return ModelRequest(
        conversation=Conversation(messages, _messages(attributes, "output")) if messages else None,
        tools=[structured(entry["tool"]["json_schema"], {}) for entry in unflattened(attributes, "llm.tools.")],
    )


def _messages(attributes: Json, side: str) -> list[Json]:
    messages = [entry["message"] for entry in unflattened(attributes, f"llm.{side}_messages.")]
    for message in messages:
        parts = [entry.get("message_content", {}) for entry in message.pop("contents", [])]
        message.setdefault("content", [part for part in parts if "text" in part])
        message["tool_calls"] = [entry["tool_call"] for entry in message.get("tool_calls", [])]
    return messages if any(message["content"] or message["tool_calls"] for message in messages) else []
