"""The time from an event to its alert, on one machine and through Kafka, at half of the top rate.

python -m benchmarks.speed_alert DATA [--probes N]

It starts Kafka and PostgreSQL as the tests do. The senders run on the same machine.

There are 8 senders, and each request holds one step. An alert is timed from sending its step until it can be read in
the journal.
"""

import argparse
import http.client
import itertools
import json
import random
import statistics
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
from sqlalchemy import bindparam, select

from benchmarks import runs, traffic
from benchmarks.speed_cluster import STEP, bench, cpu_seconds, wait_until_stored
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import alerts
from tests.support.product import TOKEN, Role

SENDERS = 8
FOR_THE_TOP_RATE = 250  # requests of each sender
PROBES_A_SECOND = 6  # of two requests each, which count as part of the load
PAGED = select(alerts.c.paged).where(alerts.c.session == bindparam("session"))


def post(connection, body):
    connection.request("POST", "/v1/events", body, {"Authorization": f"Bearer {TOKEN}"})
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 200, text


def bodies(recorded, name):
    """A step a request, without times, so that the events are live whenever they are sent."""
    turns = traffic.fleet(recorded, len(recorded), STEP, name)
    return ["\n".join(e.model_copy(update={"seen": None}).encode() for e in turn).encode() for turn in turns]


def send(role, requests, rate=None, stop=None):
    """At a `rate`, a request that is late goes at once, so a slow answer does not lessen the load."""
    connection, due = http.client.HTTPConnection(role.address), time.monotonic()
    for body in requests:
        if stop and stop.wait(pause := (due := due + random.expovariate(rate)) - time.monotonic()):
            return True
        if stop and pause > 4:  # the server closes an idle connection after 5 seconds
            connection.close()
        post(connection, body)
    return False


def delay_of_an_alert(role, journal):
    """From sending the step that makes a loop until the alert can be read in the journal."""
    session, connection = uuid.uuid4().hex, http.client.HTTPConnection(role.address)
    lap = [{"type": "call", "tool": "Bash", "args": {"command": "make"}}, {"type": "result", "exit_code": 2}]
    events = [{"v": 1, "id": str(n), "session": session, "output": "no rule", **e} for n, e in enumerate(lap * 4)]
    post(connection, "\n".join(map(json.dumps, events[:-1])).encode())
    began = time.monotonic()
    post(connection, json.dumps(events[-1]).encode())
    while True:
        with journal.database.transaction() as reading:
            if reading.scalar(PAGED, {"session": session}):
                return time.monotonic() - began
        time.sleep(0.01)


def measure(way, role, journal, loads, probes, catch_up=lambda _: None):
    opening = [load[:FOR_THE_TOP_RATE] for load in loads]
    events = sum(body.count(b"\n") + 1 for load in opening for body in load)
    stop, began, cpu = threading.Event(), time.monotonic(), cpu_seconds(role.process.pid)
    with ThreadPoolExecutor(SENDERS + 16) as pool:
        list(pool.map(partial(send, role), opening))
        catch_up(events)
        seconds, cpu = time.monotonic() - began, cpu_seconds(role.process.pid) - cpu
        rate = FOR_THE_TOP_RATE / seconds / 2 - 2 * PROBES_A_SECOND / SENDERS
        assert rate > 0, "The machine is too busy."
        loading = [pool.submit(send, role, load[FOR_THE_TOP_RATE:], rate, stop) for load in loads]
        probing = []
        for _ in range(probes):
            probing.append(pool.submit(delay_of_an_alert, role, journal))
            time.sleep(1 / PROBES_A_SECOND)
        cuts = statistics.quantiles([probe.result() * 1000 for probe in probing], n=100, method="inclusive")
        stop.set()
        assert all(work.result() for work in loading), "The load ran out before the probes; raise --events."
    cells = [f"{events / seconds:,.0f}", f"{events / cpu:,.0f}", *(f"{cuts[p - 1]:.0f} ms" for p in (50, 90, 99))]
    print(f"| {way} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--events", type=int, default=30_000)
    parser.add_argument("--probes", type=int, default=200, help="alerts whose delay is measured")
    arguments = parser.parse_args()
    recorded = traffic.drawn(arguments.data, arguments.unpacked, arguments.events, random.Random(1))
    loads = [
        list(itertools.chain(*(bodies(recorded[n::SENDERS], f"{wave}{n}-") for wave in "ab"))) for n in range(SENDERS)
    ]
    del recorded
    sys.setswitchinterval(0.0005)  # or the senders would hold up the probes
    print("| way | top rate, events a second | events a CPU second of the HTTP process | median | p90 | p99 |")
    print("|---" * 6 + "|")
    with bench() as servers:
        store = servers.cli.home / "store"
        with Role(servers.cli, "watch", "--data", store) as watch:
            measure("one machine", watch, Journal(store / "journal.db"), loads, arguments.probes)
        _, database, flags = servers.cluster()
        with (
            Role(servers.cli, "gateway", *flags) as gateway,
            Role(servers.cli, "worker", *flags),
            psycopg.connect(database, autocommit=True) as connection,
        ):
            catch_up = partial(wait_until_stored, connection)
            measure("through Kafka", gateway, Journal(database), loads, arguments.probes, catch_up)


if __name__ == "__main__":
    main()
