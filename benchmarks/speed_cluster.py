"""A worker against a Faust agent that only decodes, two workers against one, and the time from an event to its alert.

python -m benchmarks.speed_cluster DATA [--sessions N]

It starts Kafka and PostgreSQL as the tests do.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
from sqlalchemy import select

from benchmarks import runs, traffic
from stallwatch.streams.journal import Journal
from stallwatch.streams.kafka import Cluster, connect
from stallwatch.streams.tables import alerts
from tests.servers import Kafka, Postgres
from tests.support.product import Cli, Role, eventually

STEP = 4  # events, which a tailed log or a hook sends together
STORED, CPU = "stallwatch_events_stored_total", "stallwatch_process_cpu_seconds_total"


def produce(cluster, turns):
    async def send():
        async with connect(cluster) as producer:
            for start in range(0, len(turns), 200):
                await asyncio.gather(*map(producer.send, turns[start : start + 200]))

    asyncio.run(send())


class Bench:
    def __init__(self, stack, folder):
        self.kafka, self.postgres = (stack.enter_context(server(folder)) for server in (Kafka, Postgres))
        self.cli = Cli(folder)

    def cluster(self):
        cluster, database = Cluster(self.kafka.address, f"{uuid.uuid4().hex[:8]}.", 12), self.postgres.new_database()
        return cluster, database, ("--kafka", cluster.brokers, "--database", database, "--topic-prefix", cluster.prefix)

    def decoding(self, events):
        """CPU seconds, for one event to a record."""
        cluster, *_ = self.cluster()
        produce(cluster, [[event] for event in events])
        command = [sys.executable, "-m", "benchmarks.decode_only", cluster.brokers, cluster.events, str(len(events))]
        return float(subprocess.run(command, capture_output=True, check=True, text=True).stdout)

    def working(self, turns, workers):
        """Seconds of CPU and on the clock, from a tenth of a backlog to its end, scaled to all of it."""
        (cluster, _, flags), total = self.cluster(), sum(map(len, turns))
        produce(cluster, turns)
        with ExitStack() as stack:
            roles = [stack.enter_context(Role(self.cli, "worker", *flags)) for _ in range(workers)]

            def reading(least):
                while (stored := sum(role.metric(STORED) for role in roles)) < least:
                    time.sleep(0.5)
                return stored, sum(role.metric(CPU) for role in roles), time.monotonic()

            eventually(lambda: all(role.metric(STORED) for role in roles))
            first, last = reading(total / 10), reading(total)
        stored, cpu, clock = (after - before for before, after in zip(first, last, strict=True))
        return cpu * total / stored, clock * total / stored


def lines(events):
    return "\n".join(event.encode() for event in events).encode()


def top_rate(role, turns):
    """Requests a second, of one sender that waits for each answer."""
    began = time.monotonic()
    for turn in turns:
        role.post(lines(turn)).raise_for_status()
    return len(turns) / (time.monotonic() - began)


def send_at(role, turns, rate, stop):
    with httpx.Client(base_url=role.url, headers=role.http.headers, timeout=60) as http:
        began = time.monotonic()
        for number, turn in enumerate(turns):
            if stop.wait(max(0, began + number / rate - time.monotonic())):
                return
            http.post("/v1/events", content=lines(turn))


def delay_of_an_alert(role, journal):
    """From sending the step that makes a loop until the alert is in the journal, where a scrape finds it."""
    session = uuid.uuid4().hex
    lap = [{"type": "call", "tool": "Bash", "args": {"command": "make"}}, {"type": "result", "exit_code": 2}]
    events = [{"v": 1, "id": str(n), "session": session, "output": "no rule", **e} for n, e in enumerate(lap * 4)]
    role.post(events[:-1])
    began = time.monotonic()
    role.post(json.dumps(events[-1]).encode())
    while True:
        with journal.database.transaction() as connection:
            if connection.scalar(select(alerts.c.paged).where(alerts.c.session == session)):
                return time.monotonic() - began
        time.sleep(0.005)


def latency(name, role, location, turns, rate, probes):
    stop, journal, delays = threading.Event(), Journal(location), []
    load = threading.Thread(target=send_at, args=(role, turns, rate, stop))
    load.start()
    while len(delays) < probes:
        delays.append(delay_of_an_alert(role, journal))
        time.sleep(0.1)
    stop.set()
    load.join()
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    print(
        f"{name}, at {rate * STEP:,.0f} events a second: median {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--sessions", type=int, default=120, help="that run at once")
    parser.add_argument("--probes", type=int, default=300, help="alerts whose delay is measured")
    arguments = parser.parse_args()
    recorded = traffic.sample(arguments.data, arguments.unpacked, 40)
    turns = list(traffic.fleet(recorded, arguments.sessions, STEP))
    events = list(itertools.chain.from_iterable(turns))
    endless = itertools.chain.from_iterable(
        traffic.fleet(recorded, arguments.sessions, STEP, f"wave{wave}-") for wave in itertools.count()
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        Path(folder).chmod(0o755)
        bench = Bench(stack, Path(folder))
        floor, (cpu, clock), (cpu_of_two, clock_of_two) = (
            bench.decoding(events),
            *(bench.working(turns, n) for n in (1, 2)),
        )
        print(f"Of {len(events):,} events, a worker handles {floor / cpu:.2f} times as many a CPU second as the floor.")
        print(f"On this machine that is {len(events) / cpu:,.0f} against {len(events) / floor:,.0f}.")
        print(f"Two workers are {clock / clock_of_two:.2f} times as fast, for {cpu_of_two / cpu:.2f} times the CPU.")
        with Role(bench.cli, "watch", "--data", Path(folder, "store")) as watch:
            rate = top_rate(watch, list(itertools.islice(endless, 1000))) / 2
            latency("One machine", watch, Path(folder, "store/journal.db"), endless, rate, arguments.probes)
        _, database, flags = bench.cluster()
        with Role(bench.cli, "gateway", *flags) as gateway, Role(bench.cli, "worker", *flags):
            rate = min(top_rate(gateway, list(itertools.islice(endless, 300))), len(turns) / clock) / 2
            delay_of_an_alert(gateway, Journal(database))  # until the worker has caught up
            latency("Through Kafka", gateway, database, endless, rate, arguments.probes)


if __name__ == "__main__":
    main()
