"""Explores, freezes a few candidates, and tests those on fresh replays.

Nothing that chose a candidate is used to test it. That is why the tests stay valid, however the search behaved.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from stallwatch.batch import stats
from stallwatch.batch.attribution import power, verdict
from stallwatch.batch.attribution.action_level import ActionLevel, visits_of
from stallwatch.batch.attribution.alternatives import Alternative
from stallwatch.batch.attribution.budget import ReplayBudget, least_cap
from stallwatch.batch.attribution.imports import ImportGraph
from stallwatch.batch.attribution.protocol import Arm, Cache, Runner
from stallwatch.batch.attribution.replays import Replay, Replayer, Samples
from stallwatch.batch.attribution.result import (
    Attribution,
    Failure,
    Logged,
    PrefixValue,
    ReplayChoice,
    StepEffect,
    Test,
    Theta,
)
from stallwatch.batch.attribution.search import Candidate, EffectSearch, branch, fitted
from stallwatch.batch.attribution.task_level import recoverability
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor.errors import UserError

TOP = 3
LISTED = 5
QUOTED = 600  # characters


@dataclass
class _Tested:
    test: Test
    effect: float
    interval: stats.Interval
    q: float = 1


def attribute(
    trajectory: Trajectory,
    runner: Runner,
    budget: ReplayBudget,
    *,
    alternatives: Sequence[Alternative] = (),
    seed: int = 0,
    cache: Cache | None = None,
    gold: Sequence[str] = (),
    graph: ImportGraph | None = None,
    progress: Callable[[int], None] = lambda replays: None,
) -> Attribution:
    """Blocks until the budget is spent. It runs an event loop of its own, so from async code call it in a thread."""
    if not trajectory.steps:
        raise UserError(f"Session {trajectory.session} has no steps to replay.")
    with Replayer(trajectory, runner, budget, seed, cache, progress) as replayer:
        search = EffectSearch(trajectory, replayer, budget, alternatives, gold)
        search.explore()
        left = replayer.affordable()
        candidates = search.candidates(left)
        each_side = left // (2 * max(1, len(candidates)))
        tested = _confirm(trajectory, replayer, candidates, each_side)
    samples = replayer.samples
    values = _values(trajectory, samples)
    steps = [_step(trajectory, samples, values, number, tested) for number in range(1, len(trajectory.steps) + 1)]
    _add_thetas(steps, samples, list(search.tried.values()), tested)
    replays = [replay for some in samples.values() for replay in some]
    causes = Counter(replay.error for replay in replays if replay.error is not None)
    named = [replay.named for replay in replays if replay.named is not None]
    result = Attribution(
        session=trajectory.session,
        replays=replayer.used,
        value=values[0].fitted if values[0].outcomes else None,
        steps=steps,
        detectable_effect=_detectable_effect(trajectory, samples, [one.test for one in tested.values()]),
        values=values,
        value_with_failures=_with_failures(samples.get(Arm(0), [])) if causes and Arm(0) in samples else None,
        recoverability=recoverability(values),
        task=trajectory.facts.get("task"),
        config=trajectory.facts.get("config"),
        outcome=trajectory.facts.get("outcome"),
        seed=seed,
        budget=budget.replays,
        cached=replayer.cached,
        failed=replayer.failed,
        failures=[Failure(cause=cause, replays=count) for cause, count in causes.most_common(LISTED)],
        diverged=sorted({step for replay in replays for step in replay.diverged}),
        difference=next((replay.difference for replay in replays if replay.difference), None),
        named_files=fmean(named) if named else None,
        stopped=replayer.stopped if replayer.stopped != "replays" else None,
        cost_usd=replayer.purse.spent,
        action_level=ActionLevel.of(list(visits_of(trajectory, TOP, graph)), TOP),
    )
    for step in result.findings:
        step.logged = Logged(**without_secrets(trajectory.steps[step.step - 1].shortened(QUOTED)))
    asked = {one.action for one in alternatives} - {one.alternative.action for one in tested if one.alternative}
    result.verdict, result.warnings = verdict.verdict(result), list(verdict.warnings(result, trajectory, len(asked)))
    if result.stopped == "money" and result.detectable_effect is None:
        result.warnings.append(verdict.too_dear(replayer.purse.costliest, least_cap(replayer.purse.costliest)))
    return result


def _confirm(
    trajectory: Trajectory, replayer: Replayer, candidates: Sequence[Candidate], each_side: int
) -> dict[Candidate, _Tested]:
    """Each candidate has replays of its own, so the tests are independent. Sides take turns, in case a model drifts."""
    purposes = {one: f"confirm {one.step} {one.alternative and one.alternative.action.key}" for one in candidates}
    fresh: dict[str, Samples] = defaultdict(Samples)
    draws = [(arm, purposes[one]) for one in candidates for arm in one.arms(trajectory)]
    for (arm, purpose), replay in replayer.draw(draws * each_side):
        fresh[purpose].add(arm, replay)
    tested = {}
    for one in candidates:
        samples = fresh[purposes[one]]
        before, after = map(samples.outcomes, one.arms(trajectory))
        if not (before and after):
            continue
        means = fmean(before), fmean(after)
        test = Test(replays=(len(before), len(after)), means=means, p=stats.p_value(before, after))
        first, second = (_with_failures(samples[arm]) for arm in one.arms(trajectory))
        if first[0] < first[1] or second[0] < second[1]:
            test.with_failures = round(second[0] - first[1], 4), round(second[1] - first[0], 4)
        interval = stats.difference_interval(before, after, cautious=min(test.replays) < 10)
        tested[one] = _Tested(test, means[1] - means[0], interval)
    # A candidate whose replays all failed still counts as a test.
    p_values = [one.test.p for one in tested.values()] + [1] * (len(candidates) - len(tested))
    for done, q in zip(tested.values(), stats.q_values(p_values), strict=False):
        done.q = q
    return tested


def _detectable_effect(trajectory: Trajectory, samples: Samples, tests: Sequence[Test]) -> float | None:
    explored = sum(len(samples.outcomes(arm)) for arm in samples) - sum(sum(test.replays) for test in tests)
    each_side = min((min(test.replays) for test in tests), default=0)
    variance = power.dispersion(map(samples.outcomes, samples)) / 4
    level = stats.LEVEL / max(1, len(tests))
    return power.detectable_effect(len(trajectory.steps), explored, each_side, variance, level)


def _with_failures(replays: Sequence[Replay]) -> stats.Interval:
    """The mean if every failed replay had given 0, and if every one had given 1."""
    low, high = (fmean(guess if one.outcome is None else one.outcome for one in replays) for guess in (0, 1))
    return low, high


def _values(trajectory: Trajectory, samples: Samples) -> list[PrefixValue]:
    curve, values = fitted(trajectory, samples), []
    seen = [outcome for arm in samples if arm.action is None for outcome in samples.outcomes(arm)]
    least, most = min(seen, default=0), max(seen, default=1)
    for prefix in range(len(trajectory.steps) + 1):
        outcomes = samples.outcomes(Arm(prefix))
        median, *band = curve.band(prefix)
        fit = {"fitted": min(max(median, least), most), "band": band} if seen else {}
        own = {"mean": fmean(outcomes), "interval": stats.bounded_interval(outcomes)} if outcomes else {}
        values.append(PrefixValue.model_validate({"prefix": prefix, "outcomes": outcomes, **own, **fit}))
    return values


def _step(
    trajectory: Trajectory,
    samples: Samples,
    values: Sequence[PrefixValue],
    number: int,
    tested: dict[Candidate, _Tested],
) -> StepEffect:
    known = {
        "step": number,
        "action": trajectory.steps[number - 1].call.summary,
        "branch": branch(trajectory, samples, number),
    }
    before, after = values[number - 1 : number + 1]
    if done := next((done for one, done in tested.items() if one.step == number and not one.alternative), None):
        choices = _choices(samples[Arm(number - 1)])
        return StepEffect.model_validate(known | _figures(done) | {"delta": done.effect, "choices": choices})
    if not (before.outcomes and after.outcomes):
        has_test = any(one.step == number for one in tested)
        return StepEffect.model_validate(known if has_test else known | {"branch": None})
    # Two or three outcomes a side would give differences of 0.5 or 1 all along the run, so the fit speaks for them.
    delta = (after.fitted or 0) - (before.fitted or 0)
    low, high = stats.difference_interval(before.outcomes, after.outcomes, cautious=True)
    return StepEffect.model_validate(known | {"delta": delta, "interval": (min(low, delta), max(high, delta)), "q": 1})


def _figures(done: _Tested) -> dict[str, object]:
    return {"interval": done.interval, "q": done.q, "significant": done.q <= stats.LEVEL, "test": done.test}


def _add_thetas(
    steps: Sequence[StepEffect], samples: Samples, tried: Sequence[Alternative], tested: dict[Candidate, _Tested]
) -> None:
    figures: dict[Alternative, dict[str, object]] = {}
    for alternative in tried:
        # Only a test forces the logged action. Until then the prefix that ends with it stands in.
        logged, other = samples.outcomes(Arm(alternative.arm.prefix + 1)), samples.outcomes(alternative.arm)
        if logged and other:
            interval = stats.difference_interval(logged, other, cautious=True)
            figures[alternative] = {"effect": fmean(other) - fmean(logged), "interval": interval}
    figures |= {one.alternative: _figures(d) | {"effect": d.effect} for one, d in tested.items() if one.alternative}
    for alternative, known in figures.items():
        action = ToolCall(tool=alternative.action.tool, args=without_secrets(alternative.action.args))
        step = steps[alternative.arm.prefix]
        step.alternatives.append(Theta.model_validate({"action": action, "source": alternative.source, **known}))
        step.alternatives.sort(key=lambda theta: (not theta.significant, theta.test is None, -theta.effect))
        step.theta = step.alternatives[0]


def _choices(replays: Sequence[Replay]) -> list[ReplayChoice]:
    outcomes = defaultdict(list)
    for replay in replays:
        if replay.actions and replay.outcome is not None:
            outcomes[replay.actions[0].summary].append(replay.outcome)
    commonest = sorted(outcomes.items(), key=lambda item: -len(item[1]))[:LISTED]
    return [ReplayChoice(action=action, replays=len(some), outcome=fmean(some)) for action, some in commonest]
