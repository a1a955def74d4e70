"""What a request to a model has used and cost."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from stallwatch.batch.models.endpoint import Api
from stallwatch.monitor.events import Usage
from stallwatch.monitor.sources.prices import Price, list_price


def tokens_of(api: Api, usage: Mapping[str, Any]) -> dict[str, int]:
    """A response's `usage`, under the names that events use."""
    if api == "anthropic":
        return {
            "input": usage.get("input_tokens") or 0,
            "cache_read": usage.get("cache_read_input_tokens") or 0,
            "cache_write": usage.get("cache_creation_input_tokens") or 0,
            "cache_write_1h": (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
            "output": usage.get("output_tokens") or 0,
        }
    details = usage.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or 0
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
    fresh = max(0, (usage.get("prompt_tokens") or 0) - read - written)  # the prompt's count includes both
    return {"input": fresh, "cache_read": read, "cache_write": written, "output": usage.get("completion_tokens") or 0}


def price_of(model: str, tokens: Mapping[str, int], prices: Mapping[str, Price]) -> float | None:
    envelope = {"v": 1, "id": "-", "session": "-", "type": "usage", "time": datetime.now(UTC)}
    return list_price(Usage.model_validate({**envelope, "model": model, **tokens}), dict(prices))


def has_price(model: str, prices: Mapping[str, Price]) -> bool:
    return price_of(model, {"input": 1, "output": 1}, prices) is not None
