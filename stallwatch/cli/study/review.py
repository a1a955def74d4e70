"""`stallwatch review`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, with_settings, write_line
from stallwatch.cli.judge import judge_flags, judging
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.batch.reviews.judge import Judge
    from stallwatch.batch.runs.run import Run
    from stallwatch.dashboards.wording.document import Document
    from stallwatch.settings import Settings


@click.command()
@with_settings("database", "sensitivity", "integrity")
@click.argument("a")
@click.argument("b", required=False)
@manifest
@click.option("--logs", multiple=True, type=PATH, metavar="PATH", help="Select from these logs, not from the store.")
@judge_flags
@click.option("--json", "as_json", is_flag=True, help="Write JSON: a run a line, or one object for two sides.")
@output.html
def review(
    settings: Settings,
    a: str,
    b: str | None,
    manifest: Path | None,
    logs: tuple[Path, ...],
    judge: str | None,
    judge_url: str | None,
    most: int,
    room: int,
    as_json: bool,
    html: Path | None,
) -> None:
    """Check the runs A, or A and B side by side, task by task. Each is a path of logs, a stored session or a selection.

    With --judge, a model adds its opinion, and each of its citations is checked. Without, nothing leaves the machine.

    \b
    Examples:  stallwatch review session.jsonl
               stallwatch review old.jsonl new.jsonl --judge openai/local --judge-url http://127.0.0.1:8080/v1
    """

    is_quiet = output.is_piped(html, as_json=as_json) or as_json
    finder = RunFinder(settings, manifest, with_text=True)
    with judging(settings, judge, judge_url, room) as reviewer:
        if b is None:
            document = _review_each(finder.side(a, logs), finder, reviewer, most, as_json)
        else:
            document = _review_pairs(finder.side(a, logs), finder.side(b, logs), finder, reviewer, most, as_json)
    output.present(document, html, is_quiet, finder.console)
    sys.exit(2 if finder.faulty or (reviewer and reviewer.failed) else 0)


def _review_each(sessions: list[Run], finder: RunFinder, judge: Judge | None, most: int, as_json: bool) -> Document:
    """JSON is written run by run, since a model may take minutes for each."""
    from stallwatch.batch.reviews import reviewing
    from stallwatch.batch.runs.run import roots
    from stallwatch.dashboards.wording import reviews as wording

    runs = roots(sessions) or sessions
    reviews = []
    for number, run in enumerate(progress.counting(runs, "Reviewing", hidden=as_json and sys.stdout.isatty())):
        result = reviewing.review(finder.with_text(run), judge if number < most else None)
        reviews.append(result)
        if as_json:
            write_line(result.model_dump_json())
    return wording.of_runs(reviews, most if judge else None)


def _review_pairs(
    a: list[Run], b: list[Run], finder: RunFinder, judge: Judge | None, most: int, as_json: bool
) -> Document:
    from stallwatch.batch.reviews.reviewing import paired, side_by_side
    from stallwatch.dashboards.wording import reviews as wording

    result = side_by_side(paired(a, b), judge, most, finder.with_text, partial(progress.counting, doing="Reviewing"))
    if as_json:
        write_line(result.model_dump_json())
    return wording.of_pairs(result)
