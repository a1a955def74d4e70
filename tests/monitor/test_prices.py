import random
from contextlib import suppress
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from stallwatch.monitor.events import Usage
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.prices import Price, list_price
from tests.support.engine import NOW

TOKENS = {"input": 1000, "cache_read": 10_000, "cache_write": 2000, "output": 100}


def price(model, overrides=None, **tokens):
    draft = {"v": 1, "id": "1", "session": "s", "type": "usage", "model": model, **TOKENS, **tokens}
    return Intake(b"", overrides).admit(draft, NOW).list_price_usd


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-20250929",
        "anthropic/claude-sonnet-4.5",
        "openrouter/anthropic/claude-sonnet-4-5",
        "claude-sonnet-4-5[1m]",
    ],
)
def test_each_kind_of_token_has_its_price_under_any_name_of_the_model(model):
    assert price(model) == pytest.approx((1000 * 3 + 10_000 * 0.3 + 2000 * 3.75 + 100 * 15) / 1e6)


def test_an_hour_s_cache_and_bedrock_s_names():
    assert price("claude-sonnet-4-5", cache_write_1h=2000) - price("claude-sonnet-4-5") == pytest.approx(0.0045)
    assert price("us.anthropic.claude-sonnet-4-5-20250929-v1:0") > 0


def test_the_user_s_prices_fill_in_and_override():
    mine = {name: Price(input=1, output=10, cache_read=0) for name in ("ours", "gpt-4o")}
    assert (price("ours"), price("local/ours", mine), price("gpt-4o", mine)) == (None, 0.004, 0.004)


def test_a_stated_cost_wins_unless_it_is_zero_and_unpriced_models_are_named(agent):
    agent.emit("usage", model="gpt-4o", input=10**6, cost_usd=1).emit("usage", model="gpt-4o", input=10**6, cost_usd=0)
    summary = agent.emit("usage", model="ours", input=5).session.summary()
    assert (summary.cost_usd, summary.unpriced_models) == (3.5, ["ours"])


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "deepseek", "x-ai", "perplexity"])
def test_each_listed_model_costs_what_the_library_works_out(provider):
    chance, compared = random.Random(0), 0
    for model in next(known for known in get_snapshot().providers if known.id == provider).models:
        for largest in (1000, 400_000):
            fresh, read, written, output = (chance.randint(1, largest) for _ in range(4))
            when = datetime(2026, chance.randint(1, 12), 1, chance.randrange(24), tzinfo=UTC)
            counts = {"input": fresh, "cache_read": read, "cache_write": written, "cache_write_1h": written // 2}
            usage = Usage(v=1, id="1", session="s", type="usage", model=model.id, time=when, output=output, **counts)
            if (ours := list_price(usage, {})) is not None:
                cached = {f"{name}_tokens": count for name, count in counts.items() if name != "input"}
                tokens = genai_prices.Usage(input_tokens=fresh + read + written, output_tokens=output, **cached)
                with suppress(LookupError):
                    theirs = genai_prices.calc_price(tokens, model.id, genai_request_timestamp=when)
                    assert ours == pytest.approx(float(theirs.total_price)), model.id
                    compared += 1
    assert compared


@pytest.mark.parametrize("day", ["2026-05-01", "2026-12-01"])  # before and after the list began to tell tiers
@pytest.mark.parametrize(
    ("model", "tier", "factor"),
    [
        ("claude-opus-4-6", "fast", 6),
        ("claude-opus-4-7", "fast", 6),
        ("claude-opus-4-8", "fast", 2),
        ("claude-opus-5-5", "fast", 2),
        ("claude-sonnet-4-6", "batch", 0.5),
        ("claude-sonnet-4-6", "priority", 1),
        ("gpt-5.5", "priority", 2.5),
        ("gpt-5.4", "fast", 2),
        ("gpt-6.3-astra", "priority", 2),
        ("gpt-5.5", "flex", 0.5),
        ("gpt-5.5", "default", 1),
        ("gpt-5.5", "unheard-of", 1),
    ],
)
def test_a_tier_has_its_own_price(model, tier, factor, day):
    usage = Usage(v=1, id="1", session="s", type="usage", model=model, time=f"{day}T09:00Z", **TOKENS)
    assert list_price(usage.model_copy(update={"tier": tier}), {}) == pytest.approx(factor * list_price(usage, {}))


def test_a_tier_changes_the_user_s_price_as_it_does_the_list_s():
    mine = {"gpt-5.5": Price(input=1, output=10), "ours": Price(input=1, output=10)}
    assert price("gpt-5.5", mine, tier="priority") == pytest.approx(2.5 * price("ours", mine, tier="priority"))


def test_a_router_s_name_for_a_fast_mode():
    assert price("anthropic/claude-opus-4.6-fast") == pytest.approx(6 * price("claude-opus-4-6"))


def test_the_sums_of_a_run_are_not_priced_as_one_long_prompt():
    run = {"input": 10**6, "cache_read": 0, "cache_write": 0, "output": 0}
    assert price("gpt-5.5", total=True, **run) == price("gpt-5.5", origin="stream", **run) == 5
    assert price("gpt-5.5", **run) == 10
