"""Commands on the records that workers have set aside."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Literal

import click

from stallwatch.cli.common import say, with_settings, write_line

if TYPE_CHECKING:
    from stallwatch.settings import Settings

DONE = {"list": "waiting", "send": "sent again", "drop": "dropped"}
PROGRESS_EVERY = 1000  # records


@click.command("dead-letters")
@with_settings("kafka", "topic_prefix")
@click.argument("action", type=click.Choice(["list", "send", "drop"]), default="list")
@click.option("--json", "as_json", is_flag=True, help="List them as JSON, one a line, with their redacted values.")
def dead_letters(settings: Settings, action: Literal["list", "send", "drop"], as_json: bool) -> None:
    """List the records that workers have set aside, send them to the workers again, or drop them from the list.

    Send them after an upgrade or a fix. Events that were stored before count once, and a record that is still wrong
    comes back to the list.

    \b
    Example:  stallwatch dead-letters --kafka kafka:9092
              stallwatch dead-letters send --kafka kafka:9092
    """
    import asyncio
    import logging

    if as_json and action != "list":
        raise click.UsageError("--json goes with `list`.")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL + 1)
    sys.exit(asyncio.run(_run(settings, action, as_json)))


async def _run(settings: Settings, action: str, as_json: bool) -> int:
    from contextlib import aclosing

    from stallwatch.dashboards.wording.lines import dead_letter_lines, dead_letter_place
    from stallwatch.monitor.errors import UserError
    from stallwatch.streams.kafka.cluster import Cluster
    from stallwatch.streams.kafka.dead_letters import dead_letters
    from stallwatch.streams.kafka.producer import Producer

    if not settings.kafka:
        raise UserError("Say where Kafka is: --kafka HOST:PORT.")
    cluster = Cluster(settings.kafka, settings.topic_prefix, settings.partitions, settings.kafka_options())
    count = 0
    gone = 0
    async with dead_letters(cluster) as letters, aclosing(Producer(cluster)) as producer:
        async for letter in letters.waiting():
            count += 1
            if action == "list":
                write_line(letter.model_dump_json() if as_json else dead_letter_lines(letter))
                continue
            if action == "send" and not await letters.send_again(letter, producer):
                gone += 1
                say(f"Kafka no longer has the record at {dead_letter_place(letter)}.")
            if count % PROGRESS_EVERY == 0:
                say(f"{count:,} so far.")
        if action != "list":
            await letters.settle()
    say(f"Dead letters {DONE[action]}: {count - gone:,}.")
    return 2 if gone else 0
