"""The commands that keep running."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH, with_settings

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command(short_help="Run the whole monitor in one process.")
@with_settings("port", "host", "sensitivity", "false_alarms", "integrity", "control", "notify", "idle", "database")
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--demo", is_flag=True, help="Play some made-up sessions, two of which get stuck.")
def watch(settings: Settings, paths: tuple[Path, ...], demo: bool) -> None:
    """Run the whole monitor in one process: follow the logs at each PATH, take events over HTTP, serve /metrics.

    \b
    Example:  stallwatch watch ~/.claude/projects
    """
    from stallwatch.cli import wiring

    wiring.run(wiring.watch(settings, paths, demo))


@click.command(short_help="Take events over HTTP and produce them to Kafka.")
@with_settings("kafka", "database", "port", "host", "topic_prefix")
def gateway(settings: Settings) -> None:
    """Take events over HTTP and produce them to Kafka. Serves the same routes as `watch`.

    \b
    Example:  stallwatch gateway --kafka kafka:9092 --database postgresql://stallwatch@db/stallwatch
    """
    from stallwatch.cli import wiring

    wiring.run(wiring.gateway(settings))


@click.command(short_help="Consume events from Kafka, and write the journal.")
@with_settings(
    "kafka",
    "database",
    "port",
    "host",
    "topic_prefix",
    "sensitivity",
    "false_alarms",
    "integrity",
    "control",
    "notify",
    "idle",
)
def worker(settings: Settings) -> None:
    """Consume events from Kafka, run the detectors and write the journal. Start more to share the load.

    \b
    Example:  stallwatch worker --kafka kafka:9092 --database postgresql://stallwatch@db/stallwatch
    """
    from stallwatch.cli import wiring

    wiring.run(wiring.worker(settings))
