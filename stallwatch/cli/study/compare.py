"""`stallwatch compare`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, one_json, say, with_settings, write_line
from stallwatch.cli.judge import judge_flags, judging
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder
from stallwatch.cli.study import output

if TYPE_CHECKING:
    from stallwatch.batch.compare import Comparison
    from stallwatch.settings import Settings


@click.command()
@with_settings("database", "sensitivity")
@click.argument("a")
@click.argument("b")
@manifest
@click.option("--logs", multiple=True, type=PATH, metavar="PATH", help="Select from these logs, not from the store.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["drift", "regression"]),
    help="Exit with 1 on finding it, and with 2 if there is too little to judge by.",
)
@click.option(
    "--gate",
    "gates",
    multiple=True,
    metavar="MEASURE[=SIZE]",
    help="Only these can be a regression, from this size on: pass_rate=0.1. Default: all but pb.",
)
@one_json
@click.option("--markdown", type=output.NEW_FILE, metavar="FILE", help="Also write a summary for CI.")
@output.html
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For the shuffles. Default: 0.")
@judge_flags
def compare(
    settings: Settings,
    a: str,
    b: str,
    manifest: Path | None,
    logs: tuple[Path, ...],
    fail_on: tuple[str, ...],
    gates: tuple[str, ...],
    as_json: bool,
    markdown: Path | None,
    html: Path | None,
    seed: int,
    judge: str | None,
    judge_url: str | None,
    most: int,
    room: int,
) -> None:
    """Compare the runs B with the baseline A: how they work, their outcomes, defects and cost.

    Each side is a path of logs, or a selection of stored sessions. Runs of one task are paired.
    With --judge, a model also reviews the pairs. Its opinion fails no gate.

    \b
    Examples:  stallwatch compare runs/main runs/new --manifest runs.csv --fail-on regression --markdown summary.md
               stallwatch compare config=prod,until=7d config=prod,since=7d
    """
    from stallwatch.batch import compare as comparing
    from stallwatch.batch.compare.measures import gates_in
    from stallwatch.batch.reviews.reviewing import paired, side_by_side
    from stallwatch.dashboards.wording import comparison as wording

    is_quiet = output.is_piped(markdown, html, as_json=as_json) or as_json
    sizes = gates_in(gates)
    finder = RunFinder(settings, manifest, with_text=judge is not None)
    names = click.format_filename(a), click.format_filename(b)
    with judging(settings, judge, judge_url, room) as reviewer:
        sides = finder.side(a, logs), finder.side(b, logs)
        with progress.bar("Comparing"):
            comparison = comparing.compare(*sides, names, sizes, seed)
        if reviewer:
            counting = partial(progress.counting, doing="Reviewing")
            comparison.review = side_by_side(paired(*sides), reviewer, most, finder.with_text, counting)
    if as_json:
        write_line(comparison.model_dump_json())
    output.present(wording.document(comparison), is_quiet=is_quiet)
    if markdown:
        output.save(markdown, wording.markdown(comparison), "summary")
    if html:
        from stallwatch.dashboards.reports.comparison import comparison_page

        output.save(html, comparison_page("B compared with A", comparison, console=finder.console), "report")
    status = _gate_status(comparison, fail_on)
    if status == 0 and reviewer and reviewer.fault:
        status = 2  # its opinion fails no gate, but it was asked for and is missing
    sys.exit(2 if finder.faulty else status)


def _gate_status(comparison: Comparison, fail_on: tuple[str, ...]) -> int:
    """Says how each gate went that did not plainly pass. One that failed outweighs one that could not judge."""
    answers = {gate: getattr(comparison, gate) for gate in fail_on}
    for gate, found in answers.items():
        if found:
            say(f"Failed --fail-on {gate}.")
        elif found is None:
            say(f"--fail-on {gate} had too little to judge by, so the result is inconclusive.")
        elif gate == "regression" and comparison.verdict == "inconclusive":
            say("--fail-on regression is inconclusive: a regression is neither shown nor ruled out.")
    if any(answers.values()):
        return 1
    return 2 if None in answers.values() else 0
