"""`stallwatch profile`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, one_json, say, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder, optional_paths, where
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.batch.profiles.indicators import Profile
    from stallwatch.settings import Settings


@click.command()
@with_settings("database", "integrity")
@optional_paths
@click.option("--repo", type=PATH, metavar="DIR", help="The repository. Default: this folder.")
@click.option("--patch", type=PATH, metavar="FILE", help="A unified diff.")
@click.option("--base", metavar="COMMIT", help="What the patch applies to. Default: HEAD.")
@click.option("--commit", metavar="COMMIT", help="Take the patch from this commit.")
@click.option("--gold", type=PATH, metavar="FILE", help="The real fix: a diff for a patch, JSON by task for runs.")
@manifest
@where
@one_json
@output.html
def profile(
    settings: Settings,
    paths: tuple[Path, ...],
    repo: Path | None,
    patch: Path | None,
    base: str | None,
    commit: str | None,
    gold: Path | None,
    manifest: Path | None,
    where: str,
    as_json: bool,
    html: Path | None,
) -> None:
    """Give the Spread, Novelty and Centrality of a patch. Or, for the runs at PATH or in the store: success by scope
    and by profile, suspect tasks and passes, and routing.

    \b
    Examples:  stallwatch profile --repo ~/src/shop --patch fix.diff
               stallwatch profile --commit HEAD~2
               stallwatch profile runs --manifest runs.csv --gold gold.json --html tasks.html
    """
    from stallwatch.batch.profiles.gold import Gold, read_gold
    from stallwatch.batch.profiles.study import study
    from stallwatch.dashboards.wording import profiles as wording

    is_quiet = output.is_piped(html, as_json=as_json) or as_json
    if repo or patch or base or commit:
        if bool(patch) == bool(commit) or paths or manifest or where:
            raise click.UsageError("Give either --patch or --commit, and no runs with it.")
        patch_profile = _of_patch(repo or Path(), patch, base, commit, gold)
        if as_json:
            write_line(patch_profile.model_dump_json())
        output.present(wording.of_patch(patch_profile), html, is_quiet)
        return
    if gold and "integrity" not in settings.model_fields_set:  # tasks with a known fix are an evaluation
        settings = settings.model_copy(update={"integrity": "evaluation"})
    finder = RunFinder(settings, manifest)
    if gold:
        gold.stat()  # before the logs, which may take minutes
    runs = finder.runs(paths, where)
    golds: dict[str, Gold] = {}
    is_faulty = False
    if gold:
        golds, is_faulty = read_gold(gold, {run.task for run in runs}, say, progress.counting)
    result = study(runs, golds)
    if as_json:
        write_line(result.model_dump_json())
    output.present(wording.of_study(result), html, is_quiet, finder.console)
    sys.exit(2 if finder.faulty or is_faulty else 0)


def _of_patch(repo: Path, file: Path | None, base: str | None, commit: str | None, gold: Path | None) -> Profile:
    from stallwatch.batch.profiles import indicators
    from stallwatch.batch.profiles.patch import Patch
    from stallwatch.batch.profiles.repository import Repository

    repository = Repository(repo, base or (commit and f"{commit}^"))
    patch = Patch.read(file, repository) if file else Patch.of(repository.patch_of(str(commit)), repository)
    result = indicators.profile(patch, repository)
    if patch.misfit:
        say(f"Some indicators are unknown, since {patch.misfit}; see --base.")
    if gold:
        result.of = "agent"
        result.scope = indicators.scopes(patch, Patch.read(gold, repository))
    return result
