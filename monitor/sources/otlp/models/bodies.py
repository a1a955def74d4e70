"""A model request from the bodies that were sent to OpenAI's or Anthropic's API, and that came back."""

from typing import Any

from stallwatch.monitor.sources.otlp.models.conversation import Conversation
from stallwatch.monitor.sources.otlp.models.report import ModelRequest
from stallwatch.monitor.sources.readers.base import Json, first
from stallwatch.monitor.sources.readers.provider import usage_of


def request_in(asked: Json, answer: Json) -> ModelRequest:
    """Either body may be empty."""
    messages = messages_in(asked)
    model = answer.get("model") or asked.get("model")
    return ModelRequest(
        conversation=Conversation(messages, reply_in(answer), first(asked, "system", "instructions")),
        has_history=bool(messages),
        tools=asked.get("tools") or asked.get("functions") or [],
        reply_id=answer.get("id"),
        model=model,
        usage=usage_of(answer["usage"], "", model) if answer.get("usage") else None,
    )


def messages_in(asked: Any) -> list[Json]:
    """Empty if the body is of no such API, as a framework's is."""
    messages = first(asked, "messages", "input") if isinstance(asked, dict) else None
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if isinstance(messages, list) and all(map(_is_message, messages)):
        return messages
    return []


def reply_in(answer: Json) -> list[Json]:
    if answer.get("choices"):
        return [answer["choices"][0].get("message") or {}]
    if isinstance(answer.get("output"), list):
        return list(answer["output"])
    return [answer] if answer.get("role") else []


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or ("type" in value and "data" not in value))
