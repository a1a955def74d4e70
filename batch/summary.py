"""How each configuration did. A run is a root session: sub-agents are not counted."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.estimates import Estimate, Sample, mean, share
from stallwatch.monitor.record import CONTROL_PARTS, DEFECTS, DIMENSIONS, Summary

# Within one harness too a part comes and goes, as with a run that has no failure to correct. A gap this wide is more.
UNEVEN = 0.5
_SWE_BENCH_TASK = re.compile(r"((?=.+__)[\w.-]+)-\d+")


class ConfigSummary(BaseModel):
    v: Literal[1] = 1
    config: str | None
    runs: int
    tasks: int
    """A run without a task counts as one of its own."""
    pass_rate: Estimate
    """Among runs with an outcome."""
    fragile_rate: Estimate
    """Among passes."""
    alert_rate: Estimate
    pb: Estimate
    dimensions: dict[str, Estimate]
    control: dict[str, Estimate]
    defects: dict[str, Estimate]
    """The share in the warning or error band, among runs in which the defect is observable."""
    scenarios: dict[str, Estimate]
    """Mean PB on each source of tasks."""
    lacks: list[str] = []
    """The defects and parts of control that another configuration's logs show far more often."""

    def coverage(self, part: str) -> float:
        return (self.defects | self.control)[part].runs / self.runs


def summarise(sessions: Iterable[Summary]) -> list[ConfigSummary]:
    """The configuration with the most runs first."""
    by_config = _grouped(_runs(sessions), lambda run: run.config)
    configs = [_summary(config, runs) for config, runs in by_config.items()]
    for part in (*DEFECTS, *CONTROL_PARTS):
        scored = [config for config in configs if config.pb.runs]
        most = max((config.coverage(part) for config in scored), default=0)
        for config in scored:
            if most - config.coverage(part) >= UNEVEN:
                config.lacks.append(part)
    return sorted(configs, key=lambda config: (-config.runs, config.config or ""))


def caveat(configs: Sequence[ConfigSummary]) -> str | None:
    parts = [part for part in (*DEFECTS, *CONTROL_PARTS) if any(part in config.lacks for config in configs)]
    return f"PB does not compare across these configs: only some show {', '.join(parts)}." if parts else None


def scenario_of(session: Summary) -> str | None:
    repository = _SWE_BENCH_TASK.fullmatch(session.task or "")
    return session.tags.get("scenario") or (repository[1] if repository else session.tags.get("project") or None)


def _runs(sessions: Iterable[Summary]) -> Iterable[Summary]:
    """A session that is in two files is one run. The part with the outcome speaks for it, or else the longer."""
    roots = sorted((s for s in sessions if s.parent is None), key=lambda s: (s.outcome is not None, s.steps))
    return {(run.session, run.config, run.task): run for run in roots}.values()


def _summary(config: str | None, runs: list[Summary]) -> ConfigSummary:
    scenarios = {name: some for name, some in _grouped(runs, scenario_of).items() if name}
    return ConfigSummary(
        config=config,
        runs=len(runs),
        tasks=len(set(map(_task, runs))),
        pass_rate=share((_task(run), run.outcome == "pass") for run in runs if run.outcome),
        fragile_rate=share((_task(run), run.fragile) for run in runs if run.outcome == "pass"),
        alert_rate=share((_task(run), run.alert_count > 0) for run in runs),
        pb=mean(_pb(runs)),
        dimensions={name: mean((_task(run), run.dimensions[name]) for run in runs) for name in DIMENSIONS},
        control={name: mean((_task(run), run.control[name]) for run in runs) for name in CONTROL_PARTS},
        defects={name: share((_task(run), run.defects[name].in_band) for run in runs) for name in DEFECTS},
        scenarios={name: mean(_pb(scenarios[name])) for name in sorted(scenarios)},
    )


def _task(run: Summary) -> Hashable:
    return run.task or (run.session,)


def _pb(runs: list[Summary]) -> Sample:
    return ((_task(run), run.pb) for run in runs)


def _grouped(runs: Iterable[Summary], key: Callable[[Summary], str | None]) -> dict[str | None, list[Summary]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
