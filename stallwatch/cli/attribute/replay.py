"""`stallwatch attribute`."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stallwatch.cli import progress
from stallwatch.cli.attribute import consent
from stallwatch.cli.common import PATH, one_json, say, with_settings, write_line
from stallwatch.cli.journal import open_or_create_journal
from stallwatch.cli.judge import judge_url, open_judge
from stallwatch.cli.logs import manifest
from stallwatch.cli.runs import RunFinder

if TYPE_CHECKING:
    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.models import ModelClient
    from stallwatch.batch.runs.trajectory import Trajectory
    from stallwatch.settings import Settings
    from stallwatch.streams.store.replays import ReplayStore

DEFAULT_BUDGET = 240


class _Positive(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(min=0, max=1e9, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail(f"{value} is no number.", param, ctx)  # NaN passes every range

    def _describe_range(self) -> str:
        return "x>0"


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
@click.option("--runner", metavar="CMD", help="Your own command, or mini-swe-agent or claude-code.")
@click.option(
    "--budget",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="Replays at most. Default: 240. For your own runner, giving it is a cap.",
)
@click.option("--max-minutes", type=_Positive(), metavar="N", help="A budget of time.")
@click.option("--max-usd", type=_Positive(), metavar="N", help="A cap in dollars, for all replays together.")
@click.option("--yes", "-y", is_flag=True, help="Spend without a cap, and without being asked.")
@click.option(
    "--alternative",
    "alternatives",
    multiple=True,
    metavar="STEP=ACTION",
    help='Test another action at a step: 3=\'cat a.py\', or 3=\'{"tool": "bash", "args": {"command": "cat a.py"}}\'.'
    " Without STEP=, at whichever step it helps most.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Default: 0. The same seed resumes from the cache.")
@click.option("--jobs", type=click.IntRange(1, 256), default=4, metavar="N", help="Replays at once. Default: 4.")
@click.option(
    "--timeout", type=_Positive(), metavar="SECONDS", help="For one replay. Default: 10 times the slowest so far."
)
@click.option("--fresh", is_flag=True, help="First forget this session's cached replays.")
@click.option("--dry-run", is_flag=True, help="Only estimate the cost.")
@one_json
@click.option("--html", type=PATH, metavar="FILE", help="Also write a self-contained report.")
@click.option("--session", metavar="ID", help="Which one, where PATH holds several.")
@manifest
@click.option("--judge", metavar="MODEL", help="Also ask openai/NAME or anthropic/NAME which step it blames.")
@judge_url
@click.option("--repo", type=PATH, metavar="DIR", help="The git repository. Default: where the session ran.")
@click.option("--gold", multiple=True, metavar="FILE", help="A file that the real fix changed.")
@click.option("--commit", metavar="REV", help="Built-in: where the session began, if that was not recorded.")
@click.option("--test", metavar="CMD", help="Built-in: the outcome is 1 if it exits with 0. Else the recall of --gold.")
@click.option("--model", metavar="MODEL", help="Built-in: openai/NAME or anthropic/NAME. Default: the log's.")
@click.option("--model-url", metavar="URL", help="Built-in: the model's endpoint.")
@click.option("--harness", type=PATH, metavar="PROGRAM", help="Built-in: `mini` or `claude`, if not on PATH.")
@click.option("--mount", "mounts", multiple=True, type=PATH, metavar="DIR", help="Built-in: readable in the sandbox.")
@click.option("--image", metavar="IMAGE", help="Built-in: run in this container, and not in bubblewrap.")
def attribute(
    settings: Settings,
    target: str,
    runner: str | None,
    budget: int | None,
    max_minutes: float | None,
    max_usd: float | None,
    yes: bool,
    alternatives: tuple[str, ...],
    seed: int,
    jobs: int,
    timeout: float | None,
    fresh: bool,
    dry_run: bool,
    as_json: bool,
    html: Path | None,
    session: str | None,
    manifest: Path | None,
    judge: str | None,
    judge_url: str | None,
    **built_in: Any,
) -> None:
    """Replay a finished session from many of its prefixes, and say which step changed the outcome, or that none did.

    Without --runner, it shows the session's last attribution again. See docs/attribution.md.

    \b
    Examples:  stallwatch attribute run.jsonl --runner ./replay.py --budget 240 --html why.html
               stallwatch attribute 4f1c9a20 --runner claude-code --test 'pytest -q' --dry-run
    """
    from stallwatch.batch.attribution import alternatives as spellings
    from stallwatch.batch.attribution import estimator
    from stallwatch.batch.attribution.budget import ReplayBudget, forecast
    from stallwatch.batch.attribution.imports import ImportGraph
    from stallwatch.batch.attribution.runners import BUILT_IN, Setup, runner_for
    from stallwatch.dashboards.wording import attribution as wording
    from stallwatch.monitor.errors import UserError
    from stallwatch.streams.store.replays import ReplayStore

    trajectory = RunFinder(settings, manifest).trajectory(target, session)
    setup = Setup(**built_in, prices=settings.prices)
    asked = [alternative for text in alternatives for alternative in spellings.parse(text, trajectory)]
    _check_flags(runner, setup, html)
    replayer = None if runner is None else runner_for(trajectory, runner, setup)
    is_built_in = runner in BUILT_IN
    seconds = max_minutes and max_minutes * 60
    limits = ReplayBudget(budget or DEFAULT_BUDGET, seconds, max_usd, jobs, timeout, setup.prices, setup.model)
    expected = forecast(trajectory, limits)
    objection = consent.objection(trajectory, limits, is_built_in)
    if dry_run:
        write_line(expected.model_dump_json() if as_json else wording.forecast(expected))
        if objection:
            say(objection)
        return
    model = open_judge(settings, judge, judge_url) if judge else None
    if replayer:
        if objection:
            raise UserError(objection)
        say(wording.forecast(expected))
        has_cap = max_usd is not None or (budget is not None and not is_built_in)
        if not (has_cap or yes):
            consent.ask(expected, is_built_in)
    store = ReplayStore(open_or_create_journal(settings).database)
    if replayer:
        if fresh:
            store.forget_replays(trajectory.session)
        graph = ImportGraph(setup.repo) if setup.repo else None
        _interrupt_on_ending()
        with progress.bar("Replaying", limits.replays) as set_done:
            result = estimator.attribute(
                trajectory,
                replayer,
                limits,
                alternatives=asked,
                seed=seed,
                cache=store,
                gold=setup.gold,
                graph=graph,
                progress=set_done,
            )
    else:
        result = _stored(store, trajectory)
    if result.has_outcomes:
        faults = _audit(result, trajectory, model)
        store.save_attribution(trajectory.session, result.model_dump_json())
    else:
        faults = [result.verdict]
    _report(result, store, as_json, html)
    for fault in faults:
        say(fault)
    sys.exit(2 if faults else 0)


def _check_flags(runner: str | None, setup: Setup, html: Path | None) -> None:
    from stallwatch.batch.attribution.runners import BUILT_IN, Setup
    from stallwatch.monitor.errors import UserError

    if runner not in BUILT_IN and setup != Setup(repo=setup.repo, gold=setup.gold):
        raise UserError(f"The flags marked `Built-in` need --runner {' or '.join(BUILT_IN)}.")
    if html and (str(html) == "-" or html.is_dir() or not html.parent.is_dir()):
        raise UserError(f"--html {html}: no file can be written there.")


def _stored(store: ReplayStore, trajectory: Trajectory) -> Attribution:
    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.monitor.errors import UserError

    if body := store.attribution(trajectory.session):
        return Attribution.model_validate_json(body)
    raise UserError(f"Session {trajectory.session} has no attribution yet; give --runner to make one.")


def _audit(result: Attribution, trajectory: Trajectory, judge: ModelClient | None) -> list[str]:
    """A judge that fails must not cost the user the replays' report."""
    from stallwatch.batch.attribution.judge import audit
    from stallwatch.batch.models import ModelError

    try:
        if judge:
            with judge:
                result.judge = audit(trajectory, judge)
    except ModelError as error:
        return [str(error)]
    return []


def _report(result: Attribution, store: ReplayStore, as_json: bool, html: Path | None) -> None:
    if as_json:
        write_line(result.model_dump_json())
        for warning in result.warnings:
            say(warning)
    elif result.has_outcomes:
        from stallwatch.dashboards import terminal
        from stallwatch.dashboards.terminal import attribution as views

        terminal.show(views.attribution(result))
    if html:
        from stallwatch.batch.attribution.result import Attribution
        from stallwatch.dashboards.reports.attribution import report
        from stallwatch.streams.private_files import write_private

        peers = [Attribution.model_validate_json(body) for body in store.attributions()]
        write_private(html, report(result, peers))
        say(f"The report is in {html}.")


def _interrupt_on_ending() -> None:
    """Runners have process groups of their own, so only we can end them. An interrupt does that in good order."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
