"""The part of a report that tells what went wrong in one session, and the list of sessions that leads to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.formats import UNKNOWN, dollars, whole
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.traces import StepLine, Word
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.reports.postmortem import PostMortem, headline, post_mortems
from stallwatch.dashboards.wording.diagnosis import Tier, tiers
from stallwatch.dashboards.wording.tables import Table, log_name
from stallwatch.monitor.record import Record
from stallwatch.monitor.text import excerpt

TITLE = 120  # characters


class StepRow(NamedTuple):
    """A step in a list."""

    line: StepLine
    has_failed: bool
    alerts: list[str]
    """The kinds of those that it raised."""
    words: list[Word]
    """What was said to the agent after it."""


class Case(NamedTuple):
    """A session that failed, got stuck or was attributed."""

    record: Record
    title: str
    headline: str
    episodes: list[tuple[PostMortem, list[StepRow]]]
    tiers: list[Tier]


def cases(runs: Iterable[Run], replays: Mapping[str, Replayed]) -> list[Case]:
    return [case_of(run, replays) for run in runs if run.was_stuck or run.record.session in replays]


def case_of(
    run: Run, replays: Mapping[str, Replayed], sub_agents: Sequence[Run] = (), bisection: Bisection | None = None
) -> Case:
    episodes = [(one, step_rows(run, one.evidence(run))) for one in post_mortems(run)]
    diagnosis = replace(
        Diagnosis.of_runs(run, sub_agents), bisection=bisection, replayed=replays.get(run.record.session)
    )
    opening = headline(run)
    told = [tier._replace(lines=[line for line in tier.lines if line.text not in opening]) for tier in tiers(diagnosis)]
    return Case(run.record, title_of(run.record), opening, episodes, told)


def title_of(record: Record) -> str:
    return excerpt(record.asked or record.task or f"Session {record.session}", TITLE)


def step_rows(run: Run, lines: Sequence[StepLine]) -> list[StepRow]:
    failed = {atom.step for atom in run.trace.atoms if atom.failed}
    rows = {line.number: StepRow(line, line.number in failed, [], []) for line in lines}
    for alert in run.record.alerts:
        if alert.step in rows and alert.label is not False:
            rows[alert.step].alerts.append(alert.kind)
    for word in run.trace.words:
        if word.step in rows:
            rows[word.step].words.append(word)
    return list(rows.values())


def sessions_table(page: Page, title: str, runs: Iterable[Run], note: str = "") -> Table:
    rows = [
        (
            _session_cell(page, record),
            ", ".join(sorted({alert.kind for alert in record.alerts if alert.label is not False})),
            f"{record.outcome}ed" if record.outcome else UNKNOWN,
            whole(record.steps),
            dollars(record.cost_usd, record.cost_is_lower_bound),
        )
        for record in (run.record for run in runs)
    ]
    return Table(title, ("session", "alerts", "outcome", "steps", "cost"), rows, range(3, 5), note)


def _session_cell(page: Page, record: Record) -> Markup:
    """Without the console, a reader finds a session by its log."""
    name = log_name(record.source) if record.source and page.console is None else record.session
    about = " · ".join(filter(None, (record.task, record.config, name)))
    return Markup("{}<small>{}</small>").format(page.link(title_of(record), record.session), about)
