"""Leads and turns, on simulated agents. `benchmarks.attribution --leads` has the rates."""

from dataclasses import replace

import pytest

from benchmarks.attribution_agents import Agent, levels, shell
from stallwatch.batch.attribution.aim import Aim
from stallwatch.batch.attribution.alternatives import Alternative
from stallwatch.batch.attribution.budget import ReplayBudget, forecast
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.runs.trajectory import LoggedStep
from stallwatch.dashboards.wording import attribution as wording
from stallwatch.monitor.errors import UserError


def attributed(agent, leads=(), replays=240, turn=None, **options):
    return attribute(agent.run, agent, ReplayBudget(replays, aim=Aim.of(agent.run, leads, turn)), **options)


def named(result):
    return [step.step for step in result.findings]


def in_turns(agent):
    agent.run = replace(agent.run, facts={"harness": "codex"}, prompts=[(0, "a"), (4, "b"), (4, "c"), (10, "d")])
    return agent


@pytest.mark.parametrize("leads", [[17], [4, 17, 18]])
def test_a_lead_that_holds_ends_the_attribution_and_nothing_is_said_of_the_other_steps(leads):
    agent = Agent(levels(30, 0.85, {17: -0.7}))
    result = attributed(agent, leads)
    assert (named(result), result.searched) == ([17], False)
    assert len(agent.requests) <= 80
    assert result.verdict.endswith("the other steps were not searched.")
    assert (result.value, result.values[30].fitted, result.recoverability) == (None, None, None)


def test_a_wrong_lead_is_given_up_and_the_search_finds_the_step():
    result = attributed(Agent(levels(30, 0.85, {17: -0.7})), [4])
    assert (named(result), result.searched) == ([17], True)
    assert sum(result.steps[3].test.replays) < 80
    assert result.steps[16].q == pytest.approx(2 * result.steps[16].test.p)  # the lead had half the chance of error


def test_a_small_budget_tests_the_lead_alone_and_says_so():
    result = attributed(Agent(levels(30, 0.85, {17: -0.7})), [4], replays=40)
    assert (named(result), result.steps[3].test.replays) == ([], (20, 20))
    assert result.verdict.startswith("No step stands out, but only step 4 (`cat 4.py`) was tested.")


def test_what_chose_among_the_leads_is_never_used_to_test_one():
    class Misleading(Agent):
        async def replay(self, request):
            self.values = levels(8, 1, {4: -1} if len(self.requests) < 8 else {})
            return await super().replay(request)

    result = attributed(Misleading(levels(8, 1, {})), [4, 6], replays=60)
    assert [step.test.means for step in result.steps if step.test] == [(1, 1)]


def test_an_early_look_needs_a_far_smaller_p_than_the_last():
    step = attributed(Agent(levels(5, 1, {3: -1})), [3], replays=80).steps[2]
    assert step.test.replays == (10, 10)
    assert step.q == pytest.approx(20 * step.test.p)


def test_the_users_alternative_is_tested_even_if_the_lead_holds():
    better = shell("make clean")
    agent = Agent(levels(10, 0.9, {3: -0.85}), better={(6, better): 0.9})
    assert named(attributed(agent, [3], alternatives=[Alternative(6, better)])) == [3, 6]


def test_only_the_chosen_turn_is_replayed_and_its_steps_keep_their_numbers():
    agent = in_turns(Agent(levels(14, 0.9, {2: -0.8, 3: 0.8, 7: -0.8})))
    result = attributed(agent, replays=100, turn=2)
    assert {request.prefix for request in agent.requests} == {value.prefix for value in result.curve} == {*range(4, 11)}
    assert (named(result), result.warnings) == ([7], [])
    assert result.value > 0.7
    assert wording.spending(result).endswith("replays of turn 2, steps 5 to 10.")
    with pytest.raises(UserError, match="only turn 2, steps 5 to 10, is replayed"):
        attributed(agent, turn=2, alternatives=[Alternative(2, shell("ls"))])


def test_a_resumed_harness_replays_the_turn_of_the_lead_or_else_of_the_last_change():
    run = in_turns(Agent(levels(14, 0.5, {}))).run
    run.steps[5] = LoggedStep(shell("rm a.py"))
    assert Aim.of(run, [4, 12, 2, 99], is_resumed=True) == Aim((4, 2), turn=1)
    assert Aim.of(run, is_resumed=True) == Aim(turn=2)
    assert Aim.of(run, [4, 12]) == Aim((4, 12))
    with pytest.raises(UserError, match="the session has 3 turns"):
        Aim.of(run, turn=4)


def test_the_estimate_is_that_of_the_leads_replays_within_their_turn():
    run = replace(in_turns(Agent(levels(14, 0.5, {}))).run, cost_usd=15, requests=[{"cost": 10**9}] * 15)
    expected = forecast(run, ReplayBudget(240, aim=Aim.of(run, [9], is_resumed=True)))
    # From prefixes 8 and 9, a replay asks 3 and 2 times; from the turn's start, 7 times.
    assert (expected.replays, expected.cost_usd, expected.most_usd) == (80, 80 * 2.5, 80 * 3 + 160 * 7)
    assert "80 replays to test step 9" in wording.forecast(expected)
    assert forecast(run, ReplayBudget(240)).cost_usd == 240 * 8


def test_the_result_does_not_depend_on_the_number_of_jobs():
    agents = [Agent(levels(10, 0.8, {7: -0.6})) for _ in range(2)]
    aim = Aim((10, 7))
    one, many = (attribute(a.run, a, ReplayBudget(80, jobs=n, aim=aim)) for a, n in zip(agents, (1, 7), strict=True))
    assert one == many
