import random
from datetime import timedelta

from stallwatch.batch.policy.holdout import compare
from tests.support.engine import NOW
from tests.support.steered import BLANK, Steered, drawn


def played(sessions, helped):
    """Through the real engine. A quarter of the agents find the way out alone, and `helped` of the nudged."""
    chance = random.Random(1)
    for number in range(sessions):
        agent = Steered(f"s{number}", control="nudge", policy={"holdout": 0.4}).loops(4)
        if recovers := chance.random() < (helped if agent.signals[0].state == "delivered" else 0.25):
            agent.run("pip install yamlx", "Successfully installed").run("pytest -q", "3 passed")
        else:
            agent.loops(8)
        yield agent.emit("outcome", outcome="pass" if recovers else "fail").emit("end").session.summary()


def verdicts(summaries):
    [comparison] = compare(summaries)
    return {name: measure.verdict for name, measure in comparison.measures.items()}


def test_a_planted_benefit_is_found_with_its_size():
    [comparison] = compare(played(120, helped=0.8))
    assert [comparison.measures[name].verdict for name in ("recovered", "passed", "steps")] == ["better"] * 3
    low, high = comparison.measures["recovered"].interval
    assert low < 0.8 - 0.25 < high
    assert comparison.measures["usd"].verdict == "too few to tell"  # no price is known


def test_none_is_found_where_there_is_none():
    assert set(verdicts(played(120, helped=0.25)).values()) == {"no clear difference", "too few to tell"}


def test_noise_passes_for_an_effect_in_at_most_one_report_of_twenty():
    chance = random.Random(0)
    assert sum(bool({"better", "worse"} & set(verdicts(drawn(chance, 250, 0.15)).values())) for _ in range(100)) <= 5


def test_harm_is_called_harm_and_a_few_sessions_tell_nothing():
    assert verdicts(drawn(random.Random(0), 600, 0.5, saving=3))["usd"] == "worse"
    assert set(verdicts(drawn(random.Random(0), 30, 0.5, saving=100)).values()) == {"too few to tell"}


def test_a_family_counts_once_with_its_root_s_outcome_and_shares_are_kept_apart():
    first, second, other = drawn(random.Random(0), 3, 1e-9)
    root = BLANK.model_copy(update={"session": "root", "outcome": "pass"})
    first.parent, first.outcome, second.parent = "root", None, "s0"
    second.trial = second.trial.model_copy(update={"began": NOW + timedelta(seconds=1)})
    other.trial = other.trial.model_copy(update={"share": 0.5})
    family, apart = compare([second, root, first, other])
    assert (family.steered, apart.steered, family.measures["passed"].steered.value) == (1, 1, 1)
    assert family.measures["steps"].steered.value == first.steps - 4
