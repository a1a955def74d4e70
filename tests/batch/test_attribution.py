"""The estimator, on simulated agents. benchmarks/attribution.py has the rates; these are single seeded runs."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.attribution_agents import Agent, levels, shell
from stallwatch.batch import stats
from stallwatch.batch.attribution.alternatives import Alternative, parse
from stallwatch.batch.attribution.bisection.result import Quotes
from stallwatch.batch.attribution.budget import ReplayBudget
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.result import Attribution
from stallwatch.batch.recap.recap import Recap
from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall
from stallwatch.dashboards.reports.attribution import report
from stallwatch.monitor.errors import UserError


def attributed(agent, replays=240, **options):
    return attribute(agent.run, agent, ReplayBudget(replays), **options)


def named(result):
    return [step.step for step in result.findings]


class Failing(Agent):
    def fails(self, request):
        return random.Random(-request.seed - 1).random() < 0.25

    async def replay(self, request):
        if self.fails(request):
            raise ReplayFailed("the model is down")
        return await super().replay(request)


@pytest.mark.parametrize("planted", [1, 17, 30])
def test_a_harmful_step_is_named_wherever_it_is(planted):
    agent = Agent(levels(30, 0.8, {planted: -0.6}))
    result = attributed(agent)
    [step] = result.findings
    assert (step.step, step.branch) == (planted, "observational")
    assert 234 < result.replays == len(agent.requests) <= 240
    assert step.interval[0] < -0.6 < step.interval[1] < 0
    assert result.verdict.startswith(f"Step {planted} (`cat {planted}.py`) lowered the expected outcome")
    assert Attribution.model_validate_json(result.model_dump_json()) == result


def test_two_effects_that_cancel_are_both_named():
    result = attributed(Agent(levels(20, 0.85, {5: -0.7, 14: 0.7})), 400)
    assert [(step.step, step.delta > 0) for step in result.findings] == [(5, False), (14, True)]


def test_a_second_change_that_the_budget_cannot_confirm_is_not_passed_over():
    both, one = (attributed(Agent(levels(18, 1, changes)), 150) for changes in ({3: -0.6, 11: -0.4}, {3: -0.6}))
    assert named(both) == named(one) == [3]
    assert ["elsewhere too" in result.verdict for result in (both, one)] == [True, False]


def test_a_small_change_in_fractions_that_vary_little_is_found():
    assert named(attributed(Agent(levels(12, 0.65, {4: -0.3}), fractional=True))) == [4]


def test_without_an_effect_it_says_what_could_have_been_found():
    small, large = (attributed(Agent(levels(30, 0.5, {})), replays) for replays in (120, 600))
    assert named(small) == named(large) == []
    assert small.detectable_effect > 1.8 * large.detectable_effect
    assert "No step stands out" in large.verdict
    assert f"{large.detectable_effect:.2f} or more" in large.verdict


def test_what_chose_a_candidate_is_never_used_to_test_it():
    """Step 4 looks harmful for as long as the search goes on, and is harmless from then on."""

    class Misleading(Agent):
        async def replay(self, request):
            self.values = levels(8, 1, {4: -1} if len(self.requests) < 60 else {})
            return await super().replay(request)

    result = attributed(Misleading(levels(8, 1, {})), 120)
    assert (result.steps[3].test.means, result.steps[3].q, named(result)) == ((1, 1), 1, [])


def test_every_request_has_a_seed_of_its_own_whatever_the_number_of_jobs():
    agents = [Agent(levels(10, 0.8, {3: -0.6})) for _ in range(3)]
    one, many, other = (
        attribute(agent.run, agent, ReplayBudget(100, jobs=jobs), seed=seed)
        for agent, jobs, seed in zip(agents, (1, 7, 7), (0, 0, 1), strict=True)
    )
    assert one == many
    assert other.values != one.values
    assert len({request.seed for agent in agents[1:] for request in agent.requests}) == 200


@pytest.mark.parametrize("step", [6, None])
def test_a_mistake_that_the_agent_always_makes_shows_only_in_theta(step):
    better = shell("make clean")
    agent = Agent(levels(10, 0.1, {}), fixed=True, better={(6, better): 0.9})
    result = attributed(agent, alternatives=[Alternative(step, better)])
    [found] = result.findings
    assert (found.step, found.branch, found.significant) == (6, "intervention", False)
    assert (found.theta.action, found.theta.source) == (better, "user")
    assert found.theta.interval[0] < 0.8 < found.theta.interval[1]
    forced = Counter(request.action for request in agent.requests if request.prefix == 5)
    assert min(forced[better], forced[shell("cat 6.py")]) >= min(found.theta.test.replays) > 20


@pytest.mark.parametrize(("file", "source"), [("lead_3.py", "output"), ("fix.py", "oracle")])
def test_it_finds_alternatives_by_itself_and_marks_hindsight(file, source):
    agent = Agent(levels(6, 0.05, {}), fixed=True, better={(4, shell(f"cat {file}")): 0.95})
    result = attributed(agent, gold=["fix.py"])
    assert [(step.step, step.theta.source) for step in result.findings] == [(4, source)]
    assert ("could not know" in result.verdict) == (source == "oracle")


def test_failed_replays_use_budget_but_are_no_outcomes():
    result = attributed(Failing(levels(10, 1, {})))
    assert (result.value, named(result)) == (1, [])
    assert result.failures[0].replays == result.failed > 12
    assert result.value_with_failures[0] < result.value_with_failures[1] == 1
    assert "the model is down. So many can bias the result. With failures as 0 and as 1" in result.warnings[0]


def test_a_prefix_that_always_fails_neither_is_blamed_nor_takes_the_budget():
    agent = Failing(levels(10, 0.9, {8: -0.8}))
    agent.fails = lambda request: request.prefix == 3
    result = attributed(agent)
    assert (named(result), result.steps[2].delta, result.steps[3].delta) == ([8], None, None)
    assert result.failed < 12


def test_a_runner_that_never_answers_is_given_up_early():
    agent = Failing(levels(10, 0.5, {}))
    agent.fails = lambda _: True
    result = attributed(agent, 1000)
    assert (result.value, result.stopped, result.verdict) == (
        None,
        "failures",
        "No replay gave an outcome: the model is down.",
    )
    assert result.replays < 30


@pytest.mark.parametrize(("steps", "replays"), [(1, 1), (1, 9), (5, 2), (5, 17), (30, 24), (400, 60)])
def test_any_budget_is_kept_and_gives_a_report(steps, replays):
    agent = Agent(levels(steps, 0.5, {}))
    result = attributed(agent, replays)
    assert result.replays == len(agent.requests) <= replays
    assert (len(result.steps), named(result)) == (steps, [])
    assert all(step.delta is None for step in result.steps if not result.values[step.step].outcomes)
    assert result.verdict.startswith("No step")


def test_it_warns_where_a_prefix_does_not_fix_the_state():
    agent = Agent(levels(6, 0.5, {}))
    run = replace(agent.run, compacted_after=2, prompts=[(0, "Fix it."), (4, "Not so.")])
    compacted, spoke = attribute(run, agent, ReplayBudget(20)).warnings
    assert "compacted after step 2" in compacted
    assert "spoke after step 4" in spoke


@pytest.mark.parametrize(("outcome", "warnings"), [("fail", 1), ("pass", 0), (None, 0)])
def test_it_warns_if_replays_of_the_whole_run_contradict_its_outcome(outcome, warnings):
    agent = Agent(levels(3, 1, {}))
    result = attribute(replace(agent.run, facts={"outcome": outcome}), agent, ReplayBudget(48))
    assert [warning[:24] for warning in result.warnings] == ["The session failed, but "] * warnings


def test_the_report_is_one_file_in_which_the_log_stays_text():
    agent = Agent(levels(5, 0.9, {2: -0.8}))
    agent.run.steps[1] = LoggedStep(shell("echo `date` '<script>alert(1)</script>'"), "<img src=x>")
    page = report(Diagnosis.of("run-1", {"run-1": Recap()}), Quotes(), attributed(agent, 80))
    assert "Step 2 (<code>echo `date` &#39;&lt;script&gt;alert(1)&lt;/script&gt;&#39;</code>) lowered" in page
    assert "<svg" in page
    assert "&lt;img src=x&gt;" in page
    assert "<script" not in page and "<img" not in page
    assert page.index("Step level:") < page.index("Task level:") < page.index("Action level:")


@given(st.lists(st.sampled_from([0, 0.25, 1]), min_size=1, max_size=12), st.lists(st.sampled_from([0, 1]), min_size=1))
def test_an_interval_holds_its_estimate_and_never_lacks_width(before, after):
    low, high = stats.difference_interval(before, after)
    assert -1 - 1e-9 <= low <= sum(after) / len(after) - sum(before) / len(before) <= high <= 1 + 1e-9
    assert high - low > 0.01


def test_p_and_q_are_the_textbooks():
    assert stats.p_value([1, 1, 1, 0], [1, 0, 0, 0]) == pytest.approx(34 / 70)  # Fisher's tea tasting
    assert stats.p_value([0.1, 0.2, 0.3, 0.4], [0.5, 0.6, 0.7, 0.8]) == pytest.approx(2 / 70)
    assert stats.q_values([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.04, 0.04])


@pytest.mark.parametrize(
    "text",
    [
        "2=cat a.py",
        "2: cat a.py",
        '2={"tool": "bash", "args": {"command": "cat a.py"}}',
        '{"step": 2, "action": {"tool": "bash", "args": {"command": "cat a.py"}}}',
    ],
)
def test_the_spellings_of_an_alternative_agree(text):
    assert parse(text, Agent([0.5] * 4).run) == [Alternative(2, ToolCall(tool="bash", args={"command": "cat a.py"}))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("9=ls", "steps 1 to 3"), ("2=", "give the step"), ('2={"tool"', "not valid JSON"), ('2={"args": {}}', "tool")],
)
def test_a_bad_alternative_names_its_fault(text, cause):
    with pytest.raises(UserError, match=cause):
        parse(text, Agent([0.5] * 4).run)


@given(st.text('12=: {}[]",tolargs', max_size=30))
def test_any_alternative_is_read_or_refused(text):
    try:
        assert all(one.step in (None, 1, 2, 3) for one in parse(text, Agent([0.5] * 4).run))
    except UserError as error:
        assert str(error).startswith("--alternative")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_alternatives_is_read_however_it_was_saved(tmp_path, encoding):
    (file := tmp_path / "others.jsonl").write_text('{"step": 2, "action": "grep \u2028 a"}\r\n', encoding)
    action = ToolCall(tool="bash", args={"command": "grep \u2028 a"})
    assert parse(f"@{file}", Agent([0.5] * 4).run) == [Alternative(2, action)]
