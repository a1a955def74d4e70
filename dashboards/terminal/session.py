"""One session in full."""

from collections.abc import Iterable

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import alert_line, cost_of, text, token_counts
from stallwatch.dashboards.terminal.findings import every_finding, main_findings
from stallwatch.dashboards.terminal.scorecard import scorecard
from stallwatch.dashboards.terminal.signals import signal_table
from stallwatch.dashboards.terminal.waits import wait_lines
from stallwatch.monitor.record import Record
from stallwatch.monitor.steps import Step

LAST_STEPS = 5


def session_card(record: Record, all_findings: bool) -> Group:
    alerts = Group(*(alert_line(alert, record) for alert in record.alerts)) if record.alerts else Text("No alerts.")
    alerts = Group(alerts, *wait_lines(record))
    signals = [signal_table(record.signals)] if record.signals else []
    findings = [scorecard(record), *every_finding(record)] if all_findings else main_findings(record)
    return screen.paragraphs([_facts(record), alerts, *signals, *findings])


def session_report(record: Record, steps: Iterable[Step], all_steps: bool, all_findings: bool) -> Group:
    timeline = [_step_table(record, steps, all_steps)] if record.steps else []
    return screen.paragraphs([session_card(record, all_findings), *timeline])


def _facts(record: Record) -> Table:
    counts = (f"{count} {name}" for name, count in token_counts(record).items() if count != UNKNOWN)
    facts = {
        "session": record.session,
        "asked": record.asked,
        "parent": record.parent,
        "state": record.state,
        "config": record.config,
        "task": record.task,
        "outcome": f"{record.outcome} (fragile)" if record.outcome and record.fragile else record.outcome,
        "tags": ", ".join(f"{name}={value}" for name, value in record.tags.items()),
        "time": record.started and f"{local_moment(record.started)} to {local_moment(record.updated)}",
        "steps": str(record.steps),
        "tokens": ", ".join(counts),
        "cost": None if record.cost_usd is None else cost_of(record),
        "unpriced": ", ".join(record.unpriced_models),
        "repository": " ".join(
            filter(None, (record.repository, record.base_commit, "(dirty)" if record.dirty else None))
        ),
        "lost": f"{record.lost_events:,} events" if record.lost_events else None,
        "source": record.source,
    }
    head = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts.items():
        if value:
            head.add_row(name, text(value, "bold" if name == "session" else ""))
    return head


def _step_table(record: Record, steps: Iterable[Step], all_steps: bool) -> Table:
    looping = {number for alert in record.alerts for number in (*alert.related, alert.step)}
    table = screen.table(Column("step", justify="right", no_wrap=True), *map(Column, ("call", "status", "result")))
    last = 0
    for step in steps:
        if all_steps or step.number in looping or step.number > record.steps - LAST_STEPS:
            if step.number > last + 1:
                table.add_row("…", style="dim")
            status = _status(step)
            style = "red" if step.number in looping else None
            table.add_row(str(step.number), text(step.summary), status, text(step.result.headline), style=style)
            last = step.number
    return table


def _status(step: Step) -> str:
    if step.result.failure:
        return "error"
    if step.result.status:
        return step.result.status
    return "" if step.result.digest else "no result"
