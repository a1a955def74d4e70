"""Draws alerts on real runs, and long failed runs without one, and writes them out shortened, to be read.

python -m benchmarks.audit DATA OUT_DIR --seed N
"""

import argparse
import random
from multiprocessing import Pool
from pathlib import Path

from benchmarks import runs
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.session import steps_of

DRAWN = 30
LONG = 50  # steps
BEFORE, AFTER = 40, 15  # steps shown around an alert


def alerts_of(run):
    return [alert for record in scan(run.events(), idle=1, now=0) for alert in record.alerts if alert.kind == "stuck"]


def shortened(run, first, last):
    for step in steps_of(run.events()):
        if first <= step.number <= last:
            flag = "FAILED " if step.result.failure else ""
            call = " ".join((step.summary if step.subject in step.targets else step.subject).split())[:160]
            result = f"{flag}#{(step.result.digest or '')[:4]} {step.result.headline}"
            yield f"{step.number} [{step.operation}] {call} => {result}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    arguments = parser.parse_args()
    real = runs.corpus(arguments.data, arguments.unpacked) + runs.studied(arguments.data)
    with Pool() as pool:
        alerts = dict(zip(real, pool.map(alerts_of, real, 8), strict=True))
    chance = random.Random(arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    raised = [(run, alert) for run in real for alert in alerts[run]]
    for number, (run, alert) in enumerate(chance.sample(raised, DRAWN), 1):
        lines = [
            str(run.path),
            f"Step {alert.step}: {alert.why}",
            *shortened(run, alert.step - BEFORE, alert.step + AFTER),
        ]
        (arguments.out / f"alert-{number:02}.txt").write_text("\n".join(lines))
    quiet = [run for run in real if run.outcome == "fail" and run.steps >= LONG and not alerts[run]]
    for number, run in enumerate(chance.sample(quiet, DRAWN), 1):
        (arguments.out / f"quiet-{number:02}.txt").write_text("\n".join([str(run.path), *shortened(run, 1, run.steps)]))
    print(f"Drew {DRAWN} of {len(raised)} alerts, and {DRAWN} of {len(quiet)} long failed runs without one.")


if __name__ == "__main__":
    main()
