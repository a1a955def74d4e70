"""Commands on the control policy: what it would do, and whether it has helped."""

from __future__ import annotations

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import as_json, say, with_settings, write_line
from stallwatch.cli.journal import open_journal
from stallwatch.cli.logs import manifest, open_logs, paths

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.group()
def policy() -> None:
    """Try a control policy on past logs, and see whether it has helped.

    \b
    Example:  stallwatch policy test ~/.claude/projects --config stallwatch.toml
              stallwatch policy holdout
    """


@policy.command("test", short_help="Show what the policy would have done to past logs.")
@with_settings("control", "sensitivity", "false_alarms", "integrity")
@paths
@manifest
@as_json
def rehearse(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, as_json: bool) -> None:
    """Show what the policy would have done to past logs. In place of `observe`, it shows `enforce`.

    A logged agent never heard a nudge, so it climbs the ladder as if it had ignored each one.

    \b
    Example:  stallwatch policy test runs --manifest runs.csv --config stallwatch.toml
    """
    from stallwatch.batch.policy import rehearsal

    config = settings.engine_config()
    if config.control == "observe":
        config.control = "enforce"
    logs = open_logs(paths, manifest, settings.passing_intake())
    rehearsals = []
    for batches in progress.reading(logs, logs):
        rehearsals += rehearsal.rehearse(chain.from_iterable(batches), config)
    if as_json:
        for session in rehearsals:
            write_line(session.model_dump_json())
    elif rehearsals:
        from stallwatch.dashboards.terminal import policy as policy_report

        policy_report.show_rehearsals(rehearsals, config.control)
    sys.exit(2 if logs.faulty else 0)


@policy.command(short_help="Compare steered sessions with those that were left alone.")
@with_settings("database")
@click.option("--json", "as_json", is_flag=True, help="Write JSON, one comparison a line.")
def holdout(settings: Settings, as_json: bool) -> None:
    """Compare the sessions that rules have steered with those that `policy.holdout` left alone.

    \b
    Example:  stallwatch policy holdout --database postgresql://stallwatch@db/stallwatch
    """
    from stallwatch.batch.policy.holdout import compare

    comparisons = compare(open_journal(settings).families_on_trial())
    if not comparisons:
        say("There is nothing to compare yet. It takes `policy.holdout`, and `--control nudge` or `enforce`.")
    elif as_json:
        for comparison in comparisons:
            write_line(comparison.model_dump_json())
    else:
        from stallwatch.dashboards.terminal import policy as policy_report

        policy_report.show_comparisons(comparisons)
