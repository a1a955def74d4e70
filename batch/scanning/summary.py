"""How each configuration did. A run is a root session: sub-agents are not counted.

A session in two files is one run, and so are all the logs of a Harbor trial. A run without a task is a task of its own.
Each measure is taken over the runs that can show it: the pass rate over those with an outcome, the fragile rate over
passes, and the alert rate over runs with a log.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.runs.identity import one_for_each_run
from stallwatch.batch.stats import Estimate, Sample, mean, share
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS
from stallwatch.monitor.record import Summary
from stallwatch.monitor.run_tags import has_log

# Within one harness too a part comes and goes, as with a run that has no failure to correct. A gap this wide is more.
UNEVEN = 0.5
_SWE_BENCH_TASK = re.compile(r"((?=.+__)[\w.-]+)-\d+")


class ConfigSummary(BaseModel):
    """The rates and mean scores of one configuration's runs."""

    v: Literal[1] = 1
    config: str | None
    runs: int
    tasks: int
    """A run without a task counts as one of its own."""
    without_log: int = 0
    """The runs that left no log. They count in the pass rate and in no other measure."""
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
        """The share of its logs in which that defect or part of control is observable."""
        return (self.defects | self.control)[part].runs / (self.runs - self.without_log)


def summarise(sessions: Iterable[Summary]) -> list[ConfigSummary]:
    """The configuration with the most runs first."""
    by_config = _grouped(one_for_each_run(sessions), lambda run: run.config)
    configs = [_summary(config, runs) for config, runs in by_config.items()]
    scored = [config for config in configs if config.pb.runs]
    for part in (*DEFECTS, *CONTROL_PARTS):
        most = max((config.coverage(part) for config in scored), default=0)
        for config in scored:
            if most - config.coverage(part) >= UNEVEN:
                config.lacks.append(part)
    return sorted(configs, key=lambda config: (-config.runs, config.config or ""))


def caveat(configs: Sequence[ConfigSummary]) -> str | None:
    parts = [part for part in (*DEFECTS, *CONTROL_PARTS) if any(part in config.lacks for config in configs)]
    sentences = []
    if without_log := sum(config.without_log for config in configs):
        sentences.append(without_log_note(without_log))
    if parts:
        sentences.append(f"PB does not compare across these configs: only some show {', '.join(parts)}.")
    return " ".join(sentences) or None


def without_log_note(runs: int) -> str:
    return f"Runs without a log: {runs:,}. They count in the pass rate, and in no measure that needs a log."


def scenario_of(session: Summary) -> str | None:
    repository = _SWE_BENCH_TASK.fullmatch(session.task or "")
    source = repository[1] if repository else session.tags.get("project")
    return session.tags.get("scenario") or source or None


def _summary(config: str | None, listed: list[Summary]) -> ConfigSummary:
    runs = list(filter(has_log, listed))
    scenarios = {name: some for name, some in _grouped(runs, scenario_of).items() if name}
    return ConfigSummary(
        config=config,
        runs=len(listed),
        tasks=len(set(map(_task, listed))),
        without_log=len(listed) - len(runs),
        pass_rate=share((_task(run), run.outcome == "pass") for run in listed if run.outcome),
        fragile_rate=share((_task(run), run.fragile) for run in runs if run.outcome == "pass"),
        alert_rate=share((_task(run), run.alert_count > 0) for run in runs),
        pb=mean(_pb(runs)),
        dimensions={name: mean((_task(run), run.dimensions[name]) for run in runs) for name in DIMENSIONS},
        control={name: mean((_task(run), run.control[name]) for run in runs) for name in CONTROL_PARTS},
        defects={name: share((_task(run), run.defect(name).in_band) for run in runs) for name in DEFECTS},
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
