"""Did the agent change between two groups of runs, and for the worse?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from threadpoolctl import threadpool_limits

from stallwatch.batch.compare.drift import drift
from stallwatch.batch.compare.errors import one_sided_errors
from stallwatch.batch.compare.gate import Gates, Outcomes, judge
from stallwatch.batch.compare.measures import MEASURES, Sides, measure_changes
from stallwatch.batch.compare.result import Comparison, Side
from stallwatch.batch.runs.run import Run, roots
from stallwatch.batch.scanning.summary import without_log_note
from stallwatch.monitor.errors import UserError

__all__ = ["Comparison", "compare"]

# With this much of the smaller side's tasks on both sides, the other tasks would only add noise.
MOSTLY_SHARED = 0.8
FEWEST_PAIRS = 10


def compare(
    a: Sequence[Run],
    b: Sequence[Run],
    names: tuple[str, str] = ("A", "B"),
    gates: Gates | None = None,
    seed: int = 0,
) -> Comparison:
    """A is the baseline."""
    sub_agents = [[run for run in side if run.record.parent] for side in (a, b)]
    given_a = roots(a)
    given_b = roots(b)
    for name, runs in zip(names, (given_a, given_b), strict=True):
        if not any(run.trace.atoms or run.record.outcome for run in runs):
            raise UserError(f"{name} has no run with a step or an outcome, so there is nothing to compare.")
    a, b = _comparable(given_a, given_b)
    named = gates or {}
    logged = _with_logs(a, b)
    with threadpool_limits(1):  # the products are small, and threads only wait for each other
        divergence = drift(*logged, seed)
        tested = measure_changes((a, b), logged, named, seed)
    judgement = judge(tested, named, _outcomes(given_a, given_b))
    left_out = len(given_a) + len(given_b) - len(a) - len(b)
    return Comparison(
        **dict(divergence),
        **dict(judgement),
        a=_side(names[0], a),
        b=_side(names[1], b),
        shared_tasks=len(_tasks(a) & _tasks(b)),
        measures=[test.change for test in tested.values()],
        errors=one_sided_errors(_with_sub_agents(a, sub_agents[0]), _with_sub_agents(b, sub_agents[1])),
        warnings=list(_warnings(a, b, left_out)),
    )


def _with_sub_agents(runs: Sequence[Run], sub_agents: Sequence[Run]) -> list[Run]:
    children = defaultdict(list)
    for run in sub_agents:
        children[run.record.parent].append(run)
    family = list(runs)
    for run in family:
        family += children.pop(run.record.session, [])
    return family


def _tasks(runs: Sequence[Run]) -> set[str]:
    return {run.task for run in runs}


def _comparable(a: list[Run], b: list[Run]) -> tuple[list[Run], list[Run]]:
    """Only the runs of shared tasks, where those are most of them."""
    shared = _tasks(a) & _tasks(b)
    is_paired = len(shared) >= max(FEWEST_PAIRS, MOSTLY_SHARED * min(len(_tasks(a)), len(_tasks(b))))
    # A run whose task was only in its lost log has no partner. Pairing would drop just the runs that crashed.
    if not is_paired or any(not run.has_log and not run.record.task for run in (*a, *b)):
        return a, b
    return [run for run in a if run.task in shared], [run for run in b if run.task in shared]


def _with_logs(a: list[Run], b: list[Run]) -> Sides:
    """Without the tasks of which a side has no log. The other side's logs of them would only shift its task mix."""
    lost = set()
    for runs in (a, b):
        lost |= _tasks(runs) - _tasks([run for run in runs if run.has_log])

    def kept(runs: list[Run]) -> list[Run]:
        return [run for run in runs if run.has_log and run.task not in lost]

    return kept(a), kept(b)


def _outcomes(a: Sequence[Run], b: Sequence[Run]) -> Outcomes:
    judged_a = [run for run in a if run.record.outcome]
    judged_b = [run for run in b if run.record.outcome]
    lacking = len(b) - len(judged_b)
    if len(_tasks(a) & _tasks(b)) >= MOSTLY_SHARED * len(_tasks(b)):  # B was meant to repeat A
        lacking += round(len(_tasks(judged_a) - _tasks(b)) * len(b) / len(_tasks(b)))
    beyond_a = lacking / (lacking + len(judged_b)) - (len(a) - len(judged_a)) / len(a)
    return Outcomes(bool(judged_a), bool(judged_b), lacking, max(0, beyond_a))


def _side(name: str, runs: Sequence[Run]) -> Side:
    configs = sorted({run.record.config for run in runs if run.record.config})
    without_log = sum(not run.has_log for run in runs)
    return Side(name=name, configs=configs, runs=len(runs), tasks=len(_tasks(runs)), without_log=without_log)


def _warnings(a: Sequence[Run], b: Sequence[Run], left_out: int) -> Iterator[str]:
    tasks_a = _tasks(a)
    tasks_b = _tasks(b)
    if without_log := sum(not run.has_log for run in (*a, *b)):
        yield without_log_note(without_log)
    if left_out:
        yield f"Runs of tasks that only one side has were left out: {left_out:,}."
    if not any(run.record.task for run in (*a, *b)):
        yield "The runs name no tasks, so they are not paired, and a difference may come from what was asked of them."
    elif tasks_a != tasks_b:
        shared = f"{len(tasks_a & tasks_b):,} of {len(tasks_a | tasks_b):,} tasks are on both sides"
        yield f"The task mix differs ({shared}), so a difference may come from the tasks."
    harnesses_a, harnesses_b = ({run.record.harness for run in runs if run.has_log} for runs in (a, b))
    if harnesses_a and harnesses_b and harnesses_a != harnesses_b:
        yield "The harnesses differ, and with them what the logs can show of habits and defects."
    if not all(any(run.record.outcome for run in runs) for runs in (a, b)):
        yield "Without outcomes on both sides, the pass rate is not compared."
    for name in ("cost_usd", "tokens"):
        in_a, in_b = (any(MEASURES[name].of(run) is not None for run in runs) for runs in (a, b))
        if in_a != in_b:
            yield f"No run of {'B' if in_a else 'A'} tells {name}, so it is not compared."
    if twice := {run.record.session for run in a} & {run.record.session for run in b}:
        yield f"Sessions that are on both sides: {len(twice):,}."
