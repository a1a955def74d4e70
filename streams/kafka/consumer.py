"""Faust's consumer, changed where it could lose a record, and where it would cost more than the engine.

- Faust acknowledges the records that it skips during a rebalance, and may then commit past them. This one commits only
  what the worker says it has stored.
- Faust stops at any failed commit, though the next would make up for it.
- Faust drops records whose offsets it has seen before, as after a topic was made anew.
- Faust spends over 100 µs on each message, so all the records of a fetch travel as one.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message

from stallwatch.streams.kafka.cluster import Cluster

RECORDS_IN_A_FETCH = 500
FETCH_EVERY = 0.02  # seconds at least, unless the fetches are full: a batch is cheaper than its records one by one
COMMIT_SECONDS = 3


class Fetch(ConsumerMessage):
    def __init__(self, records: list[Message], round: int, has_more: bool) -> None:
        last = records[-1]
        beyond_all = 2**62  # so that Faust never takes it for one that it has seen
        super().__init__(
            last.topic, last.partition, beyond_all, 0, 0, None, None, b"", None, generation_id=last.generation_id
        )
        self.records = records
        self.round = round
        self.has_more = has_more


class Consumer(driver.Consumer):
    logger = logging.getLogger("faust.consumer")  # or it would talk in ours

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._round = 0  # each begins at the committed offsets
        self._stored: dict[TopicPartition, int] = {}
        self._next_fetch = 0.0
        self._committing: asyncio.Task[bool] | None = None

    def has_first_partition(self) -> bool:
        return any(tp.partition == 0 for tp in self.assignment())

    def is_current(self, fetch: Fetch) -> bool:
        """An older one comes again, and must not overtake those that Faust has thrown away."""
        return fetch.round == self._round

    def mark_stored(self, fetch: Fetch) -> None:
        if self.is_current(fetch):
            self._stored |= {TopicPartition(r.topic, r.partition): r.offset + 1 for r in fetch.records}

    def stop_flow(self) -> None:
        self._round += 1
        super().stop_flow()

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds up the next fetch, which is enough. Faust would pause the partition for a second."""

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        await asyncio.sleep(self._next_fetch - time.monotonic())
        if records := [message async for _, message in super().getmany(timeout)]:
            self._next_fetch = time.monotonic() + FETCH_EVERY * (len(records) < RECORDS_IN_A_FETCH)
            last = records[-1]
            yield last.tp, Fetch(records, self._round, has_more=(self.highwater(last.tp) or 0) > last.offset + 1)

    async def force_commit(self, topics: object = None, start_new_transaction: bool = True) -> bool:
        offsets, self._stored, round = self._stored, {}, self._round
        if not offsets or await self._thread.call_thread(self._try_to_commit, offsets):
            return bool(offsets)
        if round == self._round and self.flow_active:
            self._stored = offsets | self._stored
        return False

    async def _try_to_commit(self, offsets: dict[TopicPartition, int]) -> bool:
        """aiokafka waits out an outage, and logs a traceback if it is cancelled. So a slow commit is left to go on."""
        if self._committing and not self._committing.done():
            return False
        self._committing = asyncio.create_task(self._commit_patiently(offsets))
        done, _ = await asyncio.wait([self._committing], timeout=COMMIT_SECONDS)
        return bool(done) and self._committing.result()

    async def _commit_patiently(self, offsets: dict[TopicPartition, int]) -> bool:
        with suppress(KafkaError):
            await self._thread._ensure_consumer().commit(offsets)
            return True
        return False


def faust_app(cluster: Cluster, datadir: str) -> faust.App:
    app = faust.App(
        cluster.group,
        broker=[f"kafka://{address}" for address in cluster.brokers.split(",")],
        broker_client_id="stallwatch",
        broker_credentials=_credentials(cluster.access),
        datadir=datadir,
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        table_standby_replicas=0,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=30_000,  # within which an added partition is noticed
        broker_session_timeout=6,  # the least that a broker allows by default: a dead worker is replaced soon
        broker_heartbeat_interval=1,
        broker_commit_interval=1,
        broker_max_poll_records=RECORDS_IN_A_FETCH,
        stream_buffer_maxsize=1,  # while the journal is slow, events wait in Kafka and not in memory
    )
    app.finalize()
    app.transport.Consumer = Consumer  # type: ignore[misc]
    return app


def _credentials(access: dict[str, Any]) -> faust.SASLCredentials | faust.SSLCredentials | None:
    tls = access.get("ssl_context")
    if "sasl_mechanism" not in access:
        return faust.SSLCredentials(tls) if tls else None
    user, password = access["sasl_plain_username"], access["sasl_plain_password"]
    return faust.SASLCredentials(username=user, password=password, mechanism=access["sasl_mechanism"], ssl_context=tls)
