"""What a request to a model has used and cost."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from stallwatch.monitor.events import Usage
from stallwatch.monitor.prices import Price, list_price


def openai_tokens(usage: Mapping[str, Any]) -> dict[str, int]:
    """Its `prompt_tokens` include the cached ones. litellm reports every API so, and adds the cache's writes."""
    read = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    fresh = max(0, (usage.get("prompt_tokens") or 0) - read - written)
    return {"input": fresh, "cache_read": read, "cache_write": written, "output": usage.get("completion_tokens") or 0}


def price_of(model: str, tokens: Mapping[str, int], prices: Mapping[str, Price]) -> float | None:
    envelope = {"v": 1, "id": "-", "session": "-", "type": "usage", "time": datetime.now(UTC)}
    return list_price(Usage.model_validate({**envelope, "model": model, **tokens}), dict(prices))
