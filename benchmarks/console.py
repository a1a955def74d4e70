"""How a session's page slows down with 10,000 steps. search.py measures the list.

python -m benchmarks.console [--postgres]

The session is made up, and a figure is the least CPU time of five.
"""

import argparse
import logging
import random
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import text

from stallwatch.dashboards.console import add_console
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.session import steps_of
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.service import tune_garbage_collector
from stallwatch.streams.store.journal import Journal
from tests.servers import Postgres

TRIES = 5
INTAKE = Intake(b"benchmark")


def story(name, steps, loops, ends, chance):
    """Work that brings something new, but in the steps of `loops`."""
    number = chance.randrange(40)
    yield {"type": "session", "harness": "bench", "model": f"m{number % 5}", "tags": {"project": f"project-{number}"}}
    yield {"type": "message", "role": "user", "text": f"Fix ticket-{name.partition('-')[2]}. " + "Some detail. " * 50}
    for step in range(steps):
        yield {"type": "usage", "reply": f"{name}-{step}", "input": 9000, "output": 200, "cost_usd": 0.01}
        file, lines = f"src/part{step}.py", "\n".join(f"value_{chance.getrandbits(40)} = 1" for _ in range(20))
        if any(step in loop for loop in loops):
            call, result = ("Bash", {"command": f"make {'ab'[step % 2]}"}), {"output": "No rule", "exit_code": 2}
        elif step % 3:
            call, result = ("Read", {"file_path": file}), {"output": lines}
        else:
            call, result = ("Write", {"file_path": file, "content": lines}), {"output": "Written."}
        yield {"type": "call", "tool": call[0], "args": call[1], "reply": f"{name}-{step}"}
        yield {"type": "result", **result}
    yield from [{"type": "end"}] * ends


class Store:
    def __init__(self, location):
        # With SQLite all work is done in this process, so its CPU time will do, which other programs do not disturb.
        self.clock = time.process_time if isinstance(location, Path) else time.perf_counter
        self.journal, self.now, self.chance = Journal(location), datetime.now(UTC), random.Random(0)
        self.pipeline = Pipeline(self.journal, Metrics(self.journal), 1800, EngineConfig())
        add_console(app := FastAPI(), "token", INTAKE, None, self.journal, lag=0)
        self.http = TestClient(app, headers={"Authorization": "Bearer token"})

    def play(self, name, steps, loops=(), ends=True):
        drafts = enumerate(story(name, steps, loops, ends, self.chance))
        events = [INTAKE.admit({"v": 1, "id": str(n), "session": name, **draft}, self.now) for n, draft in drafts]
        assert not self.pipeline.ingest(events)

    def settle(self):
        """PostgreSQL gathers statistics by itself, but not this soon. SQLite has none in use."""
        with self.journal.database.transaction(writes=True) as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(text("ANALYZE"))

    def timed(self, path, tries=TRIES, **headers):
        """The fastest of some tries in milliseconds, and the answer."""
        times = []
        for _ in range(tries):
            began = self.clock()
            response = self.http.get(path, headers=headers)
            times.append(1000 * (self.clock() - began))
            assert response.status_code in (200, 304), response.text
        return min(times), response


def compare(name, small, large):
    (before, _), (after, response) = small, large
    print(
        f"| {name} | {before:.0f} ms | {after:.0f} ms | {after / before:.1f} | {len(response.content) / 1000:.0f} kB |"
    )


def many_steps(store):
    stories = {"100": (100, [range(80, 100)]), "loop": (10_000, [range(80, 10_000)])}
    stories["mixed"] = (10_000, [range(start, start + 20) for start in range(980, 10_000, 1000)])
    for name, (steps, loops) in stories.items():
        store.play(f"long-{name}", steps, loops, ends=False)
    store.settle()
    print("\n| page | 100 steps | 10,000 | ratio | size |\n|---|---|---|---|---|")
    short = store.timed("/sessions/long-100")
    compare("work with ten loops", short, page := store.timed("/sessions/long-mixed"))
    compare("one loop throughout", short, store.timed("/sessions/long-loop"))
    compare("200 steps unfolded", short, store.timed("/sessions/long-mixed?show=5001-5200"))
    compare(
        "a step", store.timed("/step?session=long-100&number=50"), store.timed("/step?session=long-mixed&number=5000")
    )
    unchanged = [
        store.timed(path, **{"If-None-Match": store.http.get(path).headers["etag"]})
        for path in ("/sessions/long-100", "/sessions/long-mixed")
    ]
    compare("asking for news, with none", *unchanged)
    began = store.clock()
    assert sum(1 for _ in steps_of(store.journal.events("long-mixed"))) == 10_000
    ratio = 1000 * (store.clock() - began) / page[0]
    print(f"\nRebuilding the steps from their events takes {ratio:.0f} times as long as the page.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="use the tests' PostgreSQL in place of SQLite")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        server = arguments.postgres and stack.enter_context(Postgres(Path(folder)))
        store = Store(server.new_database() if server else Path(folder) / "journal.db")
        tune_garbage_collector()  # as the server does
        many_steps(store)


if __name__ == "__main__":
    main()
