"""The report of many sessions: those of a config, of a period, or in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.fingerprints import costs
from stallwatch.batch.fingerprints.traits import describe
from stallwatch.batch.fingerprints.vocabulary import DESCRIBING_SIZE
from stallwatch.batch.formats import UNKNOWN, dollars, figure, moment, percent_with_interval, whole
from stallwatch.batch.runs.run import Run, roots
from stallwatch.batch.scanning.summary import ConfigSummary, caveat, summarise
from stallwatch.batch.scanning.triage import worst_first
from stallwatch.batch.stats import share
from stallwatch.dashboards.look.plots import meter
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.cases import cases, sessions_table
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.reports.postmortem import post_mortems
from stallwatch.dashboards.wording.costs import table as cost_table
from stallwatch.dashboards.wording.tables import Name, Table
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.text import counted

LISTED = 12  # worst sessions, and configs in the matrix


def group_page(title: str, sessions: Sequence[Run], replays: Mapping[str, Replayed], console: str | None = None) -> str:
    runs = roots(sessions) or list(sessions)
    configs = summarise(run.record for run in runs)
    logged = [run for run in runs if run.has_log]
    by_record = {id(run.record): run for run in runs}
    worst = [by_record[id(record)] for record in worst_first(run.record for run in logged)[:LISTED]]
    told = cases(sorted(sessions, key=_spent_stuck, reverse=True), replays)
    page = Page("Group report", title, console, cases={case.record.session for case in told})
    return render(
        "group.html",
        page,
        headline=headline(sessions),
        warnings=list(filter(None, [caveat(configs)])),
        configs=_configs(configs, runs),
        activity=plots.activity(logged),
        lengths=plots.lengths(logged),
        defects=_defects(logged),
        procedures=replace(cost_table(costs.costs(sessions)), title="Where the money went"),
        distances=_distances(configs, runs),
        worst=sessions_table(page, "The worst runs", worst, "By their alerts, and then by their defects."),
        cases=told,
    )


def headline(sessions: Sequence[Run]) -> str:
    runs = roots(sessions)
    opening = counted(len(runs), "run")
    if starts := [run.record.started for run in runs if run.record.started]:
        opening += f", from {moment(min(starts))} to {moment(max(starts))}"
    sentences = [f"{opening}."]
    if outcomes := [run.record.outcome for run in runs if run.record.outcome]:
        sentences.append(f"{outcomes.count('pass'):,} of the {len(outcomes):,} with an outcome passed.")
    if without_log := [run for run in runs if not run.has_log]:
        sentences.append(f"{len(without_log):,} left no log.")
    is_low = any(run.record.cost_is_lower_bound for run in sessions)
    if spent := sum(run.record.cost_usd or 0 for run in sessions):
        sentences.append(f"Their known cost is {dollars(spent, is_low)}.")
    stuck = [run for run in sessions if run.was_stuck]
    if stuck:
        lost = sum(map(_spent_stuck, stuck))
        wasted = f", and spent {dollars(lost, is_low)} in that state" if lost else ""
        sentences.append(f"{counted(len(stuck), 'session')} got stuck{wasted}.")
    else:
        sentences.append("None got stuck.")
    return " ".join(sentences)


def _spent_stuck(run: Run) -> float:
    return sum(episode.usd or 0 for episode in post_mortems(run))


def _configs(configs: Sequence[ConfigSummary], runs: Sequence[Run]) -> Table:
    has_outcomes = any(config.pass_rate.runs for config in configs)

    def row(config: ConfigSummary) -> tuple[str, ...]:
        own = [run for run in runs if run.record.config == config.config and run.has_log]
        priced = [(run.record.cost_usd, run.record.outcome) for run in own if run.record.cost_usd is not None]
        is_low = any(run.record.cost_is_lower_bound for run in own)
        passes = sum(outcome == "pass" for _, outcome in priced)
        return (
            config.config or UNKNOWN,
            whole(config.runs),
            percent_with_interval(config.pass_rate),
            percent_with_interval(share((run.task, run.was_stuck) for run in own)),
            *([figure(config.pb.value)] if has_outcomes else []),
            whole(median(run.record.steps for run in own) if own else None),
            dollars(sum(usd for usd, _ in priced) / len(priced) if priced else None, is_low),
            dollars(sum(usd for usd, outcome in priced if outcome) / passes if passes else None, is_low),
        )

    pb = ["pb"] if has_outcomes else []
    headings = "config", "runs", "pass rate", "got stuck", *pb, "median steps", "cost a run", "cost a pass"
    numbers = range(1, len(headings))
    return Table("Configs", headings, list(map(row, configs)), numbers, "In brackets: 95% intervals.")


def _defects(runs: Sequence[Run]) -> Table:
    rates = {name: share((run.task, run.record.defect(name).in_band) for run in runs) for name in DEFECTS}
    rows = [
        (Name(name), meter(rate.value or 0, "warning", rate.interval), percent_with_interval(rate))
        for name, rate in sorted(rates.items(), key=lambda item: -(item[1].value or 0))
        if rate.runs
    ]
    note = "The share of the runs that seem to have each, among those whose log can show it, with a 95% interval."
    return Table("Defects", ("defect", "", "runs"), rows, range(2, 3), note)


def _distances(configs: Sequence[ConfigSummary], runs: Sequence[Run]) -> tuple[list[str], list[list[float]]] | None:
    active = {run.record.config for run in runs if run.trace.atoms}
    names = sorted([config.config for config in configs if config.config and config.config in active][:LISTED])
    if len(names) < 2:
        return None
    chosen = [run for run in runs if run.trace.atoms and run.record.config in names]
    _, distances = describe(chosen, names, DESCRIBING_SIZE)
    return names, distances.jsd
