"""What a replay from each prefix is likely to cost, going by the requests in the log.

A replay is assumed to make the requests that the log has after its prefix, with those of its sub-agents, and to begin
with an empty prompt cache.
"""

from collections.abc import Mapping
from itertools import accumulate

from stallwatch.batch.models.usage import price_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.merge.spend import KINDS, NANO
from stallwatch.monitor.sources.prices import Price

Amounts = Mapping[str, int]


def replay_costs(
    trajectory: Trajectory, prices: Mapping[str, Price], model: str | None, prefixes: range
) -> dict[int, float] | None:
    """In dollars, for each of the prefixes, or None if no price is known.

    A replay pays for the requests after its prefix, up to the agent's reply to the last prefix, and for the sub-agents
    that it starts there. `model` is the one that it asks, if that is not the log's.
    """
    own = _own_costs(trajectory, prices, model, prefixes)
    if own is None:
        return None
    # The log does not tell what each step's sub-agent cost in every harness, so those steps share the sum.
    helpers = sum(_total(helper, prices, model) or 0 for helper in trajectory.helpers)
    spawns = [number for number, step in enumerate(trajectory.steps, 1) if step.call.meaning.operation == "spawn"]
    each = helpers / max(1, len(spawns))
    return {prefix: own[prefix] + each * sum(prefix < spawn < prefixes.stop for spawn in spawns) for prefix in prefixes}


def _total(trajectory: Trajectory, prices: Mapping[str, Price], model: str | None) -> float | None:
    if not model:
        return trajectory.cost_usd
    return sum(_cost(amounts, prices, model) or 0 for amounts in trajectory.requests)


def _own_costs(
    trajectory: Trajectory, prices: Mapping[str, Price], model: str | None, prefixes: range
) -> dict[int, float] | None:
    costs = [_cost(amounts, prices, model) for amounts in trajectory.requests]
    total = _total(trajectory, prices, model)
    is_all_priced = bool(costs) and None not in costs
    if total is None or not (total or is_all_priced):
        return None
    count = len(trajectory.steps) + 1
    known = [cost for cost in costs if cost is not None]
    if len(known) < max(2, len(costs)) or not any(known):
        # The log has only a total. Each request pays for all before it, so late ones cost more.
        return {prefix: total * ((prefixes.stop / count) ** 2 - (prefix / count) ** 2) for prefix in prefixes}
    before = [0, *accumulate(known)]
    scale = total / before[-1]  # a harness may state more than its requests add up to
    end = -(-prefixes.stop * len(known) // count)
    asked = model or trajectory.facts.get("model") or ""
    first_requests = {prefix: prefix * len(known) // count for prefix in prefixes}
    return {
        prefix: scale * (before[end] - before[first]) + _cold_start(trajectory.requests[first], prices, asked)
        for prefix, first in first_requests.items()
    }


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
