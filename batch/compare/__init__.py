"""Did the agent change between two groups of runs, and for the worse?"""

from collections.abc import Iterator, Mapping, Sequence

from threadpoolctl import threadpool_limits

from stallwatch.batch.compare.drift import drift
from stallwatch.batch.compare.measures import changes
from stallwatch.batch.compare.result import Comparison, Side
from stallwatch.batch.compare.shuffling import Design
from stallwatch.batch.runs import Run, roots
from stallwatch.monitor.errors import UserError

__all__ = ["Comparison", "compare"]

# With this much of the smaller side's tasks on both sides, the other tasks would only add noise.
MOSTLY_SHARED, FEWEST_PAIRS = 0.8, 10


def compare(
    a: Sequence[Run],
    b: Sequence[Run],
    names: tuple[str, str] = ("A", "B"),
    gates: Mapping[str, float | None] | None = None,
    seed: int = 0,
) -> Comparison:
    """A is the baseline. `gates` names the measures that can be a regression, each with its size or None."""
    given = roots(a), roots(b)
    for name, runs in zip(names, given, strict=True):
        if not any(run.trace.atoms for run in runs):
            raise UserError(f"{name} has no run with a step, so there is nothing to compare.")
    tasks_a, tasks_b = ({run.task for run in runs} for runs in given)
    shared = tasks_a & tasks_b
    a, b = given
    if len(shared) >= max(FEWEST_PAIRS, MOSTLY_SHARED * min(len(tasks_a), len(tasks_b))):
        paired = [[run for run in runs if run.task in shared] for runs in given]
        a, b = paired if all(any(run.trace.atoms for run in runs) for runs in paired) else given
    with threadpool_limits(1):  # the products are small, and threads only wait for each other
        divergence, measures = drift(a, b, seed), changes(a, b, gates, seed)
    enough = Design([run.task for run in a], [run.task for run in b]).is_enough
    unknown = sorted(set(gates or ()) - {measure.name for measure in measures})
    warnings = list(_warnings(a, b, left_out=sum(map(len, given)) - len(a) - len(b)))
    warnings += [f"The gate on {name} cannot fail, since a side's runs do not tell it." for name in unknown]
    return Comparison(
        **dict(divergence),
        a=_side(names[0], a),
        b=_side(names[1], b),
        shared_tasks=len(shared),
        regression=any(measure.regression for measure in measures) if enough else None,
        measures=measures,
        warnings=warnings,
    )


def _side(name: str, runs: Sequence[Run]) -> Side:
    configs = sorted({run.record.config for run in runs if run.record.config})
    return Side(name=name, configs=configs, runs=len(runs), tasks=len({run.task for run in runs}))


def _warnings(a: Sequence[Run], b: Sequence[Run], left_out: int) -> Iterator[str]:
    tasks_a, tasks_b = ({run.task for run in runs} for runs in (a, b))
    if left_out:
        yield f"Runs of tasks that only one side has were left out: {left_out:,}."
    if not any(run.record.task for run in (*a, *b)):
        yield "The runs name no tasks, so they are not paired, and a difference may come from what was asked of them."
    elif tasks_a != tasks_b:
        shared = f"{len(tasks_a & tasks_b):,} of {len(tasks_a | tasks_b):,} tasks are on both sides"
        yield f"The task mix differs ({shared}), so a difference may come from the tasks."
    if {run.record.harness for run in a} != {run.record.harness for run in b}:
        yield "The harnesses differ, and with them what the logs can show of habits and defects."
    if not all(any(run.record.outcome for run in runs) for runs in (a, b)):
        yield "Without outcomes on both sides, the pass rate is not compared."
    if twice := {run.record.session for run in a} & {run.record.session for run in b}:
        yield f"Sessions that are on both sides: {len(twice):,}."
