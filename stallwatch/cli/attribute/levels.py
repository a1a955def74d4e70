"""The claims that are not about one step's effect, each over many sessions."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH, one_json, say, with_settings, write_line
from stallwatch.cli.journal import open_journal
from stallwatch.cli.judge import judge_url, open_judge
from stallwatch.cli.logs import manifest, paths
from stallwatch.cli.runs import RunFinder

if TYPE_CHECKING:
    from stallwatch.batch.attribution.result import Attribution, Audit
    from stallwatch.settings import Settings


@click.command()
@with_settings("database")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE.json]...")
@one_json
def variance(settings: Settings, files: tuple[Path, ...], as_json: bool) -> None:
    """Split the variance of replays between task, step and chance. It reads the stored attributions, or files
    that `attribute --json` wrote.

    \b
    Example:  stallwatch variance attributions/*.json
    """
    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.batch.attribution.task_level import task_level
    from stallwatch.dashboards.wording import attribution as wording
    from stallwatch.monitor.errors import UserError
    from stallwatch.streams.store.replays import ReplayStore

    if files:
        attributions, faults = _read_attributions(files)
    else:
        stored = ReplayStore(open_journal(settings).database).attributions()
        attributions = [Attribution.model_validate_json(body) for body in stored]
        faults = []
    for fault in faults:
        say(fault)
    if not (attributions or faults):
        raise UserError("There are no attributions yet; `stallwatch attribute` makes one.")
    if attributions:
        level = task_level(attributions)
        write_line(level.model_dump_json() if as_json else "\n".join(wording.task_level(level)))
    sys.exit(2 if faults else 0)


@click.command("next-file")
@with_settings()
@paths
@manifest
@click.option("--repo", type=PATH, metavar="DIR", help="Also predict from this repository's import graph.")
@click.option("--top", type=click.IntRange(1), default=3, metavar="K", help="Guesses for each step. Default: 3.")
@one_json
def next_file(
    settings: Settings, paths: tuple[Path, ...], manifest: Path | None, repo: Path | None, top: int, as_json: bool
) -> None:
    """Predict each file that an agent opens for the first time from its recent outputs. Needs no replay.

    \b
    Example:  stallwatch next-file runs/ --repo ~/src/shop
    """
    from stallwatch.batch.attribution.action_level import ActionLevel, visits_of
    from stallwatch.batch.attribution.imports import ImportGraph
    from stallwatch.dashboards.wording import attribution as wording
    from stallwatch.monitor.errors import UserError

    finder = RunFinder(settings, manifest)
    trajectories = finder.trajectories(paths)
    graph = ImportGraph(repo) if repo else None
    if graph is not None and not graph:
        raise UserError(f"--repo {repo}: no Python, JavaScript or TypeScript file there imports another.")
    level = ActionLevel.of([visit for trajectory in trajectories for visit in visits_of(trajectory, top, graph)], top)
    write_line(level.model_dump_json() if as_json else "\n".join(wording.action_level(level)))
    sys.exit(2 if finder.faulty else 0)


@click.command()
@with_settings()
@paths
@manifest
@click.option("--judge", "name", required=True, metavar="MODEL", help="openai/NAME or anthropic/NAME.")
@judge_url
@click.option("--most", type=click.IntRange(1), default=20, metavar="N", help="Sessions at most. Default: 20.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON: a session a line, and last their shift.")
def judge(
    settings: Settings,
    paths: tuple[Path, ...],
    manifest: Path | None,
    name: str,
    judge_url: str | None,
    most: int,
    as_json: bool,
) -> None:
    """Ask a model which step of each session is to blame, with the later steps shown and hidden: four requests a
    session, which send it the redacted log. Sessions known to have passed are left out.

    \b
    Example:  stallwatch judge runs/ --manifest runs.csv --judge openai/gpt-5.5
    """
    from stallwatch.batch.attribution.judge import Shift, audit
    from stallwatch.dashboards.wording import attribution as wording
    from stallwatch.monitor.text import printable

    finder = RunFinder(settings, manifest)
    trajectories = finder.trajectories(paths, "Judging", writes=True)
    audits: list[Audit] = []
    with open_judge(settings, name, judge_url) as model:
        for trajectory in trajectories:
            if trajectory.facts.get("outcome") == "pass" or trajectory.facts.get("parent"):
                continue
            if len(audits) == most:
                say(f"There are more sessions, but the model read only the first {most:,}; --most raises that.")
                break
            result = audit(trajectory, model)
            audits.append(result)
            if as_json:
                write_line(result.model_dump_json())
            else:
                write_line(printable(f"{trajectory.session}: {wording.picks(result)}"))
            sys.stdout.flush()
    shift = Shift.of(audits)
    write_line(shift.model_dump_json() if as_json else wording.shift(shift))
    sys.exit(2 if finder.faulty else 0)


def _read_attributions(files: tuple[Path, ...]) -> tuple[list[Attribution], list[str]]:
    """Those that can be read, and what is wrong with the others."""
    from pydantic import ValidationError

    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.monitor.errors import first_cause

    attributions = []
    faults = []
    for file in files:
        try:
            fields = json.loads(file.read_bytes())  # it reads PowerShell's UTF-16 too
            attributions.append(Attribution.model_validate(fields))
        except (ValueError, RecursionError) as error:
            cause = first_cause(error) if isinstance(error, ValidationError) else "not one JSON object"
            faults.append(f"{file}: not what `attribute --json` writes ({cause}).")
        except OSError as error:
            faults.append(f"{file}: {(error.strerror or 'cannot be read').lower()}.")
    return attributions, faults
