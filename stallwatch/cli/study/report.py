"""`stallwatch report` and `stallwatch reports`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, say, with_settings, write_line
from stallwatch.cli.journal import open_journal
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, where
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.settings import Settings

out = click.option(
    "--out", "-o", type=output.NEW_FILE, default="report.html", metavar="FILE", help="Default: report.html."
)


@click.command()
@with_settings("database", "sensitivity", "integrity")
@click.argument("targets", nargs=-1, type=PATH, metavar="[PATH...|ID]")
@manifest
@where
@out
@click.option("--replays", multiple=True, type=PATH, metavar="FILE", help="Results of `attribute --json` to include.")
def report(
    settings: Settings,
    targets: tuple[Path, ...],
    manifest: Path | None,
    where: str,
    out: Path,
    replays: tuple[Path, ...],
) -> None:
    """Write one self-contained HTML file about the logs at PATH, a stored session, or else the whole store.
    Every session that got stuck has a post-mortem in it.

    \b
    Examples:  stallwatch report 4f1c9a20 --out session.html
               stallwatch report --where config=prod,since=7d --out week.html
    """
    from stallwatch.batch.attribution.replayed import read_replays
    from stallwatch.batch.runs.stored import stored_bisection, stored_replays
    from stallwatch.dashboards.reports.runs import runs_page
    from stallwatch.dashboards.reports.session import session_page

    output.refuse_to_replace(targets, out, "--out")
    given_replays = read_replays(replays)
    finder = RunFinder(settings, manifest)
    family = finder.session(str(targets[0])) if len(targets) == 1 and not where else []
    runs = family or finder.runs(targets, where)
    replayed = stored_replays(open_journal(settings), runs) if settings.has_store else {}
    replayed |= given_replays
    if family:
        bisection = stored_bisection(open_journal(settings), family[0].record.session)
        page = session_page(family[0], replayed, family[1:], bisection, finder.console)
    else:
        with progress.bar("Drawing"):
            paths = [click.format_filename(target) for target in targets]
            page = runs_page(runs, replayed, paths, where, finder.console)
    output.save(out, page, "report")
    sys.exit(2 if finder.faulty else 0)


@click.command()
@with_settings("database")
@click.argument("id", required=False)
@out
@click.option(
    "--kind", type=click.Choice(["drift", "post-mortem", "digest", "fingerprints", "review"]), help="List only these."
)
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, metavar="N", help="Default: 50.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON, one report a line, without its HTML.")
def reports(settings: Settings, id: str | None, out: Path, kind: str | None, limit: int, as_json: bool) -> None:
    """List the reports of the scheduler, the newest first, and any job that fails. With an ID, save that one.

    \b
    Example:  stallwatch reports --kind drift
              stallwatch reports 5be0c1d2a3f49876 --out drift.html
    """
    from stallwatch.dashboards.wording import reports as wording
    from stallwatch.monitor.errors import UserError
    from stallwatch.streams.store.jobs import JobStore
    from stallwatch.streams.store.reports import get_report, list_reports

    database = open_journal(settings).database
    if id:
        found = get_report(database, id)
        if not found:
            raise UserError(f"There is no report {id}; `stallwatch reports` lists them.")
        about, page = found
        if as_json:
            write_line(about.model_dump_json())
        else:
            output.save(out, page, "report")
        return
    listed = list_reports(database, kind, limit=limit)
    if not listed:
        say("No reports yet.")
    elif as_json:
        write_line("\n".join(one.model_dump_json() for one in listed))
    else:
        output.present(wording.document(listed))
    for job in JobStore(database).states().values():
        if job.failures:
            say(f"The job {job.name} is failing. {job.error or 'Its scheduler died.'}")
