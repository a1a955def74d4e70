import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import ttest_rel

from stallwatch.batch.compare import compare
from stallwatch.batch.compare.measures import gates_in
from stallwatch.batch.compare.shuffling import Design
from stallwatch.batch.compare.turning import likeliest_turn
from stallwatch.batch.fingerprints.divergence import contributions
from stallwatch.dashboards.wording import comparison as wording
from stallwatch.monitor.errors import UserError
from tests.support.habits import runs_of, stories


@pytest.fixture(scope="module")
def careful():
    return runs_of(stories("careful", 20, passes=18))


@pytest.fixture(scope="module")
def again():
    return runs_of(stories("careful", 20, name="again", passes=18))


@pytest.fixture(scope="module")
def hasty():
    return runs_of(stories("hasty", 20, passes=6))


def changed(runs, **fields):
    return [replace(run, record=run.record.model_copy(update=fields)) for run in runs]


def regressions(comparison):
    return [measure.name for measure in comparison.measures if measure.regression]


def test_a_worse_agent_is_drift_and_a_regression_with_examples(careful, hasty):
    found = compare(careful, hasty)
    assert (found.drift, regressions(found), found.shared_tasks, found.warnings) == (True, ["pass_rate"], 20, [])
    assert found.jsd > found.noise_floor > 0
    passes = found.measures[0]
    assert passes.interval[0] < passes.difference == -0.6 < passes.interval[1] < 0
    assert {example.session for example in passes.examples} <= {f"hasty-{n}" for n in range(6, 18)}
    lost = next(change for change in found.procedures if "test" in change.pattern)
    assert (lost.significant, lost.b, lost.examples[0].side) == (True, 0, "A")


def test_the_same_agent_again_is_neither(careful, again):
    found = compare(careful, again, gates={"pass_rate": 0.1, "steps": None})
    assert wording.conclusions(found)[1] == "No regression."
    assert (found.drift, found.regression) == (False, False)
    assert (compare(careful, careful).jsd, compare(careful, careful).p) == (0, 1)


def test_solving_more_at_a_higher_cost_is_a_regression_only_if_cost_is_gated(careful, hasty):
    assert regressions(compare(hasty, dear := changed(careful, cost_usd=1))) == []
    assert regressions(compare(hasty, dear, gates={"cost_usd": None})) == ["cost_usd"]
    assert regressions(compare(careful, dear)) == ["cost_usd"]


def test_a_sure_change_below_its_gate_is_no_regression(careful, hasty):
    assert regressions(compare(careful, hasty, gates=gates_in(["pass_rate=70%"]))) == []


def test_what_the_logs_do_not_tell_is_not_compared_and_is_said(careful, hasty):
    found = compare(careful, changed(hasty, outcome=None), gates={"pass_rate": None})
    assert "pass_rate" not in [measure.name for measure in found.measures]
    assert (found.regression, found.reasons) == (
        None,
        ["No run of B has an outcome, so the pass rate cannot be compared."],
    )


@pytest.mark.parametrize(
    ("runs", "paired", "drift"), [(5, True, None), (6, True, True), (3, False, None), (4, False, True)]
)
def test_too_few_runs_give_no_verdict(careful, hasty, runs, paired, drift):
    assert compare(careful[:runs], hasty[:runs] if paired else hasty[-runs:]).drift is drift


def test_without_a_difference_the_shuffles_find_one_about_once_in_twenty_though_tasks_repeat():
    chance = np.random.default_rng(0)
    tasks = np.array([*range(10), *range(5, 15)]).repeat(3)
    values = 3 * chance.normal(size=(15, 600))[tasks] + chance.normal(size=(60, 600))
    p = Design(list(map(str, tasks[:30])), list(map(str, tasks[30:]))).means(values, seed=0).p()
    assert 0.025 < (p <= 0.05).mean() < 0.075


def test_the_divergence_and_the_paired_interval_agree_with_scipy():
    p, q = np.random.default_rng(0).dirichlet(np.ones(8), 2)
    assert contributions(p, q).sum() == pytest.approx(jensenshannon(p, q, base=2) ** 2)
    ours = Design(list("abcdefgh"), list("abcdefgh")).means(np.concatenate([p, q])[:, None], 0).figures(0)["interval"]
    assert ours == pytest.approx(list(ttest_rel(q, p).confidence_interval()), abs=1e-5)


def test_a_turn_is_found_where_the_agent_changed_and_not_in_a_mixture(careful, hasty):
    turn = likeliest_turn(careful + hasty[:8])
    assert (turn.first, turn.is_real) == (20, True)
    assert not likeliest_turn(random.Random(0).sample(careful + hasty, 40)).is_real
    assert likeliest_turn(careful[:9]) is None


def test_repeats_of_one_task_in_a_row_are_no_turn(careful):
    assert not likeliest_turn([run for run in careful for _ in range(8)]).is_real


@pytest.mark.parametrize("gate", ["speed", "pass_rate=", "pass_rate=5", "steps=nan", "steps=-1"])
def test_a_wrong_gate_is_refused(gate):
    with pytest.raises(UserError, match=f"--gate {gate}:"):
        gates_in([gate])


def test_a_name_stays_text_in_the_markdown(careful, hasty):
    text = wording.markdown(compare(careful, hasty, ("<img src=x>", "[a](b)\n# c")))
    assert r"\<img src=x\>" in text and r"\[a\](b)" in text and "\n# c" not in text
