"""Which config to give which kind of task, and whether that beats one config for all on tasks not yet seen.

A task's kind is its scenario, which is known before any run.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from stallwatch.batch.fingerprints.vocabulary import Floats
from stallwatch.batch.runs.run import Run, roots
from stallwatch.batch.scanning.summary import scenario_of
from stallwatch.monitor.text import digest

Goal = Literal["pass_rate", "cost_per_pass"]
NO_KIND = "-"  # of a task without a scenario
FEWEST_TASKS = 10
SHRINKAGE = 10  # a kind's figures begin as this many tasks at the config's mean
FOLDS = 5
DRAWS = 2000  # of the bootstrap
# The last axis of an array of figures holds these two.
_PASS_RATE = 0
_COST = 1


class Route(BaseModel):
    """A choice of config, and what to expect of it."""

    config: str | None
    """None where it differs between folds or kinds."""
    pass_rate: float
    cost_per_pass: float | None


class TaskKind(BaseModel):
    """A kind of task, with the best config for each goal."""

    kind: str
    tasks: int
    best: dict[Goal, Route]


class RoutingTrial(BaseModel):
    """A test of routing against one config for all. Each task goes to the config that the other folds chose."""

    goal: Goal
    routed: Route
    single: Route
    interval: tuple[float, float] | None
    """95%, of the goal when routed less that of the single config."""
    gain: bool


class Routing(BaseModel):
    """The best config for each kind of task, and how routing does on unseen tasks."""

    v: Literal[1] = 1
    configs: list[str]
    left_out: list[str]
    """They share too few tasks with these."""
    tasks: int
    table: list[TaskKind]
    trials: list[RoutingTrial]


def route(sessions: Sequence[Run]) -> Routing | None:
    """None unless two configs have outcomes for enough of the same tasks."""
    cells: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))  # by config and task
    for run in roots(sessions):
        if run.record.config and run.record.task and run.record.outcome:
            cells[run.record.config][run.task].append(run)
    configs, shared = _comparable({config: set(own) for config, own in sorted(cells.items())})
    tasks = sorted(shared, key=digest)  # a fixed shuffle, from which the folds are dealt
    if len(tasks) < FEWEST_TASKS:
        return None
    # By task, config, and pass rate or cost.
    figures = np.array([[_figures(cells[config][task]) for config in configs] for task in tasks])
    kinds = np.array([_kind([cells[config][task][0] for config in configs]) for task in tasks])
    all_priced = _fill_in_costs(figures)
    goals: Sequence[Goal] = get_args(Goal) if all_priced else ("pass_rate",)
    largest_first = sorted(set(kinds), key=lambda kind: (-(kinds == kind).sum(), kind))
    return Routing(
        configs=configs,
        left_out=sorted(cells.keys() - configs),
        tasks=len(tasks),
        table=[_best_for(str(kind), goals, figures, kinds, configs) for kind in largest_first],
        trials=[_trial(goal, figures, kinds, configs) for goal in goals],
    )


def _kind(runs_of_task: Sequence[Run]) -> str:
    scenarios = (scenario_of(run.record) for run in runs_of_task)
    return min(filter(None, scenarios), default=NO_KIND)


def _fill_in_costs(figures: Floats) -> bool:
    """An unknown cost becomes the config's mean. False if some config has no cost at all."""
    costs = figures[..., _COST]
    is_priced = ~np.isnan(costs)
    has_price = is_priced.any(axis=0)
    means = np.nansum(costs, axis=0) / np.where(has_price, is_priced.sum(axis=0), np.nan)
    figures[..., _COST] = np.where(is_priced, costs, means)
    return bool(has_price.all())


def _best_for(kind: str, goals: Sequence[Goal], figures: Floats, kinds: Floats, configs: list[str]) -> TaskKind:
    of_kind = kinds == kind
    expected = _expected(figures, of_kind)
    best = {}
    for goal in goals:
        chosen = _best(expected, goal)
        best[goal] = _choice(configs[chosen], expected[chosen])
    return TaskKind(kind=kind, tasks=int(of_kind.sum()), best=best)


