"""The report of one session."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.diagnosis import Diagnosis, went_wrong
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.formats import UNKNOWN, dollars, figure, moment, whole
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.traces import StepLine
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.postmortem import PostMortem, post_mortems
from stallwatch.dashboards.wording.diagnosis import Tier, tiers
from stallwatch.dashboards.wording.findings import concerns, cost_in_words, coverage
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import Record
from stallwatch.monitor.text import at_least

MOST_ROWS = 2000  # of steps or findings


class Case(NamedTuple):
    """A session that failed, got stuck or was attributed."""

    record: Record
    episodes: list[tuple[PostMortem, Table]]
    """Each with the table of its steps."""
    tiers: list[Tier]


def session_page(
    run: Run, replays: Mapping[str, Replayed], sub_agents: Sequence[Run] = (), bisection: Bisection | None = None
) -> str:
    record = run.record
    stuck = [(episode.first_step, episode.last_step) for episode in post_mortems(run)]
    other_alerts = [(alert.kind, str(alert.step), alert.why) for alert in record.alerts if alert.kind != "stuck"]
    is_case = went_wrong(run) or bisection or record.session in replays
    own = [_case(run, replays, sub_agents, bisection)] if is_case else []
    return render(
        "session.html",
        session=record.session,
        facts=_facts(run),
        cases=[*own, *cases(sub_agents, replays)],
        timeline=plots.timeline(run, stuck) if run.trace.atoms else None,
        spending=plots.spending(run, stuck),
        tables=[
            Table("Other alerts", ("kind", "step", "why"), other_alerts),
            _concerns(record),
            sessions_table("Sub-agents", sub_agents),
        ],
        scorecard=_scorecard(record),
        findings=_findings(record),
        steps=_steps(run, run.trace.lines[:MOST_ROWS], [alert.step for alert in record.alerts]),
    )


def cases(runs: Iterable[Run], replays: Mapping[str, Replayed]) -> list[Case]:
    return [_case(run, replays) for run in runs if run.was_stuck or run.record.session in replays]


def _case(
    run: Run, replays: Mapping[str, Replayed], sub_agents: Sequence[Run] = (), bisection: Bisection | None = None
) -> Case:
    episodes = [(one, _steps(run, one.evidence(run), [one.alert_step])) for one in post_mortems(run)]
    diagnosis = replace(
        Diagnosis.of_runs(run, sub_agents), bisection=bisection, replayed=replays.get(run.record.session)
    )
    return Case(run.record, episodes, tiers(diagnosis))


def sessions_table(title: str, runs: Iterable[Run]) -> Table:
    rows = [
        (
            record.session,
            record.task or record.config or UNKNOWN,
            ", ".join(sorted({alert.kind for alert in record.alerts})),
            record.outcome or UNKNOWN,
            whole(record.steps),
            dollars(record.cost_usd, record.cost_is_lower_bound),
        )
        for record in (run.record for run in runs)
    ]
    return Table(title, ("session", "task or config", "alerts", "outcome", "steps", "cost"), rows, range(4, 6))


def _facts(run: Run) -> dict[str, str]:
    record = run.record
    facts = {
        "Config": record.config,
        "Task": record.task,
        "Outcome": f"{record.outcome} (fragile)" if record.outcome and record.fragile else record.outcome,
        "Started": moment(record.started),
        "State": record.state,
        "Steps": whole(record.steps),
        "Tokens": at_least(whole(record.tokens.total), record.output_is_lower_bound),
        "Cost": dollars(record.cost_usd, record.cost_is_lower_bound),
        "PB": figure(record.pb) if record.is_graded else None,
        "Parent": record.parent,
        "Log": record.source,
    }
    return {name: value for name, value in facts.items() if value and value != UNKNOWN}


def _concerns(record: Record) -> Table:
    rows = []
    for concern in concerns(record):
        name = f"{concern.name} ({concern.likelihood})" if concern.likelihood else concern.name
        examples = " ".join(f"Step {finding.step}: {finding.why}" for finding in concern.examples)
        if left_out := len(concern.findings) - len(concern.examples):
            examples += f" And {left_out:,} more."
        rows.append((name, examples, concern.cost, concern.remedy))
    return Table("Worth a look", ("of", "what happened", "cost", "to do"), rows, note=coverage(record))


def _scorecard(record: Record) -> tuple[Table, Table]:
    seen = {name: defect for name, defect in record.defects.items() if defect.observable}
    remarks = {
        "These risks are uncalibrated": [name for name, defect in seen.items() if not defect.is_calibrated],
        "The log cannot show": [name for name in DEFECTS if name not in seen],
    }
    defects = Table(
        "Defects",
        ("defect", "evidence", "risk", "band"),
        [(name, figure(defect.evidence), figure(defect.risk), defect.band) for name, defect in seen.items()],
        numbers=range(1, 3),
        note=" ".join(f"{what}: {', '.join(names)}." for what, names in remarks.items() if names),
        alarming=[row for row, defect in enumerate(seen.values()) if defect.band != "none"],
    )
    control = [(part, figure(score)) for part, score in record.control.items()]
    return defects, Table("Control", ("part", "score"), control, range(1, 2), f"PB is {figure(record.pb)}.")


def _findings(record: Record) -> Table:
    found = sorted([*record.integrity_findings, *record.findings, *record.control_findings], key=lambda f: f.step)
    rows = [(str(one.step), one.defect, one.why, cost_in_words(one.cost, record)) for one in found[:MOST_ROWS]]
    note = f"The first {MOST_ROWS:,} of {len(found):,}." if len(found) > MOST_ROWS else ""
    return Table("Findings", ("step", "of", "why", "cost"), rows, range(1), note)


def _steps(run: Run, lines: Sequence[StepLine], alerted: Sequence[int]) -> Table:
    failed = {atom.step for atom in run.trace.atoms if atom.failed}
    rows = []
    for line in lines:
        result = f"failed: {line.result}" if line.number in failed else line.result
        rows.append((str(line.number), line.call, result))
    note = f"{len(lines):,} of the session's {run.record.steps:,} steps." if len(lines) < run.record.steps else ""
    alarming = [row for row, line in enumerate(lines) if line.number in alerted]
    return Table("Steps", ("step", "call", "result"), rows, range(1), note, alarming)
