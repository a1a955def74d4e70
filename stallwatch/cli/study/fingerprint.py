"""`stallwatch fingerprint`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, as_json, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, optional_paths, where
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.group()
def fingerprint() -> None:
    """Learn how each config works from its runs, and tell by behaviour alone which one made a run.

    \b
    Example:  stallwatch fingerprint fit runs --manifest runs.csv --out model.json
              stallwatch fingerprint identify new-runs --model model.json
    """


@fingerprint.command(short_help="Learn a model of the configs.")
@with_settings("database")
@optional_paths
@manifest
@where
@click.option("--out", type=output.NEW_FILE, required=True, metavar="MODEL.json", help="Where to write the model.")
@click.option("--html", type=output.NEW_FILE, metavar="FILE", help="Also write a report, with the distance matrix.")
@click.option("--json", "as_json", is_flag=True, help="Write the validation, traits and distances as JSON.")
def fit(
    settings: Settings,
    paths: tuple[Path, ...],
    manifest: Path | None,
    where: str,
    out: Path,
    html: Path | None,
    as_json: bool,
) -> None:
    """Learn procedures and a probe from the logs at PATH, or else the store. The class is a run's config.

    \b
    Example:  stallwatch fingerprint fit runs --manifest runs.csv --out model.json --html agents.html
    """
    from stallwatch.batch.fingerprints import fitting
    from stallwatch.dashboards.wording import fingerprints as wording

    is_quiet = output.is_piped(out, html, as_json=as_json) or as_json
    finder = RunFinder(settings, manifest)
    runs = finder.runs(paths, where)
    with progress.bar("Fitting"):
        model = fitting.fit(runs)
    if as_json:
        write_line(model.model_dump_json(include={"v", "agents", "size", "vocabulary", "validation", "distances"}))
    output.present(wording.document(model), is_quiet=is_quiet)
    output.save(out, model.model_dump_json(), "model")
    if html:
        from stallwatch.dashboards.reports.fingerprints import fingerprints_page

        output.save(html, fingerprints_page(model), "report")
    sys.exit(2 if finder.faulty else 0)


@fingerprint.command(short_help="Say which known config each session resembles.")
@with_settings("database")
@optional_paths
@manifest
@where
@click.option("--model", "file", type=PATH, required=True, metavar="MODEL.json", help="From `fingerprint fit`.")
@as_json
def identify(
    settings: Settings, paths: tuple[Path, ...], manifest: Path | None, where: str, file: Path, as_json: bool
) -> None:
    """Name the config that each session behaves like, in the logs at PATH or else the store. A session that is unlike
    all known ones is `unknown`.

    \b
    Example:  stallwatch fingerprint identify new-runs --model model.json
    """
    from stallwatch.batch.fingerprints.model import FingerprintModel
    from stallwatch.dashboards.wording import fingerprints as wording

    model = FingerprintModel.load(file)
    finder = RunFinder(settings, manifest)
    identities = model.identify([run for run in finder.runs(paths, where) if run.has_log])
    if as_json:
        write_line("\n".join(identity.model_dump_json() for identity in identities))
    else:
        output.present(wording.identities(identities))
    sys.exit(2 if finder.faulty else 0)
