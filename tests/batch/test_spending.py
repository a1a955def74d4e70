"""What replays are expected to cost, and that a cap in dollars holds."""

import asyncio
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.attribution_agents import Agent, levels
from stallwatch.batch.attribution.budget import FEWEST_REPLAYS, ReplayBudget, forecast, shortfalls
from stallwatch.batch.attribution.costs import replay_costs
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.attribution.protocol import Bill, ReplayFailed
from stallwatch.batch.attribution.runners.meter import OutOfMoney, ReplayMeter
from stallwatch.batch.models import AccountError, Endpoint
from stallwatch.batch.models.usage import price_of
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.merge.spend import NANO
from stallwatch.monitor.sources.prices import Price

PRICES = {
    "dear": Price(input=10, output=50, cache_read=1, cache_write=12.5),
    "cheap": Price(input=1, output=5, cache_read=0.1, cache_write=1.25),
}
ENDPOINT = Endpoint("anthropic", "dear", "http://localhost")


def conversation(first, requests):
    """The tokens of an agent that caches its prompt, which grows by 1,000 tokens a step. Its cache starts empty."""
    for number in range(first, requests):
        prompt = 10_000 + 1000 * number
        cached = 0 if number == first else prompt - 1000
        yield {"cache_read": cached, "cache_write": prompt - cached, "output": 200}


def cost_of(requests, model="dear"):
    return sum(price_of(model, tokens, PRICES) for tokens in requests)


class Paying(Agent):
    """Its replays overlap, and cost what its conversation does, times a random factor."""

    def __init__(self, values, factors=(1,)):
        super().__init__(values)
        self.factors = factors
        self.spent = 0
        logged = list(conversation(0, len(values)))
        requests = [tokens | {"cost": round(cost_of([tokens]) * NANO)} for tokens in logged]
        self.run = replace(self.run, requests=requests, cost_usd=cost_of(logged), facts={"model": "dear"})

    async def replay(self, request):
        rng = random.Random(request.seed)
        cost = cost_of(conversation(request.prefix, len(self.values))) * rng.choice(self.factors)
        self.spent += cost
        for _ in range(rng.randrange(5)):
            await asyncio.sleep(0)
        return (await super().replay(request)).model_copy(update={"cost_usd": cost})


@pytest.mark.parametrize(("model", "priced_as"), [(None, "dear"), ("anthropic/cheap", "cheap")])
def test_a_replay_is_priced_with_a_cold_cache_and_for_the_model_that_it_asks(model, priced_as):
    run = Paying(levels(12, 0.5, {})).run
    truth = [cost_of(conversation(prefix, 13), priced_as) for prefix in range(13)]
    assert list(replay_costs(run, PRICES, model, range(len(truth))).values()) == pytest.approx(truth)
    assert replay_costs(run, PRICES, "unheard-of", range(len(truth))) is None


def test_the_forecast_holds_wherever_the_search_settles():
    costs = []
    for planted in (2, 10, 19):
        agent = Paying(levels(20, 0.9, {planted: -0.8}))
        costs.append(attribute(agent.run, agent, ReplayBudget(120)).cost_usd)
    expected = forecast(agent.run, ReplayBudget(120, prices=PRICES))
    assert sum(costs) / 3 == pytest.approx(expected.cost_usd, rel=0.1)
    assert expected.cost_usd < max(costs) < expected.most_usd


@pytest.mark.parametrize("jobs", [1, 4, 64])
@pytest.mark.parametrize("cap", [1.5, 7, 25])
def test_replays_under_way_together_do_not_pass_the_cap(cap, jobs):
    agent = Paying(levels(6, 0.9, {2: -0.8}), factors=(0.8, 1, 1.5))
    result = attribute(agent.run, agent, ReplayBudget(240, usd=cap, jobs=jobs, prices=PRICES))
    assert result.cost_usd == pytest.approx(agent.spent, abs=1e-3)
    assert agent.spent <= cap


@pytest.mark.parametrize("planted", [1, 6])
def test_the_least_cap_that_is_asked_for_pays_for_a_test(planted):
    agent = Paying(levels(6, 1, {planted: -1}))
    cap = shortfalls(agent.run, ReplayBudget(240, usd=1, prices=PRICES), is_built_in=False)["max_usd"]
    budget = ReplayBudget(240, usd=cap, prices=PRICES)
    assert shortfalls(agent.run, budget, is_built_in=False) == {}
    assert [step.step for step in attribute(agent.run, agent, budget).findings] == [planted]


