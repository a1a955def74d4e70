"""`stallwatch costs` and `stallwatch route`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import one_json, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, optional_paths, where
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command()
@with_settings("database")
@optional_paths
@manifest
@where
@one_json
def costs(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, as_json: bool) -> None:
    """Split the cost of the sessions at PATH, or else in the store, among the procedures that it was spent on.

    \b
    Example:  stallwatch costs --where config=prod,since=7d
    """
    from stallwatch.batch.fingerprints import costs as billing
    from stallwatch.dashboards.wording import costs as wording

    finder = RunFinder(settings, manifest)
    result = billing.costs(finder.runs(paths, where))
    if as_json:
        write_line(result.model_dump_json())
    else:
        output.present(wording.document(result))
    sys.exit(2 if finder.faulty else 0)


@click.command()
@with_settings("database")
@optional_paths
@manifest
@where
@one_json
def route(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, as_json: bool) -> None:
    """Choose a config for each scenario, from the runs at PATH or else in the store, and test that on unseen tasks
    against the best single config.

    \b
    Example:  stallwatch route runs --manifest runs.csv
    """
    from stallwatch.batch import routing
    from stallwatch.dashboards.wording import routing as wording
    from stallwatch.monitor.errors import UserError

    finder = RunFinder(settings, manifest)
    runs = finder.runs(paths, where)
    with progress.bar("Routing"):
        result = routing.route(runs)
    if not result:
        raise UserError(f"Routing needs two configs with outcomes on the same {routing.FEWEST_TASKS} tasks or more.")
    if as_json:
        write_line(result.model_dump_json())
    else:
        output.present(wording.document(result))
    sys.exit(2 if finder.faulty else 0)
