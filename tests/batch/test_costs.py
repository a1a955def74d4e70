"""Cost by procedure, and routing."""

import random

import pytest

from stallwatch.batch.fingerprints.costs import costs
from stallwatch.batch.routing import route
from tests.support.habits import runs_of, stories, story, write


def billed(found):
    return sum(bill.usd for bill in found.procedures)


def test_procedures_and_the_unassigned_add_up_to_the_sessions_cost():
    only_total = [draft for draft in story("total", "read edit") if draft["type"] != "usage"]
    only_total.append(only_total[-1] | {"id": "sum", "type": "usage", "cost_usd": 0.5})
    talked = story("talked", "read test", outcome="pass")
    talked.insert(2, talked[2] | {"id": "talk", "reply": "talk", "cost_usd": 0.2})
    found = costs(runs_of([only_total, talked, story("helper", "search read read", parent="talked")]))
    assert (billed(found), found.unassigned.usd, found.cost_usd) == pytest.approx((0.05, 0.7, 0.75))
    assert sum(bill.usd_with_outcome for bill in [*found.procedures, found.unassigned]) == pytest.approx(0.25)


def test_each_procedure_pays_for_its_own_requests(inline):
    sessions = [story("a", "read test"), story("b", "search")]
    sessions[0][5]["cost_usd"] = 0.3
    write(inline.folder / "runs", sessions)
    first = inline.json("costs", "runs")["procedures"][0]
    assert "test" in first["procedure"] and first["usd"] == pytest.approx(0.3)


def runs(passes, kinds=2, tasks=60, steps=None):
    return [
        story(
            f"{config}{task}",
            steps or "read",
            outcome="pass" if passes(config, task) else "fail",
            config=config,
            task=f"own__repo{task % kinds}-{task}",
        )
        for config in "ab"
        for task in range(tasks)
    ]


def test_specialists_are_found_and_beat_either_alone():
    routing = route(
        runs_of(runs(lambda config, task: (config == "a") == (task % 2 == 0)) + stories("careful", 3, passes=3))
    )
    assert [kind.best["pass_rate"].config for kind in routing.table] == ["a", "b"]
    assert routing.table[0].best["pass_rate"].pass_rate == (30 + 10 * 0.5) / 40
    most, cheapest = routing.trials
    assert (most.routed.pass_rate, most.gain, cheapest.gain, routing.left_out) == (1, True, True, ["careful"])
    assert most.single.pass_rate <= 0.5 and cheapest.routed.cost_per_pass == pytest.approx(0.01)


def test_a_task_s_own_outcome_has_no_say_in_its_route():
    chance = random.Random(1)
    trial = route(runs_of(runs(lambda *_: chance.random() < 0.5, kinds=60))).trials[0]
    assert trial.routed == trial.single and not trial.gain


def test_the_cheapest_pass_need_not_be_the_likeliest(inline):
    cheap, dear = runs(lambda _, task: task < 6, tasks=12)[:12], runs(lambda *_: True, tasks=12, steps="read " * 5)[12:]
    write(inline.folder / "runs", cheap + dear)
    routing = inline.json("route", "runs")
    assert {goal: one["config"] for goal, one in routing["table"][0]["best"].items()} == {
        "pass_rate": "b",
        "cost_per_pass": "a",
    }
    assert "shows no gain" in inline("route", "runs").stdout
    assert "needs two configs" in inline("route", "runs", "--where", "config=a", status=2).stderr


def test_without_prices_or_passes_a_cost_is_unknown():
    unpriced = [[draft for draft in one if draft["type"] != "usage"] for one in runs(lambda *_: True, tasks=10)]
    assert [trial.goal for trial in route(runs_of(unpriced)).trials] == ["pass_rate"]
    hopeless = route(runs_of(runs(lambda *_: False, tasks=10))).trials[1]
    assert (hopeless.routed.cost_per_pass, hopeless.interval, hopeless.gain) == (None, None, False)
