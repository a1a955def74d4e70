"""Whether the alert for a restarted job is silent on real runs, and what its check costs in a full store.

python -m benchmarks.restarts DATA
"""

import argparse
import tempfile
import time
from collections import defaultdict
from multiprocessing import Pool
from pathlib import Path

from benchmarks import runs
from stallwatch.batch.scanning.scan import Scan
from stallwatch.monitor.detectors.restarts.attempt import PATTERN, Attempt, Failure
from stallwatch.monitor.detectors.restarts.series import series_in
from stallwatch.monitor.session import Session
from stallwatch.streams.pipeline.restarts import Restarts
from stallwatch.streams.store.journal import Journal

STORED = (1_000, 100_000)
CHECKS = 200


def attempts_in(run):
    """Read without a manifest, so nothing but the log says that it is a benchmark's."""
    sessions = {}
    for event in run.events():
        if event.session not in sessions:
            sessions[event.session] = Session(event.session)
        sessions[event.session].apply(event)
    return [session.conversation.attempt for session in sessions.values() if session.conversation.attempt]


def on_real_runs(real):
    with Pool() as pool:
        attempts = [attempt for some in pool.map(attempts_in, real, 8) for attempt in some]
    by_job = defaultdict(list)
    for attempt in attempts:
        by_job[attempt.job].append(attempt)
    every = [series for some in by_job.values() for series in series_in(some)]
    print(
        f"Of {len(real)} real runs, {len(attempts)} are attempts, of {len(by_job)} jobs; {len(every)} end on a failure."
    )
    print(f"The longest series has {max((series.length for series in every), default=0)}.", end=" ")
    print(f"Alerts: {sum(series.is_due('normal') for series in every)}.")


def on_the_case(folder):
    scan = Scan(idle=0)
    for file in folder.iterdir():
        scan.add(runs.Run(file, "cases").events(), time.time())
    steps_before = 0
    for record in sorted(scan.records(), key=lambda record: record.started):
        for alert in (alert for alert in record.alerts if alert.pattern == PATTERN):
            print(f"{folder.name} alerts at step {steps_before + alert.step}, counted through its sessions.")
        steps_before += record.steps


def seconds_a_check(stored):
    """Half of the sessions are of the one job that is checked."""
    failures = (Failure("key", 1, "it failed"),)
    attempts = [Attempt(f"s{n}", f"job {n % 2 and n}", n, failures, n, n) for n in range(stored)]
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder) / "journal.db")
        with journal.writing() as writer:
            writer.save_attempts({attempt.session: attempt for attempt in attempts})
        restarts = Restarts(journal.database)
        began = time.process_time()
        for _ in range(CHECKS):
            restarts.on_saved(attempts[:1])
            restarts.notices("normal", stored)
        seconds = (time.process_time() - began) / CHECKS
        journal.database.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    on_the_case(arguments.data / "cases/dispatcher-restarts")
    few, many = map(seconds_a_check, STORED)
    print(f"A check takes {few * 1000:.1f} ms with {STORED[0]:,} sessions, and {many * 1000:.1f} with {STORED[1]:,}.")
    on_real_runs(runs.real(arguments.data, arguments.unpacked))


if __name__ == "__main__":
    main()
