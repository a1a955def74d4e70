"""`stallwatch costs` and `stallwatch route`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import one_json, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.study import output, sources

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command()
@with_settings("database")
@sources.paths
@manifest
@sources.where
@one_json
def costs(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, as_json: bool) -> None:
    """Split the cost of the sessions at PATH, or else in the store, among the procedures that it was spent on.

    \b
    Example:  stallwatch costs --where config=prod,since=7d
    """
    from stallwatch.batch.fingerprints import costs as billing
    from stallwatch.dashboards.wording import costs as wording

    found = sources.Sources(settings, manifest)
    done = billing.costs(found.runs(paths, where))
    write_line(done.model_dump_json()) if as_json else output.show(tables=[wording.table(done)])
    sys.exit(2 if found.faulty else 0)


@click.command()
@with_settings("database")
@sources.paths
@manifest
@sources.where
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

    found = sources.Sources(settings, manifest)
    runs = found.runs(paths, where)
    with progress.bar("Routing"):
        done = routing.route(runs)
    if not done:
        raise UserError(f"Routing needs two configs with outcomes on the same {routing.FEWEST_TASKS} tasks or more.")
    write_line(done.model_dump_json()) if as_json else output.show(wording.conclusions(done), (), wording.tables(done))
    sys.exit(2 if found.faulty else 0)
