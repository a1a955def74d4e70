"""The records that workers have set aside. They wait until they are sent again or dropped.

A letter's key and value are redacted and cut, so sending again reads the record itself from the events topic. Its
events then count as having arrived after those that were stored meanwhile.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from pydantic import BaseModel, Field, ValidationError

from stallwatch.streams.kafka.cluster import Cluster
from stallwatch.streams.kafka.producer import Outgoing, Producer


class Letter(BaseModel):
    """A record of the dead-letter topic: where the original is, why it was set aside, and a redacted copy."""

    v: int
    reason: str
    topic: str
    partition: int = Field(ge=0)
    offset: int = Field(ge=0)
    key: str | None = None
    value: str | None = None


class DeadLetters:
    """A reader of the dead letters.

    How far they are settled is the offset of a consumer group, so that every machine sees the same.
    """

    def __init__(self, cluster: Cluster, letters: AIOKafkaConsumer, originals: AIOKafkaConsumer) -> None:
        self._cluster = cluster
        self._letters = letters
        self._originals = originals
        self._read: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, int] = {}

    async def waiting(self) -> AsyncIterator[Letter]:
        """The letters that are there now, the oldest first. A record that was set aside twice comes once."""
        seen = set()
        for partition, end in (await self._cluster.ends(self._letters, self._cluster.dead_letters)).items():
            async for record in self._cluster.records(self._letters, partition, None, end):
                letter = _letter(record.value)
                if letter and (letter.partition, letter.offset) not in seen:
                    seen.add((letter.partition, letter.offset))
                    yield letter
                self._read[partition] = record.offset + 1

    async def send_again(self, letter: Letter, producer: Producer) -> bool:
        """Sends the record itself, since the letter's copy may be cut. False if Kafka no longer has it."""
        partition = TopicPartition(self._cluster.events, letter.partition)
        self._ends = self._ends or await self._cluster.ends(self._originals, partition.topic)
        if letter.offset >= self._ends.get(partition, 0):
            return False
        found = self._cluster.records(self._originals, partition, letter.offset, letter.offset + 1)
        # With its own time, so that it is not taken for news.
        again = [
            Outgoing(record.value or b"", record.key, record.partition, record.timestamp) async for record in found
        ]
        await producer.produce(partition.topic, again)
        return bool(again)

    async def settle(self) -> None:
        """Marks the letters that `waiting` has given as dealt with."""
        if self._read:
            self._letters.assign(list(self._read))
            async with self._cluster.answering():
                await self._letters.commit(self._read)


@asynccontextmanager
async def dead_letters(cluster: Cluster) -> AsyncIterator[DeadLetters]:
    async with cluster.reader(f"{cluster.prefix}stallwatch-dead-letters") as letters, cluster.reader() as originals:
        yield DeadLetters(cluster, letters, originals)


def _letter(value: bytes | None) -> Letter | None:
    try:
        return Letter.model_validate_json(value or b"")
    except ValidationError:
        return None  # someone else's record