@pytest.mark.parametrize("replays", range(FEWEST_REPLAYS, FEWEST_REPLAYS + 6))
def test_the_smallest_budgets_that_are_allowed_keep_enough_for_a_test(replays):
    agent = Agent(levels(4, 1, {2: -1}))
    assert [step.step for step in attribute(agent.run, agent, ReplayBudget(replays)).findings] == [2]


def test_replays_far_dearer_than_the_log_end_it_after_one():
    agent = Paying(levels(6, 0.5, {}), factors=(10,))
    result = attribute(agent.run, agent, ReplayBudget(240, usd=10, prices=PRICES))
    assert (result.replays, result.stopped) == (1, "money")
    assert f"A replay cost up to ${agent.spent:.2f}, so confirming a step takes a cap of $" in result.warnings[-1]


def test_a_failure_that_tells_no_cost_is_not_free_under_a_cap():
    class Crashing(Paying):
        async def replay(self, request):
            answer = await super().replay(request)
            if len(self.requests) % 2 == 0:
                raise ReplayFailed("it crashed at the end")
            return answer

    agent = Crashing(levels(6, 0.5, {}))
    attribute(agent.run, agent, ReplayBudget(240, usd=15, prices=PRICES))
    assert 10 < agent.spent <= 15


def test_without_any_price_a_cap_lets_one_replay_run_and_no_more():
    agent = Agent(levels(3, 0.5, {}))
    with pytest.raises(UserError, match="needs `cost_usd`"):
        attribute(agent.run, agent, ReplayBudget(50, usd=1, jobs=8))
    assert len(agent.requests) == 1


def test_too_little_time_is_a_shortfall_only_for_the_agent_itself():
    run = replace(Agent(levels(3, 0.5, {})).run, seconds=600)
    assert shortfalls(run, ReplayBudget(100, seconds=300), is_built_in=True) == {"max_minutes": 30}
    assert shortfalls(run, ReplayBudget(100, seconds=300), is_built_in=False) == {}


REQUESTS = st.tuples(st.integers(1, 300_000), st.none() | st.integers(1, 64_000), st.booleans())


@given(st.floats(0.01, 20), st.lists(REQUESTS, max_size=8))
def test_no_server_that_keeps_to_a_requests_limit_can_pass_a_replays_share(share, requests):
    bill = Bill(share)
    meter = ReplayMeter(ENDPOINT, PRICES, bill)
    spent = 0
    for size, limit, is_lost in requests:
        try:
            output = meter.begin("dear", size, limit) or limit or 128_000
        except OutOfMoney:
            break
        tokens = {"cache_write": size, "output": output}
        spent += cost_of([tokens])
        if not is_lost:
            meter.end(tokens, output, is_cut_off=False)
    assert spent <= bill.usd + 1e-9 <= share + 2e-9


def test_a_reply_that_the_cap_has_cut_off_is_no_outcome():
    meter = ReplayMeter(ENDPOINT, PRICES, Bill(1))
    assert meter.begin("dear", 100, 1000) is None
    meter.end({"input": 30, "output": 1000}, 4000, is_cut_off=True)
    limit = meter.begin("dear", 100, 64_000)
    with pytest.raises(OutOfMoney):
        meter.end({"input": 30, "output": limit}, 4000, is_cut_off=True)


def test_a_reply_without_usage_is_not_free_but_a_refusal_is():
    bill = Bill(10)
    meter = ReplayMeter(ENDPOINT, PRICES, bill)
    meter.begin("dear", 1000, 1000)
    meter.refuse(529, "Overloaded")
    assert bill.usd == 0
    meter.begin("dear", 1000, 1000)
    meter.end({}, 200, is_cut_off=False)
    assert bill.usd == pytest.approx(cost_of([{"input": 1000, "output": 200}]))


def test_a_request_for_a_model_without_a_price_does_not_slip_past_a_cap():
    with pytest.raises(UserError, match="unheard-of has no known price"):
        ReplayMeter(ENDPOINT, PRICES, Bill(10)).begin("unheard-of", 100, 100)


def test_a_key_may_lack_access_to_a_side_model_but_not_to_the_agents():
    meter = ReplayMeter(ENDPOINT, PRICES, Bill())
    meter.begin("cheap", 100, 100)
    meter.refuse(403, "No.")
    meter.begin("dear", 100, 100)
    with pytest.raises(AccountError):
        meter.refuse(403, "No.")
