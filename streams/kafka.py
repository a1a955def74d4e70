"""Kafka's topics, and producing to them."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event, Signal
from stallwatch.streams.database import Unavailable
from stallwatch.streams.pipeline import Refusal
from stallwatch.streams.seal import Seal

# A record costs the producer and the broker as much as a small event, so events that come together share one.
EVENTS_IN_A_RECORD = 16
CHARACTERS_IN_A_RECORD = 2**16
LARGEST_BATCH = 1_000_000  # bytes, which the largest event stays within. A broker's default is a little more.
TIMEOUT = 10  # seconds; by itself, an idempotent producer would wait out any outage


class Outgoing(NamedTuple):
    """In the order in which aiokafka's `send` takes them."""

    value: bytes | None
    key: bytes | None
    partition: int | None = None
    timestamp_ms: int | None = None
    headers: list[tuple[str, bytes]] | None = None


@dataclass(frozen=True)
class Cluster:
    brokers: str
    """HOST:PORT, or several with commas between."""
    prefix: str
    partitions: int
    access: dict[str, Any] = field(default_factory=dict, repr=False)
    """From `KafkaAccess`."""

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

    @property
    def client(self) -> dict[str, Any]:
        """What each of aiokafka's clients needs."""
        return {"bootstrap_servers": self.brokers.split(","), "client_id": "stallwatch", **self.access}

    @asynccontextmanager
    async def answering(self, seconds: float | None = TIMEOUT) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except (KafkaError, OSError) as error:
            reached = isinstance(error, KafkaError) and getattr(error, "errno", None) and not error.retriable
            cause = f"refuses the request ({type(error).__name__})" if reached else "cannot be reached"
            raise Unavailable(f"Kafka at {self.brokers} {cause}.") from error

    @asynccontextmanager
    async def first_contact(self) -> AsyncIterator[None]:
        async with self.answering():
            try:
                yield
            except errors.KafkaConnectionError:
                await _explain(self)
                raise

    async def ends(self, reader: AIOKafkaConsumer, topic: str) -> dict[TopicPartition, int]:
        """Asks about all topics, since a broker may make the one that it is asked about."""
        client = AIOKafkaClient(**self.client)
        try:
            async with self.answering():
                await client.bootstrap()
                numbers = (await client.fetch_all_metadata()).partitions_for_topic(topic)
                if not numbers:
                    raise Unavailable(f"Kafka has no topic {topic}; is --topic-prefix that of the workers?")
                return dict(await reader.end_offsets([TopicPartition(topic, number) for number in sorted(numbers)]))
        finally:
            await client.close()

    async def records(
        self, reader: AIOKafkaConsumer, partition: TopicPartition, start: int | None, end: int
    ) -> AsyncIterator[ConsumerRecord]:
        """Those of them that Kafka still has. Without a `start`, from where the reader's group stands."""
        reader.assign([partition])
        if start is not None:
            reader.seek(partition, start)
        while True:
            fetched: dict[TopicPartition, list[ConsumerRecord]] = {}
            async with self.answering():
                while not fetched and await reader.position(partition) < end:
                    fetched = await reader.getmany(partition, timeout_ms=500)
            if not fetched:
                return
            for record in fetched[partition]:
                if record.offset < end:
                    yield record

    @asynccontextmanager
    async def reader(self, group: str | None = None) -> AsyncIterator[AIOKafkaConsumer]:
        """It subscribes to nothing, so it can read a group's offsets without joining the group."""
        consumer = AIOKafkaConsumer(
            **self.client, group_id=group, enable_auto_commit=False, auto_offset_reset="earliest", fetch_max_wait_ms=20
        )
        try:
            async with self.first_contact():
                await consumer.start()
            yield consumer
        finally:
            await _stop(consumer)


class Producer:
    def __init__(self, cluster: Cluster, seal: Seal | None = None) -> None:
        self._cluster = cluster
        self._seal = seal
        self._client: AIOKafkaProducer | None = None
        self._starting = asyncio.Lock()

    async def send(self, batch: Sequence[Event]) -> list[Refusal]:
        """Returns once all in-sync replicas have the events. A session and its sub-agents share a partition."""
        seal = self._seal
        records = [Outgoing(value, key, headers=seal.headers(value) if seal else None) for key, value in _packed(batch)]
        await self.produce(self._cluster.events, records)
        return []

    async def announce(self, signals: Sequence[Signal]) -> None:
        """Waits out an outage: what is given up still goes out later, so trying again would send it twice."""
        records = [Outgoing(signal.encode().encode(), signal.family.encode()) for signal in signals]
        await self.produce(self._cluster.control, records, seconds=None)

    async def send_dead_letters(self, letters: Iterable[dict[str, object]]) -> None:
        texts = (json.dumps({"v": 1, **letter}, ensure_ascii=False) for letter in letters)
        await self.produce(self._cluster.dead_letters, [Outgoing(text.encode(), None) for text in texts])

    async def produce(self, topic: str, records: Sequence[Outgoing], seconds: float | None = TIMEOUT) -> None:
        for start in range(0, len(records), 1000):
            async with self._answering(seconds) as client:
                sent = [await client.send(topic, *record) for record in records[start : start + 1000]]
                for outcome in await asyncio.shield(asyncio.gather(*sent, return_exceptions=True)):
                    if isinstance(outcome, Exception):
                        raise outcome

    async def ping(self) -> None:
        async with self._cluster.answering():
            await (await self._started()).client.fetch_all_metadata()

    async def partitions(self) -> list[TopicPartition]:
        topic = self._cluster.events
        return [TopicPartition(topic, number) for number in await (await self._started()).partitions_for(topic)]

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await _stop(client)

    @asynccontextmanager
    async def _answering(self, seconds: float | None) -> AsyncIterator[AIOKafkaProducer]:
        async with self._cluster.answering(seconds):
            client = await self._started()
            try:
                yield client
            except KafkaError:
                # A refused batch leaves a gap in the sequence numbers, and the broker then refuses all that follow.
                if client is self._client:
                    await self.aclose()
                raise

    async def _started(self) -> AIOKafkaProducer:
        async with self._starting:
            if self._client is None:
                client = AIOKafkaProducer(**self._cluster.client, enable_idempotence=True, max_batch_size=2**18)
                try:
                    await client.start()
                except BaseException:
                    await _stop(client)
                    raise
                self._client = client
            return self._client


