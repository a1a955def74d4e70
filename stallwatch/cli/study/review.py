"""`stallwatch review`, and the judge that `compare` shares with it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH, with_settings, write_line
from stallwatch.cli.logs import manifest
from stallwatch.cli.study import output, sources

if TYPE_CHECKING:
    from stallwatch.batch.reviews.judge import Judge
    from stallwatch.settings import Settings

_JUDGE_FLAGS = (
    click.option("--judge", metavar="MODEL", help="openai/NAME or anthropic/NAME. It is sent the redacted logs."),
    click.option("--judge-url", metavar="URL", help="The judge's endpoint."),
    click.option("--most", type=click.IntRange(1), default=20, metavar="N", help="Runs or pairs for it. Default: 20."),
    click.option(
        "--room",
        type=click.IntRange(2000),
        default=120_000,
        metavar="N",
        help="Characters of log a request. Default: 120000.",
    ),
)


def judge_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_JUDGE_FLAGS):
        command = flag(command)
    return command


@contextmanager
def judging(settings: Settings, name: str | None, url: str | None, room: int) -> Iterator[Judge | None]:
    from stallwatch.batch.models import Endpoint, Model
    from stallwatch.batch.reviews.judge import Judge

    if name is None:
        if url:
            raise click.UsageError("--judge-url needs --judge.")
        yield None
        return
    with Model(Endpoint.find(name, url), settings.prices) as model:
        yield Judge(model, room)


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
    from stallwatch.batch.reviews import reviewing, wording
    from stallwatch.batch.runs import roots

    is_quiet = output.is_piped(html, as_json=as_json) or as_json
    found = sources.Sources(settings, manifest, with_text=True)
    with judging(settings, judge, judge_url, room) as judged:
        if b is None:
            runs, reviews = roots(given := found.side(a, logs)) or given, []
            for number, run in enumerate(output.counting(runs, "Reviewing")):
                reviews.append(done := reviewing.review(found.with_text(run), judged if number < most else None))
                if as_json:
                    write_line(done.model_dump_json())
            verdicts, tables = list(map(wording.verdict, reviews)), [t for r in reviews for t in wording.tables(r)]
            named = len(reviews) > 1
            warnings = [f"{r.session}: " * named + warning for r in reviews for warning in wording.warnings(r.opinion)]
            warnings += [f"The model read {most:,} of {len(runs):,} runs."] * bool(judged and len(runs) > most)
        else:
            pairs = reviewing.paired(found.side(a, logs), found.side(b, logs))
            both = reviewing.side_by_side(
                pairs, judged, most, found.with_text, lambda p: output.counting(p, "Reviewing")
            )
            if as_json:
                write_line(both.model_dump_json())
            verdicts, tables = [wording.verdict_beside(both)], list(wording.tables_beside(both))
            warnings = wording.warnings_beside(both)
    output.present("Review", verdicts, warnings, tables, html, is_quiet)
    sys.exit(2 if found.faulty or (judged and judged.failed) else 0)
