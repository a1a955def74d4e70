"""`stallwatch costs` and `stallwatch route`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.study import output, sources

if TYPE_CHECKING:
    from stallwatch.settings import Settings

as_json = click.option("--json", "as_json", is_flag=True, help="Write JSON.")


@click.command()
@with_settings("database")
@sources.paths
@manifest
@sources.where
@as_json
def costs(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, as_json: bool) -> None:
    """Split the cost of the sessions at PATH, or else in the store, among the procedures that it was spent on.

    \b
    Example:  stallwatch costs --where config=prod,since=7d
    """
    from stallwatch.batch.fingerprints import costs as billing

    found = sources.Sources(settings, manifest)
    done = billing.costs(found.runs(paths, where))
    write_line(done.model_dump_json()) if as_json else output.show(tables=[billing.table(done)])
    sys.exit(2 if found.faulty else 0)


@click.command()
@with_settings("database")
@sources.paths
@manifest
@sources.where
@as_json
def route(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, as_json: bool) -> None:
    """Choose a config for each scenario, from the runs at PATH or else in the store, and test that on unseen tasks
    against the best single config.

    \b
    Example:  stallwatch route runs --manifest runs.csv
    """
    from stallwatch.batch import routing
    from stallwatch.monitor.errors import UserError

    found = sources.Sources(settings, manifest)
    if not (done := routing.route(found.runs(paths, where))):
        raise UserError(f"Routing needs two configs with outcomes on the same {routing.FEWEST_TASKS} tasks or more.")
    write_line(done.model_dump_json()) if as_json else output.show(routing.verdicts(done), (), routing.tables(done))
    sys.exit(2 if found.faulty else 0)
