"""How the engine's time grows with a session's length, and its memory with the number of open sessions.

python -m benchmarks.speed_growth DATA [--sessions N]

The open sessions are in one pipeline on SQLite, each at some point of a real run, and all in memory. A worker would
add Faust and its Kafka client. The command takes about 17 minutes of CPU.
"""

import argparse
import itertools
import logging
import resource
import tempfile
import time
from pathlib import Path

from benchmarks import runs, traffic
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.session import Session
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal


def cpu_seconds(session, events):
    began = time.process_time()
    for event in events:
        session.apply(event)
    return time.process_time() - began


def with_length(recorded):
    """One session plays the runs over and over. The same runs are timed at its end, and early in new sessions."""
    old, spent, marks = Session("old"), 0, {}
    for events in itertools.cycle(recorded):
        spent += cpu_seconds(old, events)
        for mark in (10_000, 100_000):
            if old.steps >= mark:
                marks.setdefault(mark, spent / old.steps * mark)
        if old.steps >= 100_000:
            break
    late = early = 0
    for number, events in enumerate(recorded):
        young, before = (
            Session("young"),
            itertools.chain.from_iterable(itertools.cycle(recorded[number + 1 :] + recorded)),
        )
        while young.steps < 100:
            young.apply(next(before))
        early, late = early + cpu_seconds(young, events), late + cpu_seconds(old, events)
    print(f"A step after 100,000 costs {late / early:.2f} times one after 100.")
    print(f"100,000 steps take {marks[100_000] / marks[10_000]:.1f} times as long as 10,000.")


def with_sessions(recorded, sessions):
    """Each is at some point of its run, as in a fleet."""
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder, "journal.db"))
        pipeline = Pipeline(journal, Metrics(journal), 1e6, EngineConfig())
        for number, events in zip(range(sessions), itertools.cycle(recorded)):
            share = (number // len(recorded) % 10 + 0.5) / 10
            pipeline.ingest(list(traffic.as_session(events[: 1 + int(len(events) * share)], f"s{number}")))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{sessions:,} open sessions: {peak:,.0f} MiB at most, with {len(pipeline.cache):,} of them in memory.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--sessions", type=int, default=10_000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    recorded = traffic.sample(arguments.data, arguments.unpacked, 40)
    with_length(recorded)
    with_sessions(recorded, arguments.sessions)


if __name__ == "__main__":
    main()
