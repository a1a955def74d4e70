"""What the price list tells: the cost of a model request, and the model's context window."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import BaseModel

from stallwatch.monitor.events import Amount, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Of each kind of token, the first of these that the model has.
_RATES = (
    ("input_mtok",),
    ("cache_read_mtok", "input_mtok"),
    ("cache_write_mtok", "input_mtok"),
    ("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
    ("output_mtok",),
)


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
    return None if known is None else _listed(known, usage, *counts)


def list_window(usage: Usage) -> int | None:
    known = _known_as(usage.model) if usage.model and usage.context else None
    return known.context_window if known else None


def _listed(model: ModelInfo, usage: Usage, fresh: int, read: int, written: int, output: int) -> float:
    """The library's `calc_price` gives the same, but takes as long as all else that is done with an event."""
    from genai_prices.types import calc_unit_price

    rates = vars(model.get_prices(datetime.fromtimestamp(usage.happened, UTC)))  # prices change
    for_an_hour, prompt = min(usage.cache_write_1h or 0, written), fresh + read + written
    total = calc_unit_price(rates.get("requests_kcount"), 1, prompt, 1000)
    for count, kinds in zip((fresh, read, written - for_an_hour, for_an_hour, output), _RATES, strict=True):
        if count:
            rate = next((rate for kind in kinds if (rate := rates.get(kind)) is not None), None)
            total += calc_unit_price(rate, count, prompt, 10**6)
    return float(total)


def _bare(model: str) -> str:
    """Without a router's prefix, as in `openrouter/anthropic/…`, or a harness's suffix, as in `…[1m]`."""
    return model.rpartition("/")[2].partition("[")[0]


@lru_cache(maxsize=256)
def _known_as(model: str) -> ModelInfo | None:
    import genai_prices  # slow to import, and many logs need no price

    for provider in (None, "aws"):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), _bare(model), provider_id=provider)
        except LookupError:
            continue
        return found.model
    return None
