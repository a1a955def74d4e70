"""Sends real runs through two gateways and several workers while processes and servers fail, and checks what is stored.

python -m benchmarks.faults DATA [--seed N]

It starts Kafka and PostgreSQL as the tests do, and exits with 1 if a check fails. The seed fixes the runs, the requests
and the order and length of the faults. Where a process is when a fault strikes depends on the machine.

In each of three rounds, it kills a worker, a gateway and the broker, crashes PostgreSQL, adds a worker, and freezes
one until the broker has replaced it. Each stays away for up to 15 seconds. Senders repeat what is not acknowledged,
and 5% of what is. A low budget gives most sessions an alert, a notification and a nudge. At each gateway, a paused and
a stopped agent go on calling. The run takes about ten minutes, or more on a slow machine.
"""

import argparse
import random
import shutil
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import runs, traffic
from benchmarks.faults.cluster import Deployment
from benchmarks.faults.trial import play
from tests.servers import Kafka, Postgres
from tests.support.product import Cli
from tests.support.receiver import Receiver

say = partial(print, file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=200_000, help="at least")
    parser.add_argument("--rounds", type=int, default=3, help="of all six faults")
    arguments = parser.parse_args()
    say("Reading the runs.")
    recorded = traffic.drawn(arguments.data, arguments.unpacked, arguments.events, random.Random(arguments.seed))
    folder = Path(tempfile.mkdtemp(prefix="stallwatch-faults-"))
    say(f"The logs are in {folder}, which is kept unless all goes well.")
    with ExitStack() as stack:
        kafka, postgres = (stack.enter_context(server(folder)) for server in (Kafka, Postgres))
        webhook = stack.enter_context(Receiver().up())
        deployment = stack.enter_context(Deployment(Cli(folder), kafka, postgres, webhook.url))
        deployment.start()
        aftermath, counts = play(deployment, recorded, arguments.seed, arguments.rounds, rate=1500, longest=15, say=say)
        aftermath.notified = webhook.bodies("id")
        say("Checking.")
        findings = aftermath.findings()
    print("| check | of | wrong |\n|---|---|---|")
    for name, (count, wrong) in findings.items():
        print(f"| {name} | {count:,} | {len(wrong):,} |")
    print("\nBy the senders:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if wrong := [fault for _, faults in findings.values() for fault in faults[:10]]:
        sys.exit("\n".join(map(str, wrong)))
    shutil.rmtree(folder)


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
