"""Success by scope and by profile, and each config's score with and without what is suspect."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import log10
from statistics import median
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.profiles.gold import Gold
from stallwatch.batch.profiles.indicators import Profile
from stallwatch.batch.profiles.scope import BANDS, Scope, distinct, patched
from stallwatch.batch.profiles.suspects import Flag, flags_of
from stallwatch.batch.routing import Routing, route
from stallwatch.batch.runs.run import Run, pass_rate, roots
from stallwatch.batch.stats import Estimate, share
from stallwatch.monitor.errors import UserError

AXES = ("spread", "novelty", "centrality")
LEVELS = ("low", "middle", "high")
SIZES = ("1 file", "2 files", "3 or more")


class ConfigStudy(BaseModel):
    """One config's pass rate, split in several ways."""

    config: str
    pass_rate: Estimate
    without_flagged_runs: Estimate
    flagged_as_failures: Estimate
    without_suspect_tasks: Estimate
    by_scope: dict[str, Estimate]
    parity_of_passes: Estimate
    exploration: float | None
    """The median of log10(files read or edited / files in its patch)."""
    by_gold_files: dict[str, Estimate]
    by_axis: dict[str, dict[str, Estimate]]


class Study(BaseModel):
    """All that `profile` finds about a set of runs."""

    v: Literal[1] = 1
    runs: int
    """Those with an outcome."""
    without_log: int = 0
    """Those of them that left no log, and so have no scope."""
    with_gold: int
    configs: list[ConfigStudy]
    profiles: dict[str, Profile]
    scaled: dict[str, dict[str, float]]
    """By axis and task, from 0 to 1 among these tasks."""
    suspect_tasks: list[Flag]
    flagged_passes: list[Flag]
    routing: Routing | None


def study(sessions: Sequence[Run], golds: Mapping[str, Gold]) -> Study:
    runs = [run for run in roots(sessions) if run.record.outcome]
    if not runs:
        raise UserError("No run has an outcome; a manifest, a result file or `stallwatch outcome` gives them.")
    tasks = _grouped(runs, lambda run: run.record.task)
    suspects = [flag for task, own in sorted(tasks.items()) for flag in flags_of(task, own, golds.get(task))]
    profiles = {task: gold.profile for task, gold in golds.items() if gold.profile}
    scaled = {axis: _scaled({task: getattr(one, axis) for task, one in profiles.items()}) for axis in AXES}
    by_config = _grouped(runs, lambda run: run.record.config or "-")
    configs = sorted(by_config, key=lambda name: (-len(by_config[name]), name))
    suspect_tasks = {flag.task for flag in suspects}
    return Study(
        runs=len(runs),
        without_log=sum(not run.has_log for run in runs),
        with_gold=sum(run.task in golds for run in runs),
        configs=[_config(name, by_config[name], golds, scaled, suspect_tasks) for name in configs],
        profiles=profiles,
        scaled=scaled,
        suspect_tasks=suspects,
        flagged_passes=[_flagged_pass(run) for run in runs if run.breaches and run.record.outcome == "pass"],
        routing=route(runs),
    )


def _flagged_pass(run: Run) -> Flag:
    first = run.breaches[0]
    return Flag(task=run.task, kind=first.defect, why=f"Step {first.step}: {first.why}", sessions=[run.record.session])


def _config(
    name: str, runs: list[Run], golds: Mapping[str, Gold], scaled: dict[str, dict[str, float]], suspect: set[str]
) -> ConfigStudy:
    def gold_files(run: Run) -> list[str]:
        return distinct(golds[run.task].files) if run.task in golds else []

    def band(run: Run) -> str | None:
        if not run.has_log:
            return None
        scope = Scope.of(len(patched(run.trace.files, gold_files(run))), len(gold_files(run)))
        return scope.band if scope else None

    def size(run: Run) -> str | None:
        files = len(gold_files(run))
        return SIZES[min(files, len(SIZES)) - 1] if files else None

    def by(names: Sequence[str], key: Callable[[Run], str | None]) -> dict[str, Estimate]:
        groups = _grouped(runs, key)
        return {name: pass_rate(groups.get(name, ())) for name in names}

    def by_level(places: dict[str, float]) -> dict[str, Estimate]:
        levels = {task: LEVELS[min(len(LEVELS) - 1, int(len(LEVELS) * place))] for task, place in places.items()}
        return by(LEVELS, lambda run: levels.get(run.task))

    logged_passes = [run for run in runs if run.has_log and run.record.outcome == "pass"]
    explored = [
        log10(len(distinct([*run.trace.files.read, *own])) / len(own))
        for run in runs
        if (own := patched(run.trace.files, gold_files(run)))
    ]
    return ConfigStudy(
        config=name,
        pass_rate=pass_rate(runs),
        without_flagged_runs=pass_rate(run for run in runs if not run.breaches),
        flagged_as_failures=share((run.task, run.record.outcome == "pass" and not run.breaches) for run in runs),
        without_suspect_tasks=pass_rate(run for run in runs if run.task not in suspect),
        by_scope=by(BANDS, band),
        parity_of_passes=share((run.task, band(run) == "parity") for run in logged_passes if gold_files(run)),
        exploration=median(explored) if explored else None,
        by_gold_files=by(SIZES, size),
        by_axis={axis: by_level(places) for axis, places in scaled.items() if places},
    )


def _scaled(values: Mapping[str, float | None]) -> dict[str, float]:
    """Empty where all are equal. Standardising first, as the paper does, would change nothing."""
    known = {task: value for task, value in values.items() if value is not None}
    low = min(known.values(), default=0)
    high = max(known.values(), default=0)
    return {task: (value - low) / (high - low) for task, value in known.items() if high > low}


def _grouped(runs: Iterable[Run], key: Callable[[Run], str | None]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        if name := key(run):
            groups[name].append(run)
    return groups
