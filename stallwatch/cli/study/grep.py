"""`stallwatch grep`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import as_json, say, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, optional_paths, where
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.settings import Settings

LISTED = 20


@click.command()
@with_settings("database")
@click.argument("pattern")
@optional_paths
@manifest
@where
@as_json
@click.option("--summary", is_flag=True, help="Write only the counts, and the pass rates with and without a match.")
@click.option("--all", "list_all", is_flag=True, help=f"List every session, not the first {LISTED}.")
@click.option("--fail-on", type=click.Choice(["match"]), help="Exit with 1 if a session matches.")
def grep(
    settings: Settings,
    pattern: str,
    paths: tuple[Path, ...],
    manifest: Path | None,
    where: str,
    as_json: bool,
    summary: bool,
    list_all: bool,
    fail_on: str | None,
) -> None:
    """Find steps that match PATTERN, in the logs at PATH or else the store. It is a regular expression over steps,
    or the name of one in the setting `patterns`.

    \b
    Steps:     list search read (look)   edit create delete revert (write)   test run install vcs
               fetch plan spawn ask wait submit other   . (any)
    One step:  test:failed  test:ok  read:repeated  !test  (test|run)
    Several:   a b  a*  a+  a?  a{3}  a{3,}  (a b|c)  ^ (the start)  $ (the end)  ... within 10 (steps of the start)

    \b
    Examples:  stallwatch grep '(edit !test*){3} submit' runs    # three edits, then submit, with no test between
               stallwatch grep 'test:failed{4}' --where since=7d
    """
    from stallwatch.batch import grep as searching
    from stallwatch.dashboards.wording import grep as wording
    from stallwatch.monitor.detectors.patterns import Pattern

    compiled = Pattern(settings.patterns.get(pattern, pattern))
    finder = RunFinder(settings, manifest)
    runs = finder.runs(paths, where)
    hits, tally = searching.grep(compiled, runs)
    if summary and as_json:
        write_line(tally.model_dump_json())
    elif summary:
        output.present(wording.document(tally, []))
    elif as_json:
        for _, hit in hits:
            write_line(hit.model_dump_json())
    else:
        listed = hits if list_all else hits[:LISTED]
        output.present(wording.document(tally, listed))
        if len(listed) < len(hits):
            say(f"--all lists the other {len(hits) - len(listed):,}.")
    if fail_on and not hits and not any(run.trace.atoms for run in runs):
        say("--fail-on match had nothing to judge by: no session has a step.")
        sys.exit(2)
    if finder.faulty:
        sys.exit(2)
    sys.exit(1 if fail_on and hits else 0)
