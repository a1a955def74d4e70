"""Profiles in sentences and tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from stallwatch.batch.formats import UNKNOWN, figure, percent_with_interval
from stallwatch.batch.profiles.indicators import Profile
from stallwatch.batch.profiles.scope import LEGEND
from stallwatch.batch.profiles.study import ConfigStudy, Study
from stallwatch.batch.profiles.suspects import Flag
from stallwatch.batch.scanning.summary import without_log_note
from stallwatch.batch.stats import Estimate
from stallwatch.dashboards.wording import routing
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.text import counted

LISTED = 25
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


def of_patch(profile: Profile) -> tuple[list[str], list[str], list[Table]]:
    base = f" at {profile.base[:10]}" if profile.base else ""
    size = (
        f"{counted(profile.files, 'file')}{base}, with {profile.added:,} lines added and {profile.deleted:,} deleted."
    )
    own = ["This is the agent's own patch, so its profile is not the task's difficulty."] * (profile.of == "agent")
    rows = [
        (axis, name, figure(getattr(profile, name), ".4f"), profile.reasons.get(name, meaning))
        for name, (axis, meaning) in _MEANINGS.items()
    ]
    scopes = [
        (unit, *((f"{scope.agent:,}", f"{scope.gold:,}", scope.band) if scope else [UNKNOWN] * 3))
        for unit, scope in (profile.scope or {}).items()
    ]
    scope = Table("Scope", ("without tests", "agent", "gold", "band"), scopes, range(1, 3), LEGEND)
    return [size], own, [Table("Profile", ("axis", "indicator", "value", ""), rows, range(2, 3)), scope]


def conclusions(study: Study) -> list[str]:
    suspects = counted(len({flag.task for flag in study.suspect_tasks}), "suspect task")
    known = f"{counted(study.runs, 'run')} with an outcome, {study.with_gold:,} of them with a gold patch."
    if study.without_log:
        known += f" {without_log_note(study.without_log)}"
    return [f"{known} {suspects}; passes with an integrity finding: {len(study.flagged_passes):,}."] + (
        routing.conclusions(study.routing) if study.routing else []
    )


def tables(study: Study) -> Iterator[Table]:
    counts = "Passes of runs. This is association, not cause."
    yield _rates(study, "Success by scope, in files", lambda c: c.by_scope, f"{counts} {LEGEND} {_PAPER_ON_SCOPE}")
    habits = [
        (
            c.config,
            percent_with_interval(c.parity_of_passes),
            UNKNOWN if c.exploration is None else f"{10**c.exploration:.1f}",
        )
        for c in study.configs
    ]
    headings = "config", "passes that are at parity", "median files opened for each one changed"
    yield Table("Parity and exploration", headings, habits, range(1, 3))
    yield _rates(study, "Success by the gold patch's size", lambda config: config.by_gold_files, "")
    for axis in study.configs[0].by_axis:
        note = f"Thirds of the range among these tasks. {_PAPER_ON_AXES}"
        yield _rates(study, f"Success by {axis.title()}", lambda config: config.by_axis[axis], note)  # noqa: B023
    yield Table(
        "Scores",
        ("config", "all runs", "without flagged runs", "flagged runs as failures", "without suspect tasks"),
        [
            (
                c.config,
                *map(
                    percent_with_interval,
                    (c.pass_rate, c.without_flagged_runs, c.flagged_as_failures, c.without_suspect_tasks),
                ),
            )
            for c in study.configs
        ],
        range(1, 5),
        "Pass rates, with 95% intervals by task. No column tells how it would do with the leaks closed. "
        "Leaving out tasks that all configs fail raises every score.",
    )
    yield _flags("Suspect tasks", study.suspect_tasks)
    yield _flags("Passes with an integrity finding", study.flagged_passes)
    yield from routing.tables(study.routing) if study.routing else ()


def _rates(study: Study, title: str, of: Callable[[ConfigStudy], Mapping[str, Estimate]], note: str) -> Table:
    def cell(rate: Estimate) -> str:
        return (
            UNKNOWN if rate.value is None else f"{rate.value:.0%} ({round(rate.value * rate.runs):,} of {rate.runs:,})"
        )

    names = list(of(study.configs[0]))
    rows = [(c.config, *map(cell, of(c).values())) for c in study.configs if any(r.runs for r in of(c).values())]
    return Table(title, ("config", *names), rows, range(1, len(names) + 1), note)


def _flags(title: str, flags: list[Flag]) -> Table:
    kinds = Counter(flag.kind for flag in flags)
    rarest_first = sorted(flags, key=lambda flag: kinds[flag.kind])
    rows = [(flag.task, flag.kind, flag.why, ", ".join(flag.sessions[:1])) for flag in rarest_first[:LISTED]]
    more = f" --json lists the other {len(flags) - LISTED:,}." * (len(flags) > LISTED)
    return Table(title, ("task", "flag", "why", "a session"), rows, note=f"For a person to check.{more}")
