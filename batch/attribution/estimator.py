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

TOP = 3  # guesses of the next file
LISTED = 5
QUOTED = 600  # characters
CAUTIOUS_BELOW = 10  # outcomes a side


@dataclass
class _Tested:
    """A candidate's test, with the figures that follow from it."""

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
    result = _attribution(trajectory, replayer, list(search.tried.values()), tested, seed, budget, graph)
    for step in result.findings:
        step.logged = Logged(**without_secrets(trajectory.steps[step.step - 1].shortened(QUOTED)))
    tested_actions = {candidate.alternative.action for candidate in tested if candidate.alternative}
    untested = {alternative.action for alternative in alternatives} - tested_actions
    result.verdict = verdict.verdict(result)
    result.warnings = list(verdict.warnings(result, trajectory, len(untested)))
    if result.stopped == "money" and result.detectable_effect is None:
        result.warnings.append(verdict.too_dear(replayer.purse.costliest, least_cap(replayer.purse.costliest)))
    return result


def _attribution(
    trajectory: Trajectory,
    replayer: Replayer,
    tried: Sequence[Alternative],
    tested: dict[Candidate, _Tested],
    seed: int,
    budget: ReplayBudget,
    graph: ImportGraph | None,
) -> Attribution:
    """Its figures, without the sentences."""
    samples = replayer.samples
    values = _values(trajectory, samples)
    steps = [_step(trajectory, samples, values, number, tested) for number in range(1, len(trajectory.steps) + 1)]
    _add_thetas(steps, samples, tried, tested)
    replays = [replay for some in samples.values() for replay in some]
    causes = Counter(replay.error for replay in replays if replay.error is not None)
    named = [replay.named for replay in replays if replay.named is not None]
    return Attribution(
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


def _confirm(
    trajectory: Trajectory, replayer: Replayer, candidates: Sequence[Candidate], each_side: int
) -> dict[Candidate, _Tested]:
    """Each candidate has replays of its own, so the tests are independent. Sides take turns, in case a model drifts."""
    draws = [(arm, _purpose(candidate)) for candidate in candidates for arm in candidate.arms(trajectory)]
    fresh: dict[str, Samples] = defaultdict(Samples)
    for (arm, purpose), replay in replayer.draw(draws * each_side):
        fresh[purpose].add(arm, replay)
    tested = {}
    for candidate in candidates:
        if done := _test(fresh[_purpose(candidate)], *candidate.arms(trajectory)):
            tested[candidate] = done
    # A candidate whose replays all failed still counts as a test.
    p_values = [done.test.p for done in tested.values()] + [1] * (len(candidates) - len(tested))
    for done, q in zip(tested.values(), stats.q_values(p_values), strict=False):
        done.q = q
    return tested


def _purpose(candidate: Candidate) -> str:
    """It is part of each cached replay's key."""
    action = candidate.alternative.action.key if candidate.alternative else None
    return f"confirm {candidate.step} {action}"


def _test(samples: Samples, first: Arm, second: Arm) -> _Tested | None:
    """None if a side has no outcome."""
    before = samples.outcomes(first)
    after = samples.outcomes(second)
    if not (before and after):
        return None
    test = Test(replays=(len(before), len(after)), means=(fmean(before), fmean(after)), p=stats.p_value(before, after))
    least_before, most_before = _with_failures(samples[first])
    least_after, most_after = _with_failures(samples[second])
    if least_before < most_before or least_after < most_after:
        test.with_failures = round(least_after - most_before, 4), round(most_after - least_before, 4)
    interval = stats.difference_interval(before, after, cautious=min(test.replays) < CAUTIOUS_BELOW)
    return _Tested(test, fmean(after) - fmean(before), interval)


def _detectable_effect(trajectory: Trajectory, samples: Samples, tests: Sequence[Test]) -> float | None:
    explored = sum(len(samples.outcomes(arm)) for arm in samples) - sum(sum(test.replays) for test in tests)
    each_side = min((min(test.replays) for test in tests), default=0)
    variance = power.dispersion(map(samples.outcomes, samples)) * power.LARGEST_VARIANCE
    level = stats.LEVEL / max(1, len(tests))
    return power.detectable_effect(len(trajectory.steps), explored, each_side, variance, level)


def _with_failures(replays: Sequence[Replay]) -> stats.Interval:
    """The mean if every failed replay had given 0, and if every one had given 1."""
    low, high = (fmean(guess if one.outcome is None else one.outcome for one in replays) for guess in (0, 1))
    return low, high


def _values(trajectory: Trajectory, samples: Samples) -> list[PrefixValue]:
    curve = fitted(trajectory, samples)
    values = []
    seen = [outcome for arm in samples if arm.action is None for outcome in samples.outcomes(arm)]
    for prefix in range(len(trajectory.steps) + 1):
        outcomes = samples.outcomes(Arm(prefix))
        median, *band = curve.band(prefix)
        fields: dict[str, object] = {"prefix": prefix, "outcomes": outcomes}
        if outcomes:
            fields |= {"mean": fmean(outcomes), "interval": stats.bounded_interval(outcomes)}
        if seen:
            fields |= {"fitted": min(max(median, min(seen)), max(seen)), "band": band}
        values.append(PrefixValue.model_validate(fields))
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
    tests = {candidate.alternative: done for candidate, done in tested.items() if candidate.step == number}
    if done := tests.get(None):
        choices = _choices(samples[Arm(number - 1)])
        return StepEffect.model_validate(known | _figures(done) | {"delta": done.effect, "choices": choices})
    if not (before.outcomes and after.outcomes):
        return StepEffect.model_validate(known if tests else known | {"branch": None})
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
        logged = samples.outcomes(Arm(alternative.arm.prefix + 1))
        other = samples.outcomes(alternative.arm)
        if logged and other:
            interval = stats.difference_interval(logged, other, cautious=True)
            figures[alternative] = {"effect": fmean(other) - fmean(logged), "interval": interval}
    for candidate, done in tested.items():
        if candidate.alternative:
            figures[candidate.alternative] = _figures(done) | {"effect": done.effect}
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
