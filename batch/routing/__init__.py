"""Which config to give which kind of task, and whether that beats one config for all on tasks not yet seen.

A task's kind is its scenario, which is known before any run.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, get_args

import numpy as np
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
DRAWS = 2000


class Route(BaseModel):
    config: str | None
    """None where it differs between folds or kinds."""
    pass_rate: float
    cost_per_pass: float | None


class TaskKind(BaseModel):
    kind: str
    tasks: int
    best: dict[Goal, Route]


class RoutingTrial(BaseModel):
    """Each task goes to the config that the other folds chose."""

    goal: Goal
    routed: Route
    single: Route
    interval: tuple[float, float] | None
    """95%, of the goal when routed less that of the single config."""
    gain: bool


class Routing(BaseModel):
    v: Literal[1] = 1
    configs: list[str]
    left_out: list[str]
    """They share too few tasks with these."""
    tasks: int
    table: list[TaskKind]
    trials: list[RoutingTrial]


def route(sessions: Sequence[Run]) -> Routing | None:
    """None unless two configs have outcomes for enough of the same tasks."""
    cells: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in roots(sessions):
        if run.record.config and run.record.task and run.record.outcome:
            cells[run.record.config][run.task].append(run)
    configs, shared = _comparable({config: set(own) for config, own in sorted(cells.items())})
    if len(tasks := sorted(shared, key=digest)) < FEWEST_TASKS:
        return None
    # By task, config, and pass rate or cost.
    figures = np.array([[_figures(cells[config][task]) for config in configs] for task in tasks])
    kinds = np.array(
        [min(filter(None, (scenario_of(cells[c][t][0].record) for c in configs)), default=NO_KIND) for t in tasks]
    )
    is_priced = ~np.isnan(figures[..., 1])
    goals = get_args(Goal) if is_priced.any(axis=0).all() else ("pass_rate",)
    means = np.nansum(figures[..., 1], axis=0) / np.where(is_priced.any(axis=0), is_priced.sum(axis=0), np.nan)
    figures[..., 1] = np.where(is_priced, figures[..., 1], means)
    table = []
    for kind in sorted(set(kinds), key=lambda kind: (-(kinds == kind).sum(), kind)):
        expected = _expected(figures, kinds == kind)
        best = {goal: _choice(configs[chosen := _best(expected, goal)], expected[chosen]) for goal in goals}
        table.append(TaskKind(kind=str(kind), tasks=int((kinds == kind).sum()), best=best))
    trials = [_trial(goal, figures, kinds, configs) for goal in goals]
    return Routing(
        configs=configs, left_out=sorted(cells.keys() - configs), tasks=len(tasks), table=table, trials=trials
    )


def _comparable(tasks: dict[str, set[str]]) -> tuple[list[str], set[str]]:
    """The two configs that share most tasks, and each other one that leaves at least half of those."""
    pair = max(combinations(tasks, 2), key=lambda two: len(tasks[two[0]] & tasks[two[1]]), default=None)
    if pair is None:
        return [], set()
    configs, shared = set(pair), tasks[pair[0]] & tasks[pair[1]]
    fewest = max(FEWEST_TASKS, len(shared) / 2)
    for config in sorted(tasks, key=lambda config: -len(tasks[config] & shared)):
        if len(shared & tasks[config]) >= fewest:
            configs, shared = configs | {config}, shared & tasks[config]
    return sorted(configs), shared


def _figures(runs: list[Run]) -> tuple[float, float]:
    costs = [run.record.cost_usd for run in runs if run.record.cost_usd is not None and not run.record.unpriced_models]
    passes = sum(run.record.outcome == "pass" for run in runs)
    return passes / len(runs), sum(costs) / len(costs) if costs else np.nan


def _expected(figures: Floats, of_kind: Floats) -> Floats:
    own = figures[of_kind.astype(bool)]
    expected: Floats = (own.sum(axis=0) + SHRINKAGE * figures.mean(axis=0)) / (len(own) + SHRINKAGE)
    return expected


def _value(figures: Floats, goal: Goal) -> Floats:
    if goal == "pass_rate":
        return figures[..., 0]
    cost: Floats = np.full(figures.shape[:-1], np.inf)
    np.divide(figures[..., 1], figures[..., 0], out=cost, where=figures[..., 0] > 0)
    return cost


def _best(expected: Floats, goal: Goal) -> int:
    return int(np.argmax(_value(expected, goal)) if goal == "pass_rate" else np.argmin(_value(expected, goal)))


def _choice(config: str | None, figures: Floats) -> Route:
    cost = float(_value(figures, "cost_per_pass"))
    return Route(config=config, pass_rate=figures[0], cost_per_pass=cost if np.isfinite(cost) else None)


def _trial(goal: Goal, figures: Floats, kinds: Floats, configs: list[str]) -> RoutingTrial:
    rows = np.arange(len(figures))
    chosen = np.zeros((2, len(rows)), int)  # routed, and single
    for fold in range(FOLDS):
        seen = rows % FOLDS != fold
        chosen[1, ~seen] = _best(figures[seen].mean(axis=0), goal)
        for kind in set(kinds[~seen]):
            chosen[0, ~seen & (kinds == kind)] = _best(_expected(figures[seen], kinds[seen] == kind), goal)
    got = figures[rows, chosen]
    chance = np.random.default_rng(0)
    drawn = np.array([_value(got[:, chance.choice(rows, len(rows))].mean(axis=1), goal) for _ in range(DRAWS)])
    interval = tuple(np.quantile(drawn[:, 0] - drawn[:, 1], [0.025, 0.975])) if np.isfinite(drawn).all() else None
    routed, single = (
        _choice(configs[picks[0]] if len(set(picks)) == 1 else None, scores.mean(axis=0))
        for picks, scores in zip(chosen, got, strict=True)
    )
    gain = bool(interval and (interval[0] > 0 if goal == "pass_rate" else interval[1] < 0))
    return RoutingTrial(goal=goal, routed=routed, single=single, interval=interval, gain=gain)
