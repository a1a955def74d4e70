"""The report of one session."""

from collections.abc import Mapping, Sequence
from functools import partial

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.diagnosis import went_wrong
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.formats import UNKNOWN, abbreviated, dollars, figure, moment, percent, whole
from stallwatch.batch.runs.run import Run
from stallwatch.dashboards.look.plots import meter
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.cases import case_of, cases, sessions_table, step_rows, title_of
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.reports.postmortem import headline, post_mortems, steering
from stallwatch.dashboards.wording.findings import concerns, cost_in_words, coverage
from stallwatch.dashboards.wording.glossary import NAMES
from stallwatch.dashboards.wording.tables import Name, Reference, Table
from stallwatch.monitor.detectors.registry import DEFECTS, DETECTORS
from stallwatch.monitor.record import Record
from stallwatch.monitor.text import at_least, span

MOST_ROWS = 2000  # of steps or findings
_DESCRIPTIONS = {detector.name: detector.description for detector in DETECTORS}


def session_page(
    run: Run,
    replays: Mapping[str, Replayed],
    sub_agents: Sequence[Run] = (),
    bisection: Bisection | None = None,
    console: str | None = None,
) -> str:
    record = run.record
    episodes = post_mortems(run)
    lines = run.trace.lines[:MOST_ROWS]
    below = cases(sub_agents, replays)
    page = Page(
        "Post-mortem" if episodes else "Session report",
        title_of(record),
        console,
        record.session,
        len(lines),
        about=_about(record),
        cases={case.record.session for case in below},
    )
    is_case = went_wrong(run) or bisection or record.session in replays
    in_episodes = {sentence for episode in episodes for sentence in episode.signals}
    return render(
        "session.html",
        page,
        record=record,
        headline=headline(run),
        totals=_totals(record),
        timeline=plots.timeline(run, episodes, partial(page.address, record.session)),
        spending=plots.spending(run, episodes),
        own=case_of(run, replays, sub_agents, bisection) if is_case else None,
        signals=[sentence for sentence in steering(run) if sentence not in in_episodes],
        alerts=[alert for alert in record.alerts if alert.kind != "stuck" and alert.label is not False],
        concerns=concerns(record),
        meanings={name: words for name, words in _DESCRIPTIONS.items() if name not in record.control},
        sub_agents=sessions_table(page, "Sub-agents", sub_agents),
        cases=below,
        coverage=coverage(record),
        scorecard=[_defects(record), _control(record), _findings(page, record)],
        steps=step_rows(run, lines),
    )


def _about(record: Record) -> list[str]:
    started = record.started and moment(record.started)
    facts = (record.task, record.config, started, f"Session {record.session}", record.source)
    return [fact for fact in facts if fact]


def _totals(record: Record) -> dict[str, str]:
    seconds = (record.updated - record.started).total_seconds() if record.started and record.updated else 0
    totals = {
        "steps": whole(record.steps),
        "from start to end": span(round(seconds)) if seconds > 1 else UNKNOWN,
        "tokens": at_least(abbreviated(record.tokens.total), record.output_is_lower_bound),
        "cost": dollars(record.cost_usd, record.cost_is_lower_bound),
        "pb": figure(record.pb if record.is_graded else None),
    }
    return {name: value for name, value in totals.items() if value != UNKNOWN}


def _defects(record: Record) -> Table:
    seen = {name: defect for name, defect in record.defects.items() if defect.observable}
    rows = [
        (
            Name(name),
            meter(defect.risk or 0, defect.band),
            percent(defect.risk),
            "" if defect.is_calibrated else "a guess",
        )
        for name, defect in sorted(seen.items(), key=lambda item: -(item[1].risk or 0))
    ]
    notes = ["The chance that the session has each defect, so less is better."]
    if not all(defect.is_calibrated for defect in seen.values()):
        notes.append("A guess has no labelled sessions behind it.")
    if unseen := [name for name in DEFECTS if name not in seen]:
        notes.append(f"The log cannot show: {', '.join(unseen)}.")
    return Table("Defects", ("defect", "", "chance", ""), rows, range(2, 3), " ".join(notes))


def _control(record: Record) -> Table:
    rows = [
        (_DESCRIPTIONS.get(part, part), meter(score, "good"), figure(score))
        for part, score in record.control.items()
        if score is not None
    ]
    note = "How far each holds of the agent, from 0 to 1, the best."
    return Table("Control: whether a person stays in charge", ("statement", "", "score"), rows, range(2, 3), note)


def _findings(page: Page, record: Record) -> Table:
    found = sorted([*record.integrity_findings, *record.findings, *record.control_findings], key=lambda f: f.step)
    found = [one for one in found if one.label is not False]
    rows = [
        (
            Reference(f"Step {one.step}", record.session, one.step),
            page.explained(one.defect if one.defect in NAMES else one.defect.replace("_", " ")),
            page.prose(one.why, record.session),
            cost_in_words(one.cost, record),
        )
        for one in found[:MOST_ROWS]
    ]
    note = f"The first {MOST_ROWS:,} of {len(found):,}." if len(found) > MOST_ROWS else ""
    return Table(f"All findings ({len(found):,})", ("where", "kind", "what happened", "cost"), rows, note=note)
