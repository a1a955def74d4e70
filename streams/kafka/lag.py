"""How far the workers are behind. Kafka is asked, so the answer also holds when they are dead."""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, TopicPartition

from stallwatch.streams.kafka.cluster import Cluster, Refused
from stallwatch.streams.kafka.producer import Producer
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.store.errors import Unavailable

log = logging.getLogger(__name__)

EVERY = 5  # seconds


async def measure_lag(cluster: Cluster, producer: Producer, metrics: Metrics) -> None:
    """A failure leaves the role healthy, since a gateway that may not read the workers' group still takes events."""
    last_refusal = None
    while True:
        try:
            async with cluster.reader(cluster.group) as observer:
                while True:
                    async with cluster.answering():
                        for partition, behind in (await _lags(observer, await producer.partitions())).items():
                            metrics.lag.labels(partition).set(behind)
                    last_refusal = None
                    await asyncio.sleep(EVERY)
        except Refused as refusal:
            if str(refusal) != last_refusal:
                log.warning("The workers' lag cannot be measured. %s", refusal)
            last_refusal = str(refusal)
        except Unavailable:
            pass  # the health of the broker tells of that
        finally:
            metrics.lag.clear()
        await asyncio.sleep(EVERY)


async def _lags(observer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> dict[int, int]:
    starts = await observer.beginning_offsets(partitions)
    ends = await observer.end_offsets(partitions)
    lags = {}
    for partition in partitions:
        committed = await observer.committed(partition) or 0
        lags[partition.partition] = max(0, ends[partition] - max(starts[partition], committed))
    return lags
