"""The verdict of a comparison."""

import random
from dataclasses import replace

import pytest

from benchmarks import gate as simulation
from stallwatch.batch.compare import compare
from stallwatch.dashboards.wording import comparison as wording
from stallwatch.monitor.run_tags import NO_LOG, REWARD
from tests.support.habits import runs_of, story


@pytest.fixture(scope="module")
def side():
    """Makes runs from a text with a letter for each: pass, fail, ? for no outcome, or x for a failure without a log."""
    logged, unlogged = runs_of([story("a", "read edit test"), story("b", "", tags={NO_LOG: "manifest"})])

    def make(letters, name="run", prefix="task", repeats=1, **fields):
        runs = []
        for number, letter in enumerate(letters):
            run = unlogged if letter == "x" else logged
            outcome = {"p": "pass", "?": None}.get(letter, "fail")
            own = {"session": f"{name}-{number}", "task": f"{prefix}-{number // repeats}", "outcome": outcome}
            own |= {field: values[number] for field, values in fields.items()}
            runs.append(replace(run, record=run.record.model_copy(update=own)))
        return runs

    return make


def measure(comparison, name):
    return next(change for change in comparison.measures if change.name == name)


@pytest.mark.parametrize("gates", [None, {"pass_rate": None}])
@pytest.mark.parametrize(("prefix", "repeats"), [("task", 1), ("other", 1), ("task", 3)])
@pytest.mark.parametrize("runs", range(1, 8))
def test_a_gate_can_judge_exactly_where_a_total_fall_shows(side, runs, prefix, repeats, gates):
    baseline = side("p" * runs, repeats=repeats, steps=range(10, 20))
    fallen, same = (side(letter * runs, "new", prefix, repeats, steps=range(20, 10, -1)) for letter in "fp")
    fall = compare(baseline, fallen, gates=gates)
    assert fall.regression is not False
    assert (compare(baseline, same, gates=gates).regression is None) == (fall.regression is None)
    if not gates and repeats == 1:
        assert bool(fall.regression) == (runs >= (6 if prefix == "task" else 4))


def test_a_large_fall_that_may_be_chance_is_inconclusive_with_the_runs_needed(side):
    before = "p" * 11 + "f" * 3
    after = "p" * 5 + "f" * 6 + "pff"
    found = compare(side(before), side(after))
    assert (found.verdict, found.regression) == ("inconclusive", False)
    assert "went from 78.6% to 42.9%, which may be chance" in found.reasons[0]
    assert f"About {found.runs_needed} runs a side" in wording.conclusions(found)[1]
    times = found.runs_needed // len(before) + 1
    assert compare(side(before * times), side(after * times)).verdict == "regression"


def test_equal_sides_get_no_regression_from_the_number_of_runs_that_fewer_ask_for(side):
    outcomes = "pppf" * 10
    needed = compare(side(outcomes[:12]), side(outcomes[:12])).runs_needed
    verdicts = [compare(side(outcomes[:runs]), side(outcomes[:runs])).verdict for runs in (needed - 1, needed)]
    assert (needed, verdicts) == (39, ["inconclusive", "no_regression"])


def test_another_measure_that_is_worse_by_its_size_keeps_the_verdict_open(side):
    found = compare(side("p" * 40), side("p" * 40, steps=[90] + [3] * 39))
    assert (found.verdict, [change.name for change in found.measures if change.inconclusive]) == (
        "inconclusive",
        ["steps"],
    )


@pytest.mark.parametrize("after", ["p" * 45, "p" * 45 + "?" * 15])
def test_runs_that_vanished_or_have_no_outcome_may_hide_a_fall(side, after):
    found = compare(side("p" * 60), side(after))
    assert found.verdict == "inconclusive" and "15 of B's runs" in found.reasons[0]
    assert compare(side(after), side("p" * 60)).verdict == "no_regression"


@pytest.mark.parametrize(
    ("before", "after", "gates", "verdict", "regression"),
    [
        ("p", "?", None, "inconclusive", None),
        ("?", "p", None, "inconclusive", None),
        ("?", "?", None, "inconclusive", False),
        ("?", "?", {"pass_rate": None}, "inconclusive", None),
        ("p", "?", {"steps": None}, "no_regression", False),
        ("p", "x", {"steps": None}, "inconclusive", None),
        ("p", "x", None, "regression", True),
    ],
)
def test_what_a_side_does_not_tell_passes_no_gate(side, before, after, gates, verdict, regression):
    found = compare(side(before * 12), side(after * 12), gates=gates)
    assert (found.verdict, found.regression) == (verdict, regression)


def test_runs_without_a_log_count_in_the_pass_rate_and_shift_no_other_measure(side):
    found = compare(side("p" * 30, steps=range(30)), side("p" * 6 + "x" * 24, steps=range(30)))
    assert (found.verdict, found.b.runs, found.b.without_log) == ("regression", 30, 24)
    assert measure(found, "pass_rate").b == 0.2
    assert (measure(found, "steps").runs, measure(found, "steps").difference) == ((6, 6), 0)


def test_a_gate_that_leaves_out_the_pass_rate_does_not_speak_for_it(side):
    found = compare(side("p" * 12), side("f" * 12), gates={"steps": None})
    assert wording.conclusions(found)[1] == "No regression in steps. The pass rate is not gated."


def test_crashed_runs_of_unknown_tasks_are_not_paired_away(side):
    tasks = [f"task-{number}" for number in range(50)] + [None] * 10
    assert compare(side("p" * 60), side("p" * 50 + "x" * 10, task=tasks)).verdict == "regression"


def test_a_fall_of_fractional_rewards_is_a_regression(side):
    before, after = (side("f" * 12, tags=[{REWARD: reward}] * 12) for reward in ("0.9", "0.4"))
    assert [change.name for change in compare(before, after).measures if change.regression] == ["reward"]


@pytest.mark.parametrize("seed", range(15))
def test_the_verdict_agrees_with_the_table(side, seed):
    chance = random.Random(seed)
    runs = chance.choice([8, 16, 60])
    before = chance.choices("pf", [4, 1], k=runs)
    changed = chance.choice([0, 0.2, 0.6])
    after = [chance.choice("pffx") if chance.random() < changed else letter for letter in before]
    steps = [chance.randint(2, 2 + seed % 4) for _ in range(runs)]
    found = compare(side(before), side(after, steps=steps), seed=seed)
    rows = {row[0]: row for row in wording.document(found).tables[0].rows}
    words = {row[-1] for row in rows.values()}
    assert found.verdict == next((word for word in ("regression", "inconclusive") if word in words), "no_regression")
    for *_, p, word in rows.values():
        assert word == "inconclusive" or (float(p) <= 0.05) == bool(word)
    if found.verdict == "no_regression":
        assert measure(found, "pass_rate").interval[0] >= -0.05


def test_false_verdicts_are_rare_in_simulation():
    assert simulation.verdicts(simulation.noisy, tasks=30, fall=0, trials=100)["regression"] <= 5
    assert simulation.verdicts(simulation.flawless, tasks=40, fall=0.1, trials=100)["no_regression"] <= 5
