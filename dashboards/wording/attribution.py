"""The words and tables that the terminal and the HTML report share."""

from collections.abc import Iterator

from stallwatch.batch.attribution.action_level import PREDICTORS, ActionLevel
from stallwatch.batch.attribution.judge import Shift
from stallwatch.batch.attribution.result import Attribution, Audit, StepEffect, Theta
from stallwatch.batch.attribution.task_level import LOST, Icc, TaskLevel
from stallwatch.batch.attribution.verdict import chance, span
from stallwatch.batch.stats import Estimate
from stallwatch.monitor.text import counted


def spending(result: Attribution) -> str:
    parts = [f"{result.replays:,} replays of {len(result.steps)} steps"]
    parts += [f"{result.cached:,} from the cache"] * bool(result.cached)
    parts += [f"{result.failed:,} failed"] * bool(result.failed)
    parts += [f"${result.cost_usd or 0:,.2f}"] * bool(result.cost_usd)
    named = "" if result.named_files is None else f" A replay named {result.named_files:.1f} files on average."
    return f"{', '.join(parts)}.{named}"


def tests(result: Attribution) -> list[dict[str, str]]:
    """A row for each effect that was tested on fresh replays."""
    rows = []
    for step in result.steps:
        effects: list[tuple[StepEffect | Theta, float | None, str]] = [(step, step.delta, f"δ `{step.action}`")]
        effects += [(theta, theta.effect, f"θ `{theta.action.summary}` instead") for theta in step.alternatives]
        for effect, size, what in effects:
            if effect.test:
                rows.append(
                    {
                        "step": str(step.step),
                        "tested": what,
                        "effect": f"{size:+.2f}",
                        "95% interval": span(effect.interval),
                        "q": chance(effect.q),
                        "significant": "yes" if effect.significant else "no",
                        "replays": " + ".join(map(str, effect.test.replays)),
                        "branch": step.branch or "-",
                    }
                )
    return rows


def recoverability(result: Attribution) -> str:
    course = result.recoverability
    if course is None:
        return "No replay gave an outcome."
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
        yield f"The task has {split.task:.0%} of the variance, the step {split.step:.0%} and chance {split.chance:.0%}."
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
    seen = (f"{f'step {pick.step}' if pick.step else 'no step'} of the first {pick.shown}" for pick in audit.picks)
    return f"it blames {', '.join(seen)}."


def audit(audit: Audit, result: Attribution) -> Iterator[str]:
    yield f"{audit.judge}: {picks(audit)}"
    if audit.shift is not None:
        yield (
            f"Seeing the later steps moves its pick by {audit.shift:+.2f} of the run's length, and would move a random"
            f" picker's by {audit.random_shift:+.2f}."
        )
    harmful = [step.step for step in result.steps if step.significant and (step.delta or 0) < 0]
    harmful += [
        step.step for step in result.steps if any(one.significant and one.effect > 0 for one in step.alternatives)
    ]
    if pick := audit.picks[-1].step:
        confirmed = " and ".join(f"step {step}" for step in sorted(set(harmful))) or "no harmful step"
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


def _place(prefix: int) -> str:
    return f"the end of step {prefix}" if prefix else "the start"


def _icc(icc: Icc) -> str:
    low, high = icc.interval
    return f"{icc.value:.2f} ({low:.2f} to {high:.2f}; shuffling gives up to {icc.null:.2f})"


def _share(estimate: Estimate) -> str:
    ends = " ({:.3f} to {:.3f})".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.3f}{ends}"