def _comparable(tasks: dict[str, set[str]]) -> tuple[list[str], set[str]]:
    """The two configs that share most tasks, and each other one that leaves at least half of those."""
    if len(tasks) < 2:
        return [], set()

    def shared_by(two: tuple[str, str]) -> set[str]:
        first, second = two
        return tasks[first] & tasks[second]

    closest = max(combinations(tasks, 2), key=lambda two: len(shared_by(two)))
    configs = set(closest)
    shared = shared_by(closest)
    fewest = max(FEWEST_TASKS, len(shared) / 2)
    for config in sorted(tasks, key=lambda config: -len(tasks[config] & shared)):
        if len(shared & tasks[config]) >= fewest:
            configs.add(config)
            shared = shared & tasks[config]
    return sorted(configs), shared


def _figures(runs: list[Run]) -> tuple[float, float]:
    costs = [run.record.cost_usd for run in runs if run.record.cost_usd is not None and not run.record.unpriced_models]
    passes = sum(run.record.outcome == "pass" for run in runs)
    return passes / len(runs), sum(costs) / len(costs) if costs else np.nan


def _expected(figures: Floats, of_kind: Floats) -> Floats:
    """Each config's figures on the tasks of one kind, drawn toward its mean on all tasks."""
    own = figures[of_kind.astype(bool)]
    expected: Floats = (own.sum(axis=0) + SHRINKAGE * figures.mean(axis=0)) / (len(own) + SHRINKAGE)
    return expected


def _value(figures: Floats, goal: Goal) -> Floats:
    if goal == "pass_rate":
        return figures[..., _PASS_RATE]
    cost: Floats = np.full(figures.shape[:-1], np.inf)
    np.divide(figures[..., _COST], figures[..., _PASS_RATE], out=cost, where=figures[..., _PASS_RATE] > 0)
    return cost


def _best(expected: Floats, goal: Goal) -> int:
    return int(np.argmax(_value(expected, goal)) if goal == "pass_rate" else np.argmin(_value(expected, goal)))


def _choice(config: str | None, figures: Floats) -> Route:
    cost = float(_value(figures, "cost_per_pass"))
    return Route(config=config, pass_rate=figures[_PASS_RATE], cost_per_pass=cost if np.isfinite(cost) else None)


def _trial(goal: Goal, figures: Floats, kinds: Floats, configs: list[str]) -> RoutingTrial:
    rows = np.arange(len(figures))
    routed = np.zeros(len(rows), int)  # for each task, the config that it goes to
    single = np.zeros(len(rows), int)
    for fold in range(FOLDS):
        seen = rows % FOLDS != fold
        single[~seen] = _best(figures[seen].mean(axis=0), goal)
        for kind in set(kinds[~seen]):
            routed[~seen & (kinds == kind)] = _best(_expected(figures[seen], kinds[seen] == kind), goal)

    def outcome(picks: NDArray[np.int_]) -> Route:
        config = configs[picks[0]] if len(set(picks)) == 1 else None
        return _choice(config, figures[rows, picks].mean(axis=0))

    interval = _interval(figures[rows, routed], figures[rows, single], goal)
    gain = False
    if interval:
        low, high = interval
        gain = low > 0 if goal == "pass_rate" else high < 0
    return RoutingTrial(goal=goal, routed=outcome(routed), single=outcome(single), interval=interval, gain=gain)


def _interval(routed: Floats, single: Floats, goal: Goal) -> tuple[float, float] | None:
    """Of the difference in the goal, by drawing tasks. None if some draw has no pass to divide its cost by."""
    random = np.random.default_rng(0)
    rows = np.arange(len(routed))
    both = np.array([routed, single])
    drawn = np.array([_value(both[:, random.choice(rows, len(rows))].mean(axis=1), goal) for _ in range(DRAWS)])
    if not np.isfinite(drawn).all():
        return None
    routed_values, single_values = drawn.T
    low, high = np.quantile(routed_values - single_values, [0.025, 0.975])
    return float(low), float(high)
