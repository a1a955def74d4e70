"""A Kafka cluster: the names of its topics, reading from them, and why it cannot be reached."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition, errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError

from stallwatch.streams.kafka.access import SESSION_TIMEOUT
from stallwatch.streams.store.errors import Unavailable

TIMEOUT = 10  # seconds; by itself, an idempotent producer would wait out any outage


class Refused(Unavailable):
    """A request that Kafka has heard, and turned down."""


@dataclass(frozen=True)
class Cluster:
    """The address of a Kafka cluster, and the names that stallwatch has in it."""

    brokers: str
    """HOST:PORT, or several with commas between."""
    prefix: str
    partitions: int
    access: dict[str, Any] = field(default_factory=dict, repr=False)
    """From `KafkaAccess`."""
    session_timeout: float = SESSION_TIMEOUT
    """The seconds of silence after which the broker replaces a worker."""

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
        """Turns aiokafka's errors, and a wait of more than `seconds`, into `Unavailable`."""
        try:
            async with asyncio.timeout(seconds):
                yield
        except (KafkaError, OSError) as error:
            if isinstance(error, KafkaError) and getattr(error, "errno", None) and not error.retriable:
                raise Refused(f"Kafka at {self.brokers} refuses the request ({type(error).__name__}).") from error
            raise Unavailable(f"Kafka at {self.brokers} cannot be reached.") from error

    @asynccontextmanager
    async def first_contact(self) -> AsyncIterator[None]:
        """Like `answering`, but finds out why a connection has failed."""
        async with self.answering():
            try:
                yield
            except errors.KafkaConnectionError:
                await _explain(self)
                raise

    async def ends(self, reader: AIOKafkaConsumer, topic: str) -> dict[TopicPartition, int]:
        """The end of each partition. It asks about all topics, since a broker may make one that it is asked about."""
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
        """The records in this range that Kafka still has. Without a `start`, from where the reader's group stands."""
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
        """A consumer that subscribes to nothing, so it can read a group's offsets without joining the group."""
        consumer = AIOKafkaConsumer(
            **self.client, group_id=group, enable_auto_commit=False, auto_offset_reset="earliest", fetch_max_wait_ms=20
        )
        try:
            async with self.first_contact():
                await consumer.start()
            yield consumer
        finally:
            await stop(consumer)


async def stop(client: AIOKafkaProducer | AIOKafkaConsumer) -> None:
    await asyncio.wait([asyncio.create_task(client.stop())], timeout=2)  # with no broker it would never return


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
