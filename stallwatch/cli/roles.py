"""The commands that keep running."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH, with_settings

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command()
@with_settings(
    "port", "host", "sensitivity", "false_alarms", "integrity", "control", "notify", "idle", "database", "keep_days"
)
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--demo", is_flag=True, help="Play some made-up sessions, two of which get stuck.")
def watch(settings: Settings, paths: tuple[Path, ...], demo: bool) -> None:
    """Run the whole monitor in one process: follow the logs at each PATH, take events over HTTP, serve /metrics.

    \b
    Example:  stallwatch watch ~/.claude/projects
    """
    from stallwatch.roles import shared, watch

    shared.start(watch.run(settings, paths, demo))


@click.command()
@with_settings("kafka", "database", "port", "host", "topic_prefix")
def gateway(settings: Settings) -> None:
    """Take events over HTTP and produce them to Kafka. Serves the same routes as `watch`.

    \b
    Example:  stallwatch gateway --kafka kafka:9092 --database postgresql://stallwatch@db/stallwatch
    """
    from stallwatch.roles import gateway, shared

    shared.start(gateway.run(settings))


@click.command()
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
    from stallwatch.roles import shared, worker

    shared.start(worker.run(settings))


@click.command()
@with_settings("kafka", "database", "port", "host", "topic_prefix", "keep_days", "notify")
@click.option("--once", is_flag=True, help="Run each job now, and exit.")
def scheduler(settings: Settings, once: bool) -> None:
    """Run the periodic jobs: drift, post-mortems, fingerprints, the digest, attribution and retention.
    `watch` runs them itself. Several schedulers share the work. It takes Kafka's flags, but needs only the journal.

    \b
    Example:  stallwatch scheduler --database postgresql://stallwatch@db/stallwatch --keep-days 90
    """
    from stallwatch.roles import scheduler, shared

    shared.start(scheduler.run(settings, once))


@click.command()
@with_settings("to", "topic_prefix")
@click.option("--rounds", type=click.IntRange(1, 1000), default=1, metavar="N", help="Of four sessions. Default: 1.")
@click.option("--every", type=click.IntRange(0, 3600), default=0, metavar="SECONDS", help="From round to round.")
def demo(settings: Settings, rounds: int, every: int) -> None:
    """Play made-up sessions to a running monitor. Two of each round get stuck, so ten rounds are a fire drill.

    \b
    Example:  stallwatch demo --to http://127.0.0.1:7447 --rounds 10
    """
    from stallwatch.roles import demo, shared

    shared.start(demo.run(settings, rounds, every))
