"""What a replay from each prefix is likely to cost, going by the requests in the log."""

from collections.abc import Mapping
from itertools import accumulate

from stallwatch.batch.models.usage import price_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.merge.spend import KINDS, NANO
from stallwatch.monitor.sources.prices import Price

Amounts = Mapping[str, int]


def replay_costs(trajectory: Trajectory, prices: Mapping[str, Price], model: str | None = None) -> list[float] | None:
    """In dollars, for each prefix from the empty one to the whole run, or None if no price is known.

    A replay pays for the requests after its prefix. `model` is the one that it asks, if that is not the log's.
    """
    costs = [_cost(amounts, prices, model) for amounts in trajectory.requests]
    total = sum(filter(None, costs)) if model else trajectory.cost_usd
    is_all_priced = bool(costs) and None not in costs
    if total is None or not (total or is_all_priced):
        return None
    prefixes = range(len(trajectory.steps) + 1)
    known = [cost for cost in costs if cost is not None]
    if len(known) < max(2, len(costs)) or not any(known):
        # The log has only a total. Each request pays for all before it, so late ones cost more.
        return [total * (1 - (prefix / len(prefixes)) ** 2) for prefix in prefixes]
    remaining = list(accumulate(reversed(known)))[::-1]
    scale = total / remaining[0]  # a harness may state more than its requests add up to
    first_requests = [prefix * len(known) // len(prefixes) for prefix in prefixes]
    asked = model or trajectory.facts.get("model") or ""
    return [
        scale * remaining[first] + _cold_start(trajectory.requests[first], prices, asked) for first in first_requests
    ]


def _cost(amounts: Amounts, prices: Mapping[str, Price], model: str | None) -> float | None:
    if model:
        return price_of(model, {kind: amounts.get(kind, 0) for kind in KINDS}, prices)
    return amounts["cost"] / NANO if "cost" in amounts else None


def _cold_start(amounts: Amounts, prices: Mapping[str, Price], model: str) -> float:
    """What the logged request read from the cache, a replay's first must write to it."""
    cached = amounts.get("cache_read", 0)
    written = price_of(model, {"cache_write": cached}, prices) or 0
    read = price_of(model, {"cache_read": cached}, prices) or 0
    return max(0, written - read)
