"""What a scrape costs as the fleet or a family grows tenfold, and what keeping its figures costs the pipeline.

python -m benchmarks.scrape [--sessions N]

The sessions are of ten teams, on SQLite, and 50 of them are stuck. A figure is the least CPU time of five scrapes.
"""

import argparse
import logging
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.census.counting import Counting
from stallwatch.streams.store.journal import Journal

STUCK = 50  # sessions, at either size
SCRAPES = 5
LAP = [
    {"type": "call", "tool": "Bash", "args": {"command": "make"}},
    {"type": "result", "output": "no rule", "exit_code": 2},
    {"type": "usage", "input": 1000, "cost_usd": 0.01},
]


def events(number, config, parent=None):
    facts = {"type": "session", "config": config, "tags": {"team": f"team-{number % 10}"}}
    drafts = [facts, *LAP * (4 if number < STUCK else 1)]
    return [{"v": 1, "id": str(id), "session": f"s{number}", "parent": parent, **one} for id, one in enumerate(drafts)]


def timed(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def measure(name, sizes, events_of):
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder, "journal.db"))
        intake = Intake(b"key", {})
        metrics = Metrics(journal)
        pipeline = Pipeline(journal, metrics, 1800, EngineConfig())
        seconds = []
        for stored, size in zip((0, *sizes), sizes, strict=False):
            now = datetime.now(UTC)
            batch = [intake.admit(event, now) for number in range(stored, size) for event in events_of(number)]
            storing = timed(lambda batch=batch: pipeline.ingest(batch))
            pipeline.forget()
            counting = timed(lambda: count_all(journal))
            seconds.append(min(timed(metrics.text) for _ in range(SCRAPES)))
            lines = [line for line in metrics.text().decode().splitlines() if not line.startswith("#")]
            counted = sum(float(line.split()[-1]) for line in lines if line.startswith("stallwatch_sessions{"))
            cells = f"{counted:,.0f} | {len(lines):,} | {seconds[-1] * 1000:.0f} ms | {seconds[-1] / seconds[0]:.2f}"
            print(f"| {size:,} {name} | {cells} | {counting / storing:.2f} |", flush=True)


def count_all(journal):
    counting = Counting(journal.database, journal.calibrations)
    while counting.count_some(time.time()):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    most = parser.parse_args().sessions
    logging.disable()
    print(
        "| live | counted | series | CPU of a scrape | ÷ the smaller | counting ÷ storing |\n|---|---|---|---|---|---|"
    )
    measure("sessions of 20 configs", (most // 10, most), lambda n: events(n, f"config-{n % 20}"))
    measure("agents of one family", (most // 100, most // 10), lambda n: events(n, "config", "s0" if n else None))
    measure("sessions, each with its own config", (most // 100, most // 10), lambda n: events(n, f"config-{n}"))


if __name__ == "__main__":
    main()
