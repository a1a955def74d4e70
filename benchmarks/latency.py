"""How soon after the step that raises an alert can the agent have its nudge? Starts real servers on loopback.

Four agents at a time loop through hooks. Through Kafka, the nudge is asked for at another gateway.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from stallwatch.client.transport import WAIT
from tests.servers import Kafka, Postgres
from tests.support.product import Cli, Role
from tests.support.steered import Hooked

ALERT_STEP = 4
THINKING = 0.25  # seconds between an agent's steps
POLL = 0.02
GIVE_UP = 30


def episode(front, back, name):
    """The seconds that a hook took, those until the nudge, and whether it came in the reply to the step itself."""
    agent, hooks = Hooked(front.http.post, name), []
    for _ in range(ALERT_STEP):
        time.sleep(THINKING)
        agent.before()
        start = time.monotonic()
        at_once = nudged = bool(agent.fails())
        hooks.append(time.monotonic() - start)
    question = {"v": 1, "id": "-", "session": name, "type": "wait"}
    while not nudged and time.monotonic() - start < GIVE_UP:
        time.sleep(POLL)
        nudged = "nudge" in back.http.post("/v1/signals", json=question, headers={WAIT: "4"}).json()
    seconds = time.monotonic() - start if nudged else float("inf")
    agent.send("SessionEnd")
    return median(hooks[:-1]), seconds, at_once


def measure(way, front, back, episodes, agents):
    episode(front, back, "warm-up")
    with ThreadPoolExecutor(agents) as pool:
        hooks, waits, at_once = zip(*pool.map(partial(episode, front, back), map(str, range(episodes))), strict=True)
    times = (median(hooks), median(waits), quantiles(waits, n=100, method="inclusive")[98], max(waits))
    cells = [way, f"{sum(at_once)} of {episodes}", *(f"{seconds * 1000:.0f} ms" for seconds in times)]
    print("|", " | ".join(cells), f"| {times[2] / times[0]:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--agents", type=int, default=4, help="that loop at the same time")
    size = vars(parser.parse_args())
    print(
        "| way | in the step's own reply | a hook, median | nudge, median | 99th percentile | slowest | 99th ÷ hook |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        cli = Cli(Path(folder))
        with Role(cli, "watch", "--control", "nudge") as watch:
            measure("one machine", watch, watch, **size)
        kafka, postgres = stack.enter_context(Kafka(folder)), stack.enter_context(Postgres(folder))
        flags = ("--kafka", kafka.address, "--database", postgres.new_database())
        front, back = (stack.enter_context(Role(cli, "gateway", *flags)) for _ in range(2))
        stack.enter_context(Role(cli, "worker", *flags, "--control", "nudge"))
        measure("through Kafka", front, back, **size)


if __name__ == "__main__":
    main()
