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
from stallwatch.cli.study import output, sources

if TYPE_CHECKING:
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
    from stallwatch.batch.reviews import reviewing
    from stallwatch.batch.runs.run import roots
    from stallwatch.dashboards.wording import reviews as wording

    is_quiet = output.is_piped(html, as_json=as_json) or as_json
    found = sources.Sources(settings, manifest, with_text=True)
    with judging(settings, judge, judge_url, room) as judged:
        if b is None:
            runs, reviews = roots(given := found.side(a, logs)) or given, []
            for number, run in enumerate(progress.counting(runs, "Reviewing", hidden=as_json and sys.stdout.isatty())):
                reviews.append(done := reviewing.review(found.with_text(run), judged if number < most else None))
                if as_json:
                    write_line(done.model_dump_json())
            verdicts, tables = list(map(wording.conclusion, reviews)), [t for r in reviews for t in wording.tables(r)]
            named = len(reviews) > 1
            warnings = [f"{r.session}: " * named + warning for r in reviews for warning in wording.warnings(r.opinion)]
            warnings += [f"The model read {most:,} of {len(runs):,} runs."] * bool(judged and len(runs) > most)
        else:
            pairs = reviewing.paired(found.side(a, logs), found.side(b, logs))
            both = reviewing.side_by_side(
                pairs, judged, most, found.with_text, partial(progress.counting, doing="Reviewing")
            )
            if as_json:
                write_line(both.model_dump_json())
            verdicts, tables = [wording.conclusion_beside(both)], list(wording.tables_beside(both))
            warnings = wording.warnings_beside(both)
    output.present("Review", verdicts, warnings, tables, html, is_quiet)
    sys.exit(2 if found.faulty or (judged and judged.failed) else 0)
