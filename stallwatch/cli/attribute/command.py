"""`stallwatch attribute`: the evidence always, and the dearer tiers that are asked for."""

from __future__ import annotations

import signal
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stallwatch.cli import progress
from stallwatch.cli.attribute import options
from stallwatch.cli.attribute.replay import ReplayFlags, Replaying
from stallwatch.cli.attribute.report import Report
from stallwatch.cli.common import PATH, one_json, say, with_settings, write_line
from stallwatch.cli.judge import judge_url, open_judge
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder

if TYPE_CHECKING:
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.runs.trajectory import Trajectory
    from stallwatch.settings import Settings


class _Attribute(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Takes `--alternative 3 'cat a.py'` for `--alternative '3=cat a.py'`."""
        joined: list[str] = []
        for word in args:
            follows_step = len(joined) >= 2 and joined[-2] == "--alternative" and joined[-1].isdigit()
            if follows_step and not word.startswith("-"):
                joined[-1] += f"={word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


@click.command(cls=_Attribute)
@with_settings("database")
@click.argument("target", metavar="PATH|ID")
@click.option("--session", metavar="ID", help="Which one, where PATH holds several.")
@manifest
@one_json
@click.option("--html", type=PATH, metavar="FILE", help="Also write a self-contained report.")
@options.of_the_bisection
@options.of_the_sandbox
@options.of_time
@options.of_replays
@click.option("--judge", metavar="MODEL", help="Also ask openai/NAME or anthropic/NAME which step it blames.")
@judge_url
def attribute(
    settings: Settings,
    target: str,
    session: str | None,
    manifest: Path | None,
    as_json: bool,
    html: Path | None,
    bisect: bool,
    patch: Path | None,
    repeats: int | None,
    dry_run: bool,
    judge: str | None,
    judge_url: str | None,
    **others: Any,
) -> None:
    """Say where a finished session went wrong, in up to three tiers, from free to dear.

    By itself it shows the evidence in the log, and what was found earlier. --bisect finds the step after which a check
    failed for good. --runner lets the agent go on again from earlier steps, and says which changed the outcome. See
    docs/attribution.md.

    \b
    Examples:  stallwatch attribute 4f1c9a20
               stallwatch attribute 4f1c9a20 --bisect --test 'pytest -q' --html why.html
               stallwatch attribute 4f1c9a20 --runner claude-code --test 'pytest -q' --dry-run
    """
    from stallwatch.batch.attribution.runners import BUILT_IN
    from stallwatch.batch.attribution.runners.tasks import with_task
    from stallwatch.monitor.errors import UserError

    flags = ReplayFlags(**{field.name: others.pop(field.name) for field in fields(ReplayFlags)})
    setup = _setup(settings, others)
    is_built_in = flags.runner in BUILT_IN
    _check_flags(setup, uses_sandbox=bisect or is_built_in, files={"--html": html, "--patch": patch})
    trajectory, diagnosis = RunFinder(settings, manifest).diagnosed(target, session)
    if bisect or is_built_in:
        setup = with_task(trajectory, setup)
    if bisect and not setup.test:
        raise UserError("--bisect needs a check: give --test COMMAND.")
    report = Report(settings, diagnosis, target)
    replaying = Replaying(trajectory, setup, flags)
    model = open_judge(settings, judge, judge_url) if judge and not dry_run else None
    _interrupt_on_ending()
    if dry_run and bisect and not flags.runner:
        _survey(trajectory, setup, as_json)
        return
    if not dry_run and (bisect or (is_built_in and setup.test and not flags.no_leads)):
        _bisect(report, trajectory, setup, flags, repeats)
    if dry_run:
        replaying.forecast(report.diagnosis.leads, as_json)
        return
    faults = replaying.run(report, model)
    report.show(as_json, has_bisected=bisect, has_replayed=flags.runner is not None)
    report.write(html, patch)
    for fault in faults:
        say(fault)
    sys.exit(2 if faults else 0)


def _setup(settings: Settings, flags: dict[str, Any]) -> Setup:
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.attribution.runners.limits import Limits

    limits = {field.name: flags.pop(field.name) for field in fields(Limits)}
    given = {name: limit for name, limit in limits.items() if limit is not None}
    return Setup(**flags, limits=Limits(**given), prices=settings.prices, snapshots=settings.snapshots)


def _check_flags(setup: Setup, uses_sandbox: bool, files: dict[str, Path | None]) -> None:
    from stallwatch.batch.attribution.runners import BUILT_IN, Setup
    from stallwatch.monitor.errors import UserError

    if not uses_sandbox and replace(setup, repo=None, gold=(), turn=None, snapshots=None) != Setup():
        runners = " or ".join(BUILT_IN)
        raise UserError(f"--test, and the flags of the sandbox and the model, need --bisect or --runner {runners}.")
    for flag, file in files.items():
        if file and (str(file) == "-" or file.is_dir() or not file.parent.is_dir()):
            raise UserError(f"{flag} {file}: no file can be written there.")


def _bisect(report: Report, trajectory: Trajectory, setup: Setup, flags: ReplayFlags, repeats: int | None) -> None:
    from stallwatch.batch.attribution.bisection.bisect import Effort, bisect
    from stallwatch.batch.attribution.restoring.origin import Origin

    origin = Origin.of(trajectory, setup)
    effort = Effort(flags.seconds, flags.timeout, repeats or Effort.repeats)
    with progress.bar("Bisecting", 100) as set_done:
        report.add_bisection(*bisect(origin, setup, effort, lambda share: set_done(round(100 * share))))


def _survey(trajectory: Trajectory, setup: Setup, as_json: bool) -> None:
    from stallwatch.batch.attribution.restoring.origin import Origin
    from stallwatch.batch.attribution.restoring.survey import survey
    from stallwatch.dashboards.wording.diagnosis import unrestored_lines
    from stallwatch.monitor.text import counted, printable

    origin = Origin.of(trajectory, setup)
    found = survey(origin.calls, str(origin.cwd))
    if as_json:
        write_line(found.model_dump_json())
    else:
        work = f"apply {counted(found.edits, 'edit')} and run {counted(found.commands, 'command')} again"
        write_line(printable(f"Starting from {origin.description}, it would {work}. That needs no model."))
        for line in unrestored_lines(found.unrestored):
            write_line(printable(f"{line.label}: {line.text}"))
    for warning in origin.warnings:
        say(warning)


def _interrupt_on_ending() -> None:
    """Sandboxes have process groups of their own, so only we can end them. An interrupt does that in good order."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
