"""`stallwatch scan`."""

from __future__ import annotations

import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import all_findings, as_json, say, with_settings, write_line
from stallwatch.cli.logs import manifest, open_logs, paths

if TYPE_CHECKING:
    from stallwatch.monitor.config import EngineConfig
    from stallwatch.monitor.detectors.config import Budget
    from stallwatch.monitor.record import Band, Record
    from stallwatch.settings import Settings
    from stallwatch.streams.logs.files import Logs

LISTED = 20


@click.command()
@with_settings("sensitivity", "false_alarms", "integrity", "idle")
@paths
@as_json
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV, one session a row.")
@click.option("--summary", is_flag=True, help="Write the whole summary by config instead of the sessions.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help=f"List the worst N sessions. Default: {LISTED}.")
@click.option("--all", "list_all", is_flag=True, help="List every session.")
@all_findings
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "error"]),
    help="Exit with 1 if a defect reaches this band. Any alert counts as an error.",
)
@manifest
def scan(
    settings: Settings,
    paths: tuple[Path, ...],
    as_json: bool,
    as_csv: bool,
    summary: bool,
    limit: int | None,
    list_all: bool,
    all_findings: bool,
    fail_on: Band | None,
    manifest: Path | None,
) -> None:
    """Score logs, and list the worst sessions first. Needs no server, and stores nothing.

    PATH is a file (also .gz or .zst), a folder or - for standard input. Up to three sessions get their whole scorecard.

    \b
    Examples:  stallwatch scan ~/.claude/projects
               stallwatch scan runs --manifest runs.csv --summary
    """
    if as_json and as_csv:
        raise click.UsageError("--json does not go with --csv.")
    if limit and list_all:
        raise click.UsageError("--limit does not go with --all.")
    if limit and (as_json or as_csv or summary):
        raise click.UsageError("--limit shortens the table of sessions; --json, --csv and --summary cover them all.")
    logs = open_logs(paths, manifest, settings.passing_intake())
    records, budget_records = _score(logs, settings)
    listed = len(records) if list_all else (limit or LISTED)
    if summary and (as_json or as_csv):
        _write_summary(records, as_csv)
    elif as_json or as_csv:
        _write_sessions(records + budget_records, as_csv)
    elif records:
        from stallwatch.dashboards.terminal import scan as report

        if summary:
            report.show_summary(records)
        else:
            report.show_sessions(records, listed, all_findings)
        report.show_alerts(budget_records)
        if not summary:
            report.show_brief_hint([click.format_filename(path) for path in paths])
    sys.stdout.flush()  # so that the gate's verdict comes last in a log of both streams
    if fail_on and not _passes(records + budget_records, fail_on, listed):
        sys.exit(2 if logs.faulty else 1)
    if fail_on and not _can_judge(records, settings.engine_config()):
        sys.exit(2)
    sys.exit(2 if logs.faulty else 0)


def _score(logs: Logs, settings: Settings) -> tuple[list[Record], list[Record]]:
    """The sessions' records, and those that only carry budget alerts."""
    from stallwatch.batch.scanning.scan import Scan, scanned
    from stallwatch.streams.parallel import collect_rarely

    collect_rarely()
    scanning = Scan(settings.idle, settings.engine_config())
    parts = logs.map(partial(scanned, idle=settings.idle, now=time.time(), watching=settings.engine_config()))
    for part in progress.reading(logs, parts):
        scanning.join(part)
    for fault in scanning.faults:
        say(fault)
    return scanning.records(), scanning.budget_records(time.time())


def _write_sessions(records: list[Record], as_csv: bool) -> None:
    if as_csv:
        from stallwatch.dashboards.spreadsheet import sessions_csv

        write_line(sessions_csv(records))
    else:
        for record in records:
            write_line(record.model_dump_json())


def _write_summary(records: list[Record], as_csv: bool) -> None:
    from stallwatch.batch.scanning.summary import caveat, summarise
    from stallwatch.dashboards.spreadsheet import summary_csv

    configs = summarise(records)
    if as_csv:
        write_line(summary_csv(configs))
    else:
        for config in configs:
            write_line(config.model_dump_json())
    if warning := caveat(configs):
        say(warning)


def _passes(records: list[Record], gate: Band, listed: int) -> bool:
    """Says which sessions fail the gate, if any do."""
    from stallwatch.batch.scanning.triage import objections, worst_first
    from stallwatch.dashboards.wording.scan import gate_failures

    failing = [record for record in worst_first(records) if objections(record, gate)]
    for sentence in gate_failures(failing, len(records), gate, listed):
        say(sentence)
    return not failing


def _can_judge(records: list[Record], config: EngineConfig) -> bool:
    from stallwatch.monitor.text import counted

    if not any(record.steps for record in records):
        say("--fail-on had nothing to judge by: no session has a step.")
        return False
    unknown = [record for record in records if not _can_check(config.budget_for(record.tags), record)]
    if unknown:
        say(
            f"The budget cannot be checked for {counted(len(unknown), 'session')} whose log tells no tokens, "
            f"such as {unknown[0].session} ({unknown[0].source})."
        )
    return not unknown


def _can_check(budget: Budget, record: Record) -> bool:
    if not record.steps or record.tokens.total is not None:
        return True
    if budget.tokens or budget.daily_tokens:
        return False
    return record.cost_usd is not None or not (budget.usd or budget.daily_usd)
