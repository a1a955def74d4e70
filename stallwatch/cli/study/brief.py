"""`stallwatch brief`."""

from __future__ import annotations

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import one_json, with_settings, write_line
from stallwatch.cli.journal import open_journal
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, optional_paths
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.batch.brief import Brief, Period
    from stallwatch.settings import Settings


@click.command()
@with_settings("database", "sensitivity")
@optional_paths
@click.option("--since", metavar="WHEN", help="An age such as 7d, or a date. Default: a day, or all of the logs.")
@click.option("--all", "shows_all", is_flag=True, help="List every session and every recurring error.")
@one_json
@output.html
@manifest
def brief(
    settings: Settings,
    paths: tuple[Path, ...],
    since: str | None,
    shows_all: bool,
    as_json: bool,
    html: Path | None,
    manifest: Path | None,
) -> None:
    """Say what needs you, how each session went, what keeps failing, and which money bought nothing.

    It is about the logs at PATH, or else the store. It needs no model, and changes no file.

    \b
    Examples:  stallwatch brief
               stallwatch brief ~/.claude/projects --since 7d --html week.html
    """
    from stallwatch.batch.brief import Briefed, Period, make_brief
    from stallwatch.monitor.times import time_in

    is_quiet = output.is_piped(html, as_json=as_json) or as_json
    output.refuse_to_replace(paths, html, "--html")
    now = datetime.now(UTC)
    period = None if since is None else Period.exactly(now.timestamp(), time_in(since, now).timestamp())
    if period and period.since and period.since > period.now:
        raise click.UsageError("--since lies in the future.")
    finder = RunFinder(settings, manifest)
    if paths:
        period = period or Period(now.timestamp())
        made = make_brief(map(Briefed.of, finder.recent_runs(paths, period.before)), period)
    else:
        made = _of_the_store(settings, period, now.timestamp())
    if as_json:
        write_line(made.model_dump_json())
    if not is_quiet:
        from stallwatch.dashboards.terminal import screen
        from stallwatch.dashboards.terminal.brief import brief_view

        screen.show(brief_view(made, shows_all, names_files=bool(paths)))
    if html:
        from stallwatch.dashboards.reports.brief import brief_page

        sys.stdout.flush()
        output.save(html, brief_page(made, None if paths else settings.console_url), "brief")
    sys.exit(2 if finder.faulty else 0)


def _of_the_store(settings: Settings, period: Period | None, now: float) -> Brief:
    from stallwatch.batch.runs.stored import latest_day, stored_brief
    from stallwatch.monitor.errors import UserError

    if not settings.has_store:
        raise UserError("Nothing is stored yet. Give it logs, as in `stallwatch brief ~/.claude/projects`.")
    journal = open_journal(settings)
    with progress.bar("Reading"):
        return stored_brief(journal, period or latest_day(journal, now))
