"""Profiles in sentences and tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from stallwatch.batch.formats import UNKNOWN, figure, percent, percent_with_interval
from stallwatch.batch.profiles.indicators import Profile
from stallwatch.batch.profiles.scope import LEGEND
from stallwatch.batch.profiles.study import ConfigStudy, Study
from stallwatch.batch.profiles.suspects import Flag
from stallwatch.batch.scanning.summary import without_log_note
from stallwatch.batch.stats import Estimate
from stallwatch.dashboards.wording import routing
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Name, Reference, Table
from stallwatch.monitor.text import counted

LISTED = 25  # flags
COMMIT_DIGITS = 10
_MEANINGS = {
    "entropy": ("Spread", "how evenly the lines fall on the files"),
    "radius": ("Spread", "share of the folders"),
    "novelty": ("Novelty", "share of the changed lines that are added"),
    "fan_in": ("Centrality", "share of the imports that lead into the changed modules"),
    "fan_out": ("Centrality", "share of those that lead out of them"),
    "churn": ("Centrality", "share of 180 days' commits that touch its files"),
    "mass": ("Centrality", "the changed callables' share of size and complexity"),
}
_PAPER_ON_SCOPE = (
    "The paper (arXiv 2609.01271, 14,922 runs) found that editing too little goes with failure, that Claude passes at "
    "parity (0.17 to 0.54 on files, growing with the model), and that Qwen passes by exceeding the gold patch."
)
_PAPER_ON_AXES = "The paper found passes at low Spread and Centrality, and at both ends of Novelty."


def of_patch(profile: Profile) -> Document:
    files = counted(profile.files, "file")
    if profile.base:
        files += f" at {profile.base[:COMMIT_DIGITS]}"
    size = f"{files}, with {profile.added:,} lines added and {profile.deleted:,} deleted."
    warnings = []
    if profile.of == "agent":
        warnings.append("This is the agent's own patch, so its profile is not the task's difficulty.")
    return Document("Profile", [size], [_indicators(profile), _scope(profile)], warnings=warnings)


def of_study(study: Study) -> Document:
    return Document("Tasks", conclusions(study), list(tables(study)))


def conclusions(study: Study) -> list[str]:
    suspects = counted(len({flag.task for flag in study.suspect_tasks}), "suspect task")
    known = f"{counted(study.runs, 'run')} with an outcome, {study.with_gold:,} of them with a gold patch."
    if study.without_log:
        known += f" {without_log_note(study.without_log)}"
    sentences = [f"{known} {suspects}; passes with an integrity finding: {len(study.flagged_passes):,}."]
    if study.routing:
        sentences += routing.conclusions(study.routing)
    return sentences


def tables(study: Study) -> Iterator[Table]:
    configs = study.configs
    note = f"Passes of runs. This is association, not cause. {LEGEND} {_PAPER_ON_SCOPE}"
    yield _rates("Success by scope, in files", {one.config: one.by_scope for one in configs}, note)
    yield _parity(configs)
    yield _rates("Success by the gold patch's size", {one.config: one.by_gold_files for one in configs})
    note = f"Thirds of the range among these tasks. {_PAPER_ON_AXES}"
    for axis in configs[0].by_axis:
        yield _rates(f"Success by {axis.title()}", {one.config: one.by_axis[axis] for one in configs}, note)
    yield _scores(configs)
    yield _flags("Suspect tasks", study.suspect_tasks)
    yield _flags("Passes with an integrity finding", study.flagged_passes)
    if study.routing:
        yield from routing.tables(study.routing)


def _indicators(profile: Profile) -> Table:
    rows = [
        (axis, name, figure(getattr(profile, name), ".4f"), profile.reasons.get(name, meaning))
        for name, (axis, meaning) in _MEANINGS.items()
    ]
    return Table("Profile", ("axis", "indicator", "value", ""), rows, range(2, 3))


def _scope(profile: Profile) -> Table:
    rows = []
    for unit, scope in (profile.scope or {}).items():
        if scope:
            rows.append([unit, f"{scope.agent:,}", f"{scope.gold:,}", scope.band])
        else:
            rows.append([unit, UNKNOWN, UNKNOWN, UNKNOWN])
    return Table("Scope", ("without tests", "agent", "gold", "band"), rows, range(1, 3), LEGEND)


def _parity(configs: Sequence[ConfigStudy]) -> Table:
    rows = []
    for one in configs:
        opened_for_each = None if one.exploration is None else 10**one.exploration  # it is a logarithm
        rows.append((one.config, percent_with_interval(one.parity_of_passes), figure(opened_for_each, ".1f")))
    headings = "config", "passes that are at parity", "median files opened for each one changed"
    return Table("Parity and exploration", headings, rows, range(1, 3))


def _scores(configs: Sequence[ConfigStudy]) -> Table:
    rows = []
    for one in configs:
        rates = one.pass_rate, one.without_flagged_runs, one.flagged_as_failures, one.without_suspect_tasks
        rows.append((one.config, *map(percent_with_interval, rates)))
    headings = "config", "all runs", "without flagged runs", "flagged runs as failures", "without suspect tasks"
    note = (
        "Pass rates, with 95% intervals by task. No column tells how it would do with the leaks closed. "
        "Leaving out tasks that all configs fail raises every score."
    )
    return Table("Scores", headings, rows, range(1, 5), note)


def _rates(title: str, by_config: Mapping[str, Mapping[str, Estimate]], note: str = "") -> Table:
    """Every config has a pass rate under each of the same names."""
    names = list(next(iter(by_config.values())))
    rows = [
        (config, *map(_passes_of_runs, rates.values()))
        for config, rates in by_config.items()
        if any(rate.runs for rate in rates.values())
    ]
    return Table(title, ("config", *names), rows, range(1, len(names) + 1), note)


def _passes_of_runs(rate: Estimate) -> str:
    if rate.value is None:
        return UNKNOWN
    return f"{percent(rate.value)} ({round(rate.value * rate.runs):,} of {rate.runs:,})"


def _flags(title: str, flags: list[Flag]) -> Table:
    kinds = Counter(flag.kind for flag in flags)
    rarest_first = sorted(flags, key=lambda flag: kinds[flag.kind])
    rows = [
        (flag.task, Name(flag.kind), flag.why, Reference(flag.sessions[0], flag.sessions[0]) if flag.sessions else "")
        for flag in rarest_first[:LISTED]
    ]
    more = f" --json lists the other {len(flags) - LISTED:,}." if len(flags) > LISTED else ""
    return Table(title, ("task", "flag", "why", "a session"), rows, note=f"For a person to check.{more}")
