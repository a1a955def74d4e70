"""Commands that read log files."""

from __future__ import annotations

import json
import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, say, with_settings, write_line

if TYPE_CHECKING:
    from stallwatch.monitor.sources.intake import Intake
    from stallwatch.settings import Settings
    from stallwatch.streams.logs.files import Logs

paths = click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
manifest = click.option("--manifest", type=PATH, metavar="FILE.csv", help="Adds config, task, outcome and scenario.")


def open_logs(
    paths: tuple[Path, ...], manifest: Path | None, intake: Intake, changed_since: float | None = None
) -> Logs:
    from stallwatch.streams.logs.files import Logs
    from stallwatch.streams.logs.manifest import Manifest

    return Logs(paths, intake, Manifest(manifest), say, changed_since)


@click.command()
@with_settings()
@paths
@manifest
@click.option("--to", "target", type=click.Choice(["events", "atif"]), default="events", help="Default: events.")
def convert(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, target: str) -> None:
    """Write logs as standard events, one a line, or as ATIF, one session a line. Secrets are replaced.

    \b
    Example:  stallwatch convert session.jsonl > events.jsonl
    """
    logs = open_logs(paths, manifest, settings.intake())
    if target == "atif":
        from stallwatch.monitor.atif_writer import to_atif

        for batches in progress.reading(logs, logs, "Converting", writes=True):
            for trajectory in to_atif(chain.from_iterable(batches)):
                write_line(json.dumps(trajectory, ensure_ascii=False))
    else:
        for batch in progress.reading(logs, logs.batches(), "Converting", writes=True):
            write_line("\n".join(event.encode() for event in batch))
            sys.stdout.flush()
    sys.exit(2 if logs.faulty else 0)


@click.command()
@with_settings("to", "topic_prefix")
@click.argument("paths", nargs=-1, type=PATH, metavar="PATH...")
@manifest
@click.option("--follow", is_flag=True, help="Keep sending what is added, also to the logs of connected harnesses.")
def send(settings: Settings, paths: tuple[Path, ...], manifest: Path | None, follow: bool) -> None:
    """Deliver logs or standard events. Sending them again changes nothing.

    The token is STALLWATCH_TOKEN or, for a monitor on this machine, the one in the data folder.

    \b
    Example:  stallwatch send ~/.claude/projects --to http://127.0.0.1:7447
    """
    if follow and manifest:
        raise click.UsageError("A manifest describes finished runs, so it does not go with --follow.")
    if follow:
        from stallwatch.roles import follow as following
        from stallwatch.roles import shared

        shared.start(following.run(settings, paths))
        return
    if not paths:
        raise click.UsageError("Missing argument 'PATH...'.")
    _send_once(settings, paths, manifest)


def _send_once(settings: Settings, paths: tuple[Path, ...], manifest: Path | None) -> None:
    import logging

    from stallwatch.monitor.text import counted
    from stallwatch.roles.destination import blocking_destination

    logging.disable()  # aiokafka logs each attempt, and we say the outcome once
    logs = open_logs(paths, manifest, settings.intake())
    sent = 0
    refused = 0
    sessions: set[str] = set()
    with blocking_destination(settings) as deliver:
        for batch in progress.reading(logs, logs.batches(), "Sending"):
            for refusal in deliver(batch):
                refused += 1
                say(f"Event {refusal.event.id} of session {refusal.event.session} was refused: {refusal.reason}.")
            sent += len(batch)
            sessions.update(event.session for event in batch)
    if sent:
        say(f"Sent {sent - refused:,} events of {counted(len(sessions), 'session')}.")
    sys.exit(2 if logs.faulty or refused else 0)


@click.command()
@with_settings("database")
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--json", "as_json", is_flag=True, help="Write JSON, a day a line, and last the total.")
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="Only the sessions with this tag.")
@click.option("--by", metavar="KEY", help="Give each value of this tag its own days and total.")
def usage(settings: Settings, paths: tuple[Path, ...], as_json: bool, tags: tuple[str, ...], by: str | None) -> None:
    """Tokens and cost by day (UTC), of the logs at PATH or else of the store.

    A request counts once, also when a resumed or forked session repeats it.

    \b
    Example:  stallwatch usage ~/.claude/projects
              stallwatch usage --by team
    """
    from stallwatch.batch.scanning.usage import count_days_by, totals, totals_by
    from stallwatch.cli.journal import open_journal
    from stallwatch.monitor.teams import parse_binding

    binding = parse_binding(tags)
    logs = open_logs(paths, None, settings.passing_intake())
    events = chain.from_iterable(progress.reading(logs, logs.batches()))
    if paths:
        groups = count_days_by(events, by, binding)
    else:
        journal = open_journal(settings).within(binding)
        groups = journal.days_by(by) if by else {None: journal.days()}
    lines = totals_by(by, groups) if by and groups else totals(groups.get(None, {}))
    if as_json:
        write_line("\n".join(total.model_dump_json() for total in lines))
    else:
        from stallwatch.dashboards import terminal

        terminal.show(terminal.usage_report(lines))
    sys.exit(2 if logs.faulty else 0)


@click.command()
def schema() -> None:
    """Print the JSON Schema of the standard event.

    \b
    Example:  stallwatch schema > event.schema.json
    """
    from stallwatch.monitor.events import json_schema

    write_line(json.dumps(json_schema(), indent=2))
