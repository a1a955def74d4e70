"""What the price list tells: the cost of a model request, and the model's context window."""

from datetime import UTC, datetime
from functools import lru_cache

from pydantic import BaseModel

from stallwatch.monitor.events import Amount, Usage


class Price(BaseModel, extra="forbid"):
    """US dollars for a million tokens. Cached tokens cost as much as others unless told."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


def list_price(usage: Usage, overrides: dict[str, Price]) -> float | None:
    """
    >>> usage = Usage(v=1, id="1", session="s", type="usage", model="ours", input=1000, output=100)
    >>> list_price(usage, {"ours": Price(input=2, output=10)}), list_price(usage, {})
    (0.003, None)
    """
    counts = (usage.input or 0, usage.cache_read or 0, usage.cache_write or 0, usage.output or 0)
    if not usage.model or not any(counts):
        return None
    if price := overrides.get(usage.model) or overrides.get(_bare(usage.model)):
        rates = (price.input, price.cache_read, price.cache_write, price.output)
        return sum(n * (price.input if rate is None else rate) for n, rate in zip(counts, rates, strict=True)) / 1e6
    known = _known_as(usage.model)
    if known is None:
        return None
    import genai_prices

    fresh, read, written, output = counts
    tokens = genai_prices.Usage(
        input_tokens=fresh + read + written,  # there, input includes the cached tokens
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=min(usage.cache_write_1h or 0, written),
        output_tokens=output,
    )
    when = datetime.fromtimestamp(usage.happened, UTC)  # prices change
    priced = genai_prices.calc_price(tokens, known[0], provider_id=known[1], genai_request_timestamp=when)
    return float(priced.total_price)


def list_window(usage: Usage) -> int | None:
    known = _known_as(usage.model) if usage.model and usage.context else None
    return known[2] if known else None


def _bare(model: str) -> str:
    """Without a router's prefix, as in `openrouter/anthropic/…`, or a harness's suffix, as in `…[1m]`."""
    return model.rpartition("/")[2].partition("[")[0]


@lru_cache(maxsize=256)
def _known_as(model: str) -> tuple[str, str, int | None] | None:
    """The model's name, its provider and its window."""
    import genai_prices  # slow to import, and many logs need no price

    for provider in (None, "aws"):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), _bare(model), provider_id=provider)
        except LookupError:
            continue
        return _bare(model), found.provider.id, found.model.context_window
    return None
