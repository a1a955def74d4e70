"""Kafka's topics, and producing to them."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event, Signal
from stallwatch.streams.database import Unavailable
from stallwatch.streams.pipeline import Refusal

# A worker spends as much on a record as on the event in it, so events that come together share one.
EVENTS_IN_A_RECORD = 16
CHARACTERS_IN_A_RECORD = 2**16
TIMEOUT = 10  # seconds; by itself, an idempotent producer would wait out any outage


@dataclass(frozen=True)
class Cluster:
    brokers: str
    """HOST:PORT, or several with commas between."""
    prefix: str
    partitions: int

    @property
    def events(self) -> str:
        return f"{self.prefix}events"

    @property
    def control(self) -> str:
        return f"{self.prefix}control"

    @property
    def dead_letters(self) -> str:
        return f"{self.prefix}dead-letters"

    @property
    def group(self) -> str:
        return f"{self.prefix}stallwatch-workers"

    @asynccontextmanager
    async def answering(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(TIMEOUT):
                yield
        except (KafkaError, OSError) as error:
            reached = isinstance(error, KafkaError) and getattr(error, "errno", None) and not error.retriable
            cause = f"refuses the request ({type(error).__name__})" if reached else "cannot be reached"
            raise Unavailable(f"Kafka at {self.brokers} {cause}.") from error


class Producer:
    def __init__(self, cluster: Cluster, producer: AIOKafkaProducer) -> None:
        self._cluster = cluster
        self._producer = producer

    async def send(self, batch: Sequence[Event]) -> list[Refusal]:
        """Returns once all in-sync replicas have the events. A session and its sub-agents share a partition."""
        await self._produce(self._cluster.events, list(_packed(batch)))
        return []

    async def announce(self, signals: Sequence[Signal]) -> None:
        await self._produce(self._cluster.control, [(signal.family, signal.encode()) for signal in signals])

    async def send_dead_letters(self, letters: Iterable[dict[str, object]]) -> None:
        records = [(None, json.dumps({"v": 1, **letter}, ensure_ascii=False)) for letter in letters]
        await self._produce(self._cluster.dead_letters, records)

    async def ping(self) -> None:
        async with self._cluster.answering():
            await self._producer.client.fetch_all_metadata()

    async def partitions(self) -> list[TopicPartition]:
        topic = self._cluster.events
        return [TopicPartition(topic, number) for number in await self._producer.partitions_for(topic)]

    async def _produce(self, topic: str, records: Sequence[tuple[str | None, str]]) -> None:
        for start in range(0, len(records), 1000):
            async with self._cluster.answering():
                sent = [
                    await self._producer.send(topic, value.encode(), key and key.encode())
                    for key, value in records[start : start + 1000]
                ]
                for outcome in await asyncio.shield(asyncio.gather(*sent, return_exceptions=True)):
                    if isinstance(outcome, Exception):
                        raise outcome


def _packed(batch: Sequence[Event]) -> Iterator[tuple[str, str]]:
    """Each family's events in their order: one alone as an object, and several as an array."""
    by_family: dict[str, list[list[str]]] = {}
    for event in batch:
        records, text = by_family.setdefault(event.family, [[]]), event.encode()
        last = records[-1]
        if last and (len(last) == EVENTS_IN_A_RECORD or len(text) + sum(map(len, last)) > CHARACTERS_IN_A_RECORD):
            records.append([])
        records[-1].append(text)
    for family, records in by_family.items():
        yield from ((family, f"[{','.join(texts)}]" if texts[1:] else texts[0]) for texts in records)


@asynccontextmanager
async def connect(cluster: Cluster) -> AsyncIterator[Producer]:
    """Makes the topics that are missing."""
    producer = AIOKafkaProducer(bootstrap_servers=cluster.brokers.split(","), enable_idempotence=True, linger_ms=2)
    try:
        async with cluster.answering():
            await _make_topics(cluster)
            await producer.start()
        yield Producer(cluster, producer)
    finally:
        await asyncio.wait([asyncio.create_task(producer.stop())], timeout=2)  # with no broker it would never return


async def _make_topics(cluster: Cluster) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.brokers.split(","))
    try:
        await admin.start()
        existing = await admin.list_topics()
        replicas = min(3, len((await admin.describe_cluster())["brokers"]))
        sizes = {cluster.events: cluster.partitions, cluster.control: 1, cluster.dead_letters: 1}
        if missing := [NewTopic(name, size, replicas) for name, size in sizes.items() if name not in existing]:
            for name, code, *_ in (await admin.create_topics(missing)).topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise UserError(f"Kafka will not make the topic {name} ({for_code(code).__name__}).")
    finally:
        await admin.close()
