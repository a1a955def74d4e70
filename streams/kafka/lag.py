"""How far the workers are behind. Kafka is asked, so the answer also holds when they are dead."""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from stallwatch.streams.kafka.cluster import Cluster
from stallwatch.streams.kafka.producer import Producer
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.store.database import Unavailable

EVERY = 5  # seconds


async def measure_lag(cluster: Cluster, producer: Producer, metrics: Metrics) -> None:
    while True:
        try:
            with suppress(Unavailable):  # the health of the broker tells of that
                async with cluster.reader(cluster.group) as observer:
                    while True:
                        async with cluster.answering():
                            for partition, behind in (await _lags(observer, await producer.partitions())).items():
                                metrics.lag.labels(partition).set(behind)
                        await asyncio.sleep(EVERY)
        finally:
            metrics.lag.clear()
        await asyncio.sleep(EVERY)


async def _lags(observer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> dict[int, int]:
    first, end = await observer.beginning_offsets(partitions), await observer.end_offsets(partitions)
    return {p.partition: max(0, end[p] - max(first[p], await observer.committed(p) or 0)) for p in partitions}
