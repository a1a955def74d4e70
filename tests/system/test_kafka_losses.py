"""Offsets that hold nothing to store: aborted transactions, their markers, and records that have expired."""

import asyncio
import json

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from tests.support.product import eventually

EXPIRED = "stallwatch_records_expired_total"


def message(id):
    return json.dumps({"v": 1, "id": id, "session": "s", "type": "message", "role": "user", "text": id}).encode()


async def produce(cluster, ids, partition):
    async with AIOKafkaProducer(bootstrap_servers=cluster.kafka.address) as producer:
        return [
            (await producer.send_and_wait(cluster.prefix + "events", message(id), partition=partition)).offset
            for id in ids
        ]


async def transact(cluster, commits_by_id):
    async with AIOKafkaProducer(bootstrap_servers=cluster.kafka.address, transactional_id=cluster.prefix) as producer:
        for id, commits in commits_by_id.items():
            await producer.begin_transaction()
            await producer.send_and_wait(cluster.prefix + "events", message(id), partition=0)
            await (producer.commit_transaction() if commits else producer.abort_transaction())


async def expire(cluster, before_by_partition):
    """As retention does, this moves the partitions' earliest offsets."""
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.kafka.address)
    await admin.start()
    for partition, before in before_by_partition.items():
        await admin.delete_records({TopicPartition(cluster.prefix + "events", partition): RecordsToDelete(before)})
    await admin.close()


async def committed(cluster):
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.kafka.address)
    await admin.start()
    offsets = await admin.list_consumer_group_offsets(cluster.prefix + "stallwatch-workers")
    await admin.close()
    return {partition.partition: place.offset for partition, place in offsets.items()}


def test_aborted_records_are_passed_over_and_expired_ones_are_reported_once(cluster):
    worker = cluster.engine
    asyncio.run(transact(cluster, {"aborted": False, "kept": True, "aborted last": False}))
    eventually(lambda: asyncio.run(committed(cluster)) == {0: 6})  # each has a marker, and none is left as lag
    assert cluster.stored_ids("s") == ["kept"]
    assert worker.metric(EXPIRED) == 0

    assert worker.stop() == 0
    assert asyncio.run(produce(cluster, ["lost 1", "lost 2", "after"], partition=0)) == [6, 7, 8]
    asyncio.run(produce(cluster, ["lost 3"], partition=1))  # it has no committed offset, and no record will be left
    asyncio.run(expire(cluster, {0: 8, 1: 1}))
    worker.start()
    eventually(lambda: asyncio.run(committed(cluster)) == {0: 9, 1: 1})
    assert cluster.stored_ids("s") == ["kept", "after"]
    assert worker.metric(EXPIRED) == 3
    assert f"deleted offsets 6 to 7 of {cluster.prefix}events, partition 0" in worker.output()
