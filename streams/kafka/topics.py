"""Makes the topics that are missing, and checks one that is there."""

from collections.abc import Collection

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stallwatch.monitor.errors import UserError
from stallwatch.streams.kafka.cluster import Cluster

LARGEST_BATCH = 1_000_000  # bytes, which the largest event stays within. A broker's default is a little more.
_BROKERS_DEFAULT_BATCH = 2**20 + 12
REPLICAS = 3  # where there are as many brokers


async def make_topics(cluster: Cluster) -> None:
    admin = AIOKafkaAdminClient(**cluster.client)
    try:
        await admin.start()
        existing = await admin.list_topics()
        await _create_missing(admin, cluster, existing)
        if cluster.events in existing:
            await _check_topic(admin, cluster.events)
    finally:
        await admin.close()


async def _create_missing(admin: AIOKafkaAdminClient, cluster: Cluster, existing: Collection[str]) -> None:
    brokers = (await admin.describe_cluster())["brokers"]
    replicas = min(REPLICAS, len(brokers))
    # By a broker's default, "all in-sync replicas" may be a single one.
    settings = {"min.insync.replicas": "2"} if replicas == REPLICAS else {}
    settings |= {"cleanup.policy": "delete", "max.message.bytes": str(_BROKERS_DEFAULT_BATCH)}
    sizes = {cluster.events: cluster.partitions, cluster.control: 1, cluster.dead_letters: 1}
    missing = [
        NewTopic(name, size, replicas, topic_configs=settings) for name, size in sizes.items() if name not in existing
    ]
    if not missing:
        return
    answer = await admin.create_topics(missing)
    for name, code, *_ in answer.topic_errors:
        if code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
            raise UserError(f"Kafka will not make the topic {name} ({errors.for_code(code).__name__}).")


async def _check_topic(admin: AIOKafkaAdminClient, topic: str) -> None:
    """Checks a topic that someone else has made. A user who may not read its settings is told of none."""
    [answer] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    settings = {name: value for *_, entries in answer.resources for name, value, *_ in entries}
    if "compact" in settings.get("cleanup.policy", ""):
        raise UserError(f"The topic {topic} is compacted, which would drop events; set its cleanup.policy to delete.")
    if int(settings.get("max.message.bytes", LARGEST_BATCH)) < LARGEST_BATCH:
        raise UserError(f"The topic {topic} is too small for some events; raise max.message.bytes to {LARGEST_BATCH}.")