@asynccontextmanager
async def connect(cluster: Cluster, seal: Seal | None = None) -> AsyncIterator[Producer]:
    """Makes the topics that are missing. With a `seal`, only admitted events may be sent."""
    producer = Producer(cluster, seal)
    try:
        async with cluster.first_contact():
            await _make_topics(cluster)
        await producer.ping()
        yield producer
    finally:
        await producer.aclose()


def _packed(batch: Sequence[Event]) -> Iterator[tuple[bytes, bytes]]:
    """Each family's events in their order: one alone as an object, and several as an array."""
    by_family: dict[str, list[list[str]]] = {}
    for event in batch:
        records, text = by_family.setdefault(event.family, [[]]), event.encode()
        last = records[-1]
        if last and (len(last) == EVENTS_IN_A_RECORD or len(text) + sum(map(len, last)) > CHARACTERS_IN_A_RECORD):
            records.append([])
        records[-1].append(text)
    for family, records in by_family.items():
        for texts in records:
            yield family.encode(), (f"[{','.join(texts)}]" if texts[1:] else texts[0]).encode()


async def _stop(client: AIOKafkaProducer | AIOKafkaConsumer) -> None:
    await asyncio.wait([asyncio.create_task(client.stop())], timeout=2)  # with no broker it would never return


async def _make_topics(cluster: Cluster) -> None:
    admin = AIOKafkaAdminClient(**cluster.client)
    try:
        await admin.start()
        existing = await admin.list_topics()
        replicas = min(3, len((await admin.describe_cluster())["brokers"]))
        # By a broker's default, "all in-sync replicas" may be a single one.
        settings = {"min.insync.replicas": "2"} if replicas == 3 else {}
        settings |= {"cleanup.policy": "delete", "max.message.bytes": str(2**20 + 12)}
        sizes = {cluster.events: cluster.partitions, cluster.control: 1, cluster.dead_letters: 1}
        missing = {name: size for name, size in sizes.items() if name not in existing}
        if topics := [NewTopic(name, size, replicas, topic_configs=settings) for name, size in missing.items()]:
            for name, code, *_ in (await admin.create_topics(topics)).topic_errors:
                if code not in (0, errors.TopicAlreadyExistsError.errno):
                    raise UserError(f"Kafka will not make the topic {name} ({errors.for_code(code).__name__}).")
        if cluster.events in existing:
            await _check_topic(admin, cluster.events)
    finally:
        await admin.close()


async def _check_topic(admin: AIOKafkaAdminClient, topic: str) -> None:
    """Of one that someone else has made. A user who may not read its settings is told of none."""
    [answer] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    settings = {name: value for *_, entries in answer.resources for name, value, *_ in entries}
    if "compact" in settings.get("cleanup.policy", ""):
        raise UserError(f"The topic {topic} is compacted, which would drop events; set its cleanup.policy to delete.")
    if int(settings.get("max.message.bytes", LARGEST_BATCH)) < LARGEST_BATCH:
        raise UserError(f"The topic {topic} is too small for some events; raise max.message.bytes to {LARGEST_BATCH}.")


async def _explain(cluster: Cluster) -> None:
    """aiokafka tells only its log why no broker would do, so one connection is made again to see."""
    for host, port, _ in collect_hosts(cluster.brokers, randomize=False):
        try:
            _, probe = await asyncio.open_connection(host, port)
        except OSError:
            continue
        probe.close()
        cause = "ends the connection; check that the settings for TLS and SASL are those of this port"
        try:
            (await create_conn(host, port, **cluster.access)).close()
        except ssl.SSLCertVerificationError as error:
            cause = f"has a certificate that is not trusted ({error.verify_message.rstrip('.')}); see `kafka_ca`"
        except errors.SaslAuthenticationFailed:
            cause = "refuses the user or the password"
        except errors.UnsupportedSaslMechanismError:
            cause = f"does not offer {cluster.access['sasl_mechanism']}; see `kafka_sasl`"
        except (KafkaError, OSError):
            pass
        raise Unavailable(f"Kafka at {host}:{port} {cause}.")
