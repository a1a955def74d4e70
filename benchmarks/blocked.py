"""What a monitor that follows only their logs would have told the people behind the everyday sessions.

python -m benchmarks.blocked DATA [--list]

The engine gets no hooks, and each timer that would have been due is fired. The logs record no permission prompts, so
each one is inferred from the time that a call took.
"""

import argparse
from collections import Counter
from multiprocessing import Pool

from benchmarks import runs
from stallwatch.monitor.events import without_repeats
from stallwatch.monitor.record import DESTRUCTIVE_ACT
from stallwatch.monitor.session import Session

IDLE = 1800


def replayed(run):
    """Lines of (what, words, seconds). Timers fire between two events, as they would have."""
    sessions, told = {}, []
    for number, event in enumerate(without_repeats(run.events())):
        if event.session not in sessions:
            sessions[event.session] = Session(event.session)
        session = sessions[event.session]
        while event.time and session.steps and (due := session.deadline(IDLE)) and due <= event.happened:
            for alert in session.apply(session.timeout(IDLE, due, number)).alerts:
                kind = " ".join(filter(None, (alert.kind, alert.pattern)))
                told.append((f"{kind}, followed by: {event.type}", alert.why, 0))
        for finding in session.apply(event).findings:
            if finding.defect == DESTRUCTIVE_ACT:
                told.append((f"{DESTRUCTIVE_ACT}, {finding.exempt or 'notifies'}", finding.why, 0))
    waits = [wait for session in sessions.values() for wait in session.summary().waits]
    return told + [(f"long wait, {wait.kind}", f"step {wait.step}", wait.seconds) for wait in waits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--list", action="store_true", help="also list each case")
    arguments = parser.parse_args()
    everyday = [run for run in runs.corpus(arguments.data, arguments.unpacked) if run.source == "everyday"]
    times, sessions, hours = Counter({f"{DESTRUCTIVE_ACT}, notifies": 0}), Counter(), Counter()
    with Pool() as pool:
        for run, lines in zip(everyday, pool.map(replayed, everyday, 4), strict=True):
            sessions.update({what for what, _, _ in lines})
            for what, words, seconds in lines:
                times[what] += 1
                hours[what] += seconds / 3600
                if arguments.list:
                    print(f"{run.path}, {what}: {words}")
    print(f"| in {len(everyday)} sessions | times | sessions | hours |\n|---|---|---|---|")
    for what in sorted(times):
        print(f"| {what} | {times[what]} | {sessions[what]} | {f'{hours[what]:.0f}' if hours[what] else ''} |")


if __name__ == "__main__":
    main()
