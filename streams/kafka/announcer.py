"""Copies signals from the journal to the `control` topic. One worker does so at a time."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress

from stallwatch.streams.kafka.cluster import Cluster
from stallwatch.streams.kafka.producer import Producer
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.signals import Signals

EVERY = 0.2  # seconds
AT_ONCE = 500


async def announce(signals: Signals, cluster: Cluster, producer: Producer, leads: Callable[[], bool]) -> None:
    is_sure = False  # that no signal is on the topic without the journal's knowing
    while True:
        await asyncio.sleep(EVERY)
        was_sure, is_sure = is_sure, False
        if not leads():
            continue
        with suppress(Unavailable):  # the timers and the broker's ping report it
            if waiting := await asyncio.to_thread(signals.unannounced, AT_ONCE):
                there = set() if was_sure else await _latest(cluster)
                news = [s for s in waiting if s.expires.timestamp() > time.time() and (s.session, s.id) not in there]
                await producer.announce(news)
                await asyncio.to_thread(signals.mark_announced, waiting)
            is_sure = was_sure or 0 < len(waiting) < AT_ONCE


async def _latest(cluster: Cluster) -> set[tuple[str, str]]:
    """The signals that a worker may have sent just before it died."""
    found = set()
    async with cluster.reader() as reader:
        for partition, end in (await cluster.ends(reader, cluster.control)).items():
            async for record in cluster.records(reader, partition, max(0, end - 2 * AT_ONCE), end):
                with suppress(ValueError, TypeError, KeyError):  # someone else's record
                    signal = json.loads(record.value)
                    found.add((signal["session"], signal["id"]))
    return found
