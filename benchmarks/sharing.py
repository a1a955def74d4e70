"""What sharing costs: of partitions among workers, of a worker among partitions, and of a store between two watches.

python -m benchmarks.sharing [--events N]

It starts Kafka, PostgreSQL and real workers, with 12 partitions. While one session has a backlog, sessions on other
partitions send a step each. The two watches get one growing log and one data folder.
"""

import argparse
import asyncio
import random
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import psycopg
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.partitioner import murmur2

from benchmarks.speed_cluster import KEY, bench, cpu_seconds, produce
from stallwatch.settings import Settings
from tests.support.product import Role, eventually
from tests.support.transcript import Transcript

SETTINGS = Settings(redaction_key=KEY, prices={})


def steps(session, count):
    now = datetime.now(UTC)
    intake = SETTINGS.intake()
    drafts = []
    for number in range(count // 2):
        drafts.append({"type": "call", "tool": "Read", "args": {"file_path": f"part{number}.py"}})
        drafts.append({"type": "result", "output": f"def part{number}(): return {random.random()}"})
    return [intake.admit({"v": 1, "id": str(id), "session": session, **one}, now) for id, one in enumerate(drafts)]


def partition_of(session, cluster):
    return (murmur2(session.encode()) & 0x7FFFFFFF) % cluster.partitions


def waiting_beside_a_backlog(servers, events):
    cluster, database, flags = servers.cluster()
    quiet = (
        name
        for name in map("quiet-{}".format, range(10**6))
        if partition_of(name, cluster) != partition_of("busy", cluster)
    )
    with Role(servers.cli, "worker", *flags), psycopg.connect(database, autocommit=True) as connection:

        def stored(session):
            return connection.execute("SELECT count(*) FROM events WHERE session = %s", [session]).fetchone()[0]

        with connection.transaction():
            connection.execute("LOCK TABLE events")
            produce(cluster, [steps("busy", events)], SETTINGS.admission_hmac())
        began = time.monotonic()
        waits = []
        while stored("busy") < events:
            produce(cluster, [steps(session := next(quiet), 2)], SETTINGS.admission_hmac())
            sent = time.monotonic()
            eventually(lambda: stored(session), seconds=600)
            waits.append(time.monotonic() - sent)
        whole = time.monotonic() - began
    print(f"A backlog of {events:,} events on one partition took {whole:.0f} s. Meanwhile {len(waits)} other sessions")
    print(f"waited {max(waits):.1f} s at the longest, which is {max(waits) / whole:.2f} of that.")


def owners(cluster, workers):
    """By partition, once the group is at rest with that many members."""

    async def ask():
        admin = AIOKafkaAdminClient(**cluster.client)
        await admin.start()
        try:
            [answer] = await admin.describe_consumer_groups([cluster.group])
        finally:
            await admin.close()
        _, _, state, _, _, members, *_ = answer.groups[0]
        assert state == "Stable" and len(members) == workers
        return {tp: one[0] for one in members for tp in ConsumerProtocolMemberAssignment.decode(one[-1]).partitions()}

    return eventually(lambda: asyncio.run(ask()))


def moving(servers):
    cluster, _, flags = servers.cluster()
    with ExitStack() as stack:
        workers = [stack.enter_context(Role(servers.cli, "worker", *flags)) for _ in range(3)]
        three = owners(cluster, 3)
        stack.enter_context(Role(servers.cli, "worker", *flags))
        four = owners(cluster, 4)
        workers[0].stop()
        for change, before, after in (("joins three", three, four), ("of four leaves", four, owners(cluster, 3))):
            print(f"A worker {change}: {sum(before[tp] != after[tp] for tp in after)} of {len(after)} partitions move.")


def following(servers, watches, steps=150):
    """CPU seconds of all the watches, while one log grows by a step at a time."""
    folder = servers.cli.home / f"{watches} watches"
    log = Transcript("growing").user("Go.")
    file = log.write(folder / "logs/growing.jsonl")
    with ExitStack() as stack:
        roles = [
            stack.enter_context(Role(servers.cli, "watch", file.parent, "--data", folder / "data"))
            for _ in range(watches)
        ]
        eventually(lambda: roles[0].record("growing"))
        before = sum(cpu_seconds(role.process.pid) for role in roles)
        for number in range(steps):
            with file.open("ab") as growing:
                growing.write(log.run(f"cat part{number}.py", f"part {number}").bytes()[file.stat().st_size :])
            time.sleep(0.15)
        eventually(lambda: roles[0].record("growing")["steps"] == steps)
        return sum(cpu_seconds(role.process.pid) for role in roles) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=40_000)
    events = parser.parse_args().events
    with bench() as servers:
        moving(servers)
        waiting_beside_a_backlog(servers, events)
        one, two = following(servers, 1), following(servers, 2)
        print(f"Two watches that are to follow one log into one store take {two / one:.2f} times the CPU of one.")


if __name__ == "__main__":
    main()
