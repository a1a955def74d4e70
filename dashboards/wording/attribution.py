"""An attribution in sentences and tables."""

from collections.abc import Iterator

from stallwatch.batch.attribution.action_level import PREDICTORS, ActionLevel
from stallwatch.batch.attribution.budget import Forecast
from stallwatch.batch.attribution.judge import Shift
from stallwatch.batch.attribution.result import Attribution, Audit, StepEffect, Theta
from stallwatch.batch.attribution.task_level import LOST, Icc, TaskLevel
from stallwatch.batch.attribution.verdict import span
from stallwatch.batch.formats import UNKNOWN, dollars, percent
from stallwatch.batch.stats import Estimate
from stallwatch.monitor.text import counted

SMALLEST_Q = 0.001  # that is printed


def forecast(expected: Forecast) -> str:
    size = counted(expected.agent_steps, "agent step")
    if expected.seconds is not None:
        size += f" and {max(1, round(expected.seconds / 60)):,} min"
    if expected.cost_usd is None:
        cost = "The cost is unknown, for lack of tokens or prices."
    else:
        cost = f"They cost about {dollars(expected.cost_usd)}, and up to {dollars(expected.most_usd)}."
    if expected.detectable_effect is None:
        power = "is too few to confirm any effect"
    elif expected.detectable_effect >= 1:
        power = "can confirm only a step that all but decides the outcome"
    else:
        power = f"can find a change of about {expected.detectable_effect:.2f}"
    leads = " or ".join(f"step {lead}" for lead in expected.leads)
    purpose = f" to test {leads}" if leads else ""
    said = f"Up to {counted(expected.replays, 'replay')}{purpose}: roughly {size}. {cost} That {power}."
    if expected.most_replays:
        said += f" If no lead is confirmed, the other steps are searched, with up to {expected.most_replays:,} in all."
    return said


def spending(result: Attribution) -> str:
    turn = result.turn
    steps = f"turn {turn.number}, steps {turn.first_step} to {turn.last_step}" if turn else f"{len(result.steps)} steps"
    parts = [f"{result.replays:,} replays of {steps}"]
    if result.cached:
        parts.append(f"{result.cached:,} from the cache")
    if result.failed:
        parts.append(f"{result.failed:,} failed")
    if result.cost_usd:
        parts.append(dollars(result.cost_usd))
    named = "" if result.named_files is None else f" A replay named {result.named_files:.1f} files on average."
    return f"{', '.join(parts)}.{named}"


def q_value(q: float | None) -> str:
    if q is None:
        return UNKNOWN
    return f"<{SMALLEST_Q}" if q < SMALLEST_Q else f"{q:.2g}"


def tests(result: Attribution) -> list[dict[str, str]]:
    """A row for each effect that was tested on fresh replays."""
    rows = []
    for step in result.steps:
        if step.test:
            rows.append(_test_row(step, step, step.delta, f"δ `{step.action}`"))
        for theta in step.alternatives:
            if theta.test:
                rows.append(_test_row(step, theta, theta.effect, f"θ `{theta.action.summary}` instead"))
    return rows


def _test_row(step: StepEffect, effect: StepEffect | Theta, size: float | None, tested: str) -> dict[str, str]:
    assert effect.test
    return {
        "step": str(step.step),
        "tested": tested,
        "effect": f"{size:+.2f}",
        "95% interval": span(effect.interval),
        "q": q_value(effect.q),
        "significant": "yes" if effect.significant else "no",
        "replays": " + ".join(map(str, effect.test.replays)),
        "branch": step.branch or UNKNOWN,
    }


def recoverability(result: Attribution) -> str:
    course = result.recoverability
    if course is None:
        return "Too little of the run was replayed to tell." if result.has_outcomes else "No replay gave an outcome."
    said = f"In each fifth of the run, the value is {', '.join(f'{value:.2f}' for value in course.by_fifth)}."
    if course.last_success is None:
        return f"{said} No replay succeeded."
    lost = "" if course.lost_from is None else f" From {_place(course.lost_from)}, the value stays below {LOST}."
    return f"{said} The latest replay that succeeded began at {_place(course.last_success)}.{lost}"


def task_level(level: TaskLevel) -> Iterator[str]:
    if level.tasks < 2:
        yield "Splitting the variance between task and step takes attributions of at least two tasks."
        return
    over = f"Over {level.sessions} sessions of {level.tasks} tasks"
    if level.outcomes is None:
        yield f"{over}, there is no variance to split."
        return
    yield f"{over}, the ICC of outcomes is {_icc(level.outcomes)}."
    if split := level.split:
        task, step, chance = percent(split.task), percent(split.step), percent(split.chance)
        yield f"The task has {task} of the variance, the step {step} and chance {chance}."
    if level.variances:
        yield f"The ICC of a prefix's variance, less what its mean explains, is {_icc(level.variances)}."
    means = ", ".join(f"{one.value:.2f}" for one in level.recoverability)
    yield f"In each fifth of these runs, the mean value is {means}."


def action_level(level: ActionLevel) -> Iterator[str]:
    if not level.visits:
        yield "No step opened a file."
        return
    yield f"Of {counted(level.visits, 'first visit')} to a file, the share that was among the top {level.top} by"
    for name, estimate in level.accuracy.items():
        yield f"- {PREDICTORS[name]}: {_share(estimate)}"


def picks(audit: Audit) -> str:
    blamed = []
    for pick in audit.picks:
        step = f"step {pick.step}" if pick.step else "no step"
        blamed.append(f"{step} of the first {pick.shown}")
    return f"it blames {', '.join(blamed)}."


def audit(audit: Audit, result: Attribution) -> Iterator[str]:
    yield f"{audit.judge}: {picks(audit)}"
    if audit.shift is not None:
        yield (
            f"Seeing the later steps moves its pick by {audit.shift:+.2f} of the run's length, and would move a random"
            f" picker's by {audit.random_shift:+.2f}."
        )
    if pick := audit.picks[-1].step:
        harmful = [step.step for step in result.steps if _is_harmful(step)]
        confirmed = " and ".join(f"step {step}" for step in harmful) or "no harmful step"
        agreement = "and" if pick in harmful else "but"
        yield f"On the whole log it blames step {pick}, {agreement} replay confirms {confirmed}."


def shift(shift: Shift) -> str:
    if shift.shift is None:
        return "In no session did the judge name a step both with the later steps and without."
    return (
        f"Over {counted(shift.sessions, 'session')}, seeing the later steps moves the blame by"
        f" {shift.shift:+.2f} of a run's length ({span(shift.interval)}). A random picker's would move by"
        f" {shift.random_shift:+.2f}."
    )


def _is_harmful(step: StepEffect) -> bool:
    """It lowered the expected outcome, or another action in its place raises it."""
    if step.significant and (step.delta or 0) < 0:
        return True
    return any(theta.significant and theta.effect > 0 for theta in step.alternatives)


def _place(prefix: int) -> str:
    return f"the end of step {prefix}" if prefix else "the start"


def _icc(icc: Icc) -> str:
    low, high = icc.interval
    return f"{icc.value:.2f} ({low:.2f} to {high:.2f}; shuffling gives up to {icc.null:.2f})"


def _share(estimate: Estimate) -> str:
    if not estimate.interval:
        return f"{estimate.value:.3f}"
    low, high = estimate.interval
    return f"{estimate.value:.3f} ({low:.3f} to {high:.3f})"
