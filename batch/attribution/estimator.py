"""Tests a lead if there is one. Unless that settles it, it explores, and tests a few candidates on fresh replays.

Nothing that chose a candidate is used to test it. That is why the tests stay valid, however the search behaved.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from stallwatch.batch import stats
from stallwatch.batch.attribution import power, verdict
from stallwatch.batch.attribution.action_level import ActionLevel, visits_of
from stallwatch.batch.attribution.alternatives import Alternative
from stallwatch.batch.attribution.budget import ReplayBudget, least_cap
from stallwatch.batch.attribution.confirming import Tested, confirm, with_failures
from stallwatch.batch.attribution.imports import ImportGraph
from stallwatch.batch.attribution.leads import follow_leads
from stallwatch.batch.attribution.protocol import Arm, Cache, Runner
from stallwatch.batch.attribution.replays import Replay, Replayer, Samples
from stallwatch.batch.attribution.result import (
    Attribution,
    Failure,
    Logged,
    PrefixValue,
    ReplayChoice,
    StepEffect,
    Theta,
    Turn,
)
from stallwatch.batch.attribution.search import Candidate, EffectSearch, branch, fitted
from stallwatch.batch.attribution.task_level import recoverability
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor.errors import UserError

TOP = 3  # guesses of the next file
LISTED = 5
QUOTED = 600  # characters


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
    steps = budget.aim.steps(trajectory)
    if outside := [one.step for one in alternatives if one.step and one.step not in steps]:
        turn = f"turn {budget.aim.turn}, steps {steps[0]} to {steps[-1]}"
        raise UserError(f"--alternative {outside[0]}: only {turn}, is replayed; choose another with --turn.")
    plan = budget.lead_plan(trajectory, bool(alternatives))
    with Replayer(trajectory, runner, budget, seed, cache, progress) as replayer:
        tested = follow_leads(replayer, budget.aim.leads, plan) if budget.aim.leads else {}
        confirmed = [candidate.step for candidate, done in tested.items() if done.is_significant]
        is_open = bool(alternatives) or not confirmed
        has_searched = plan.leaves_a_search and is_open and not replayer.stopped
        search = EffectSearch(trajectory, replayer, budget, alternatives, gold)
        last = tested
        share = plan.error
        if has_searched:
            share = 1 - plan.error
            search.explore()
            left = replayer.affordable()
            candidates = search.candidates(left, confirmed)
            last = confirm(trajectory, replayer, candidates, left // (2 * max(1, len(candidates))), share)
    tested = tested | last
    result = _attribution(trajectory, replayer, list(search.tried.values()), tested, seed, budget, graph)
    result.searched = has_searched
    result.detectable_effect = _detectable_effect(steps, replayer.samples, last, share, has_searched)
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
    tested: dict[Candidate, Tested],
    seed: int,
    budget: ReplayBudget,
    graph: ImportGraph | None,
) -> Attribution:
    """Its figures, without the sentences."""
    samples = replayer.samples
    prefixes = budget.aim.prefixes(trajectory)
    start = Arm(prefixes.start)
    values = _values(trajectory, prefixes, samples)
    steps = [_step(trajectory, samples, values, number, tested) for number in range(1, len(trajectory.steps) + 1)]
    _add_thetas(steps, samples, tried, tested)
    replays = [replay for some in samples.values() for replay in some]
    causes = Counter(replay.error for replay in replays if replay.error is not None)
    named = [replay.named for replay in replays if replay.named is not None]
    return Attribution(
        session=trajectory.session,
        replays=replayer.used,
        value=values[start.prefix].fitted if values[start.prefix].outcomes else None,
        steps=steps,
        detectable_effect=None,
        values=values,
        value_with_failures=with_failures(samples[start]) if causes and start in samples else None,
        recoverability=recoverability(values[prefixes.start : prefixes.stop]),
        leads=list(budget.aim.leads),
        turn=Turn(number=turn, first_step=prefixes[1], last_step=prefixes[-1]) if (turn := budget.aim.turn) else None,
        caveats=list(dict.fromkeys(caveat for replay in replays for caveat in replay.caveats))[:LISTED],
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


def _detectable_effect(
    steps: range, samples: Samples, tested: dict[Candidate, Tested], share: float, has_searched: bool
) -> float | None:
    """By the tests that came last, which had that `share` of the chance of error."""
    tests = [one.test for one in tested.values()]
    explored = sum(len(samples.outcomes(arm)) for arm in samples) - sum(sum(test.replays) for test in tests)
    each_side = min((min(test.replays) for test in tests), default=0)
    variance = power.dispersion(map(samples.outcomes, samples)) * power.LARGEST_VARIANCE
    level = share * stats.LEVEL / max(1, len(tests))
    if has_searched:
        return power.detectable_effect(len(steps), explored, each_side, variance, level)
    return power.confirmable_effect(each_side, variance, level)


def _values(trajectory: Trajectory, prefixes: range, samples: Samples) -> list[PrefixValue]:
    """The fit speaks only for the stretch that was replayed."""
    curve = fitted(prefixes, samples)
    replayed = [arm.prefix for arm in samples if arm.action is None]
    values = []
    seen = [outcome for arm in samples if arm.action is None for outcome in samples.outcomes(arm)]
    for prefix in range(len(trajectory.steps) + 1):
        outcomes = samples.outcomes(Arm(prefix))
        fields: dict[str, object] = {"prefix": prefix, "outcomes": outcomes}
        if outcomes:
            fields |= {"mean": fmean(outcomes), "interval": stats.bounded_interval(outcomes)}
        if seen and min(replayed) <= prefix <= max(replayed):
            median, *band = curve.band(prefix)
            fields |= {"fitted": min(max(median, min(seen)), max(seen)), "band": band}
        values.append(PrefixValue.model_validate(fields))
    return values


def _step(
    trajectory: Trajectory,
    samples: Samples,
    values: Sequence[PrefixValue],
    number: int,
    tested: dict[Candidate, Tested],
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


def _figures(done: Tested) -> dict[str, object]:
    return {"interval": done.interval, "q": done.q, "significant": done.is_significant, "test": done.test}


def _add_thetas(
    steps: Sequence[StepEffect], samples: Samples, tried: Sequence[Alternative], tested: dict[Candidate, Tested]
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
