"""LiteLLM's own telemetry, as it is by default and with `LITELLM_OTEL_V2`.

By default it has two spans for a request, and each lacks something:

- The *main* span has the cost, the headers and the messages. But its reply has no call ids, and of a request to the
  Responses API it loses the calls and results. It is the server's own span unless `USE_OTEL_LITELLM_REQUEST_SPAN` is
  set, and then it is lost where the server has ended that span first.
- Its child, the *raw* span, has the bodies that went to the provider and came back, as Python prints them. It lacks
  the reply to a streamed request, and the request to some APIs.

The two are read together if they come together, and else each for what it has.
"""

import re
from collections.abc import Iterator
from typing import Any

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.otlp.fields import printed_value, structured
from stallwatch.monitor.sources.otlp.models import bodies, gen_ai
from stallwatch.monitor.sources.otlp.models.conversation import Conversation, ToolCall
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report, unflattened
from stallwatch.monitor.sources.otlp.unread import NO_MESSAGES
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first
from stallwatch.monitor.sources.readers.provider import usage_of

_RAW = "raw_gen_ai_request"
_KIND = ("litellm.call_type", "llm.request.type", "gen_ai.operation.name")
_CALL_TYPES = re.compile(r"a?(?:completion|responses)|anthropic_messages|chat")
_TEAM = ("litellm.team.alias", "metadata.user_api_key_team_alias", "litellm.team.id", "metadata.user_api_key_team_id")
_SESSION_HEADER = re.compile(r"x-(?:(?!parent-)[\w-]{1,64}-)?session-id", re.IGNORECASE)
_ASKED = ("messages", "input", "system", "instructions", "tools", "model")
_ANSWERED = ("id", "model", "choices", "output", "role", "content", "usage")


def fits(record: TelemetryRecord) -> bool:
    is_marked = any(name.startswith(("litellm.", "metadata.user_api_key")) for name in record.attributes)
    return record.is_span and (is_marked or record.scope == "litellm" or record.name == _RAW)


def read(record: TelemetryRecord, export: Export) -> Iterator[Report | UserError]:
    attributes = record.attributes
    if _is_main(record):
        if not _CALL_TYPES.fullmatch(first(attributes, *_KIND)):
            return
        request = _main_request(record, _raw_beside(record, export))
    elif record.name == _RAW and not any(_raw_beside(main, export) is record for main in export.ancestors(record)[:1]):
        request = _raw_request(record)
        if not request.has_history:
            # Without a main span, nothing else tells of it. Of these APIs, the main span is lost by default.
            if any(name.endswith((".output", ".contents")) for name in attributes):
                yield UserError(NO_MESSAGES)
            return
    else:
        return
    team = str(next(filter(None, map(attributes.get, _TEAM)), ""))
    yield Report(record, _session(record), request=request, team=team, trace_is_a_run=False)


def _is_main(record: TelemetryRecord) -> bool:
    return fits(record) and not record.attributes.keys().isdisjoint(_KIND)


def _raw_beside(main: TelemetryRecord, export: Export) -> TelemetryRecord | None:
    """The raw span of the same request. Below a span that tells of a failure, it is that of the next attempt."""
    return export.child(main.id, _RAW) if _is_main(main) and main.error is None else None


def _session(record: TelemetryRecord) -> str | None:
    headers = printed_value(record.attributes.get("metadata.requester_custom_headers"), {})
    metadata = printed_value(record.attributes.get("metadata.requester_metadata"), {})
    in_headers = (value for name, value in sorted(headers.items()) if _SESSION_HEADER.fullmatch(name))
    named = gen_ai.named_session(record) or headers.get("x-litellm-session-id") or next(in_headers, None)
    named = named or metadata.get("session_id")
    return str(named) if named else None


def _main_request(main: TelemetryRecord, raw: TelemetryRecord | None) -> ModelRequest:
    attributes = main.attributes
    request = gen_ai.request_in(attributes)
    # A model's public name is its operator's own, and may have no price.
    request.model = attributes.get("litellm.provider.model", "").rpartition("/")[2] or request.model
    if counts := printed_value(attributes.get("metadata.usage_object")):  # only this tells what was cached
        request.usage = usage_of(counts, "", request.model)
    if request.usage:
        stated = structured(attributes.get("hidden_params"), {}).get("response_cost")
        request.usage["cost_usd"] = first(attributes, "litellm.cost.total", "gen_ai.cost.total_cost") or stated or None
    is_responses = str(attributes.get("llm.request.type")).endswith("responses")
    if is_responses:
        request.twin = main.id
    if request.conversation is None or is_responses or raw:
        _complete(request, attributes, raw, is_responses)
    if request.conversation:
        turn = request.conversation.last
        turn.calls = turn.calls or list(_calls_without_ids(attributes))
        if _is_translated(attributes):
            for call in turn.calls:
                call.id = ""
    return request


def _complete(request: ModelRequest, main: Json, raw: TelemetryRecord | None, is_responses: bool) -> None:
    """Takes the history and the reply each from the span that tells it better."""
    asked, answer = _bodies(raw) if raw else ({}, {})
    messages = structured(main.get("gen_ai.input.messages"), [])
    if is_responses or not messages:
        messages = bodies.messages_in(asked) or _unless_lossy(messages)
    reply = bodies.reply_in(answer) or gen_ai.reply_in(main)
    if messages or reply:
        request.conversation = Conversation(messages, reply, gen_ai.instructions_in(main))
        request.has_history = bool(messages)
    request.tools = request.tools or asked.get("tools") or []


def _is_translated(attributes: Json) -> bool:
    """From the Responses API to Anthropic's. The agent may then get other call ids than the span has."""
    is_openais = attributes.get("gen_ai.provider.name") == "openai"
    return is_openais and attributes.get("litellm.call_type") == "anthropic_messages"


def _unless_lossy(messages: list[Json]) -> list[Json]:
    """Of the Responses API's input, a plain prompt is told as the system's, and a call or result as an empty prompt."""
    if any(message.get("parts") == [{"type": "text", "content": ""}] for message in messages):
        return []
    return [messages[0] | {"role": "user"}] if len(messages) == 1 else messages


def _calls_without_ids(attributes: Json) -> Iterator[ToolCall]:
    for entry in unflattened(attributes, "gen_ai.completion."):
        if function := entry.get("function_call"):
            yield ToolCall("", function["name"], function.get("arguments"))


def _raw_request(raw: TelemetryRecord) -> ModelRequest:
    asked, answer = _bodies(raw)
    request = bodies.request_in(asked, answer)
    request.twin = raw.parent if "input" in asked else None
    return request


def _bodies(raw: TelemetryRecord) -> tuple[Json, Json]:
    """Their fields are attributes such as `llm.openai.messages`."""
    fields = {name.rpartition(".")[2]: value for name, value in raw.attributes.items() if name.startswith("llm.")}
    asked = {name: _field(fields[name]) for name in _ASKED if name in fields}
    return asked, {name: _field(fields[name]) for name in _ANSWERED if name in fields}


def _field(value: Any) -> Any:
    if isinstance(value, str) and (value.startswith(("[{", "{'")) or value in ("[]", "{}")):
        return printed_value(value)
    return value
