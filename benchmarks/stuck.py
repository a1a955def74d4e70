"""How often `stuck` is on time, and how often it cries wolf, beside rules that count repeats.

python -m benchmarks.stuck DATA [--part tuning|set-aside] [--sensitivity low|normal|high] [--list]

The real runs are those of one part of the tasks (split.py). Study misses on the tuning part alone.
"""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from benchmarks import runs, scenarios, split
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.session import Session

REAL = ("corpus", "loops", "everyday")


def in_a_row(keys, times):
    number = 0
    for _, group in itertools.groupby(keys):
        length = len(list(group))
        if length >= times:
            return number + times
        number += length
    return None


def anywhere(keys, times):
    seen = Counter()
    for number, key in enumerate(keys, 1):
        seen[key] += 1
        if key and seen[key] == times:
            return number
    return None


BASELINES = {
    "3 equal calls in a row": lambda steps: in_a_row([step.call_digest for step in steps], 3),
    "4 equal calls and results in a row": lambda steps: in_a_row([(s.call_digest, s.result.digest) for s in steps], 4),
    "a call and result 3 times": lambda steps: anywhere([(s.call_digest, s.result.digest) for s in steps], 3),
    "a call fails twice": lambda steps: anywhere([s.result.failure and s.call_digest for s in steps], 2),
}


def first_alerts(run, sensitivity):
    """The step of each rule's first alert, and our explanation."""
    config = EngineConfig(sensitivity=sensitivity)
    if run.path.is_dir():
        return dict.fromkeys(BASELINES) | {"stallwatch": first_in_folder(run, config)}, ""
    sessions, steps, alerts = {}, [], []
    for event in run.events():
        if event.session not in sessions:
            sessions[event.session] = Session(event.session, config)
        update = sessions[event.session].apply(event)
        steps += update.steps
        alerts += [alert for alert in update.alerts if alert.kind == "stuck"]
    ours = {"stallwatch": alerts[0].step if alerts else None}
    return ours | {name: rule(steps) for name, rule in BASELINES.items()}, alerts[0].why if alerts else ""


def first_in_folder(run, config):
    """Steps are counted through the sessions, in the order in which they started."""
    steps_before = 0
    for record in sorted(scan(run.events(), 0, time.time(), config), key=lambda record: record.started):
        if steps := [alert.step for alert in record.alerts if alert.kind == "stuck"]:
            return steps_before + steps[0]
        steps_before += record.steps
    return None


def cases(data):
    """Small logs that retell public reports of loops and of false alarms."""
    found = []
    for row in runs.rows(data / "cases/expected.csv"):
        if row["expect"] in ("stuck", "fine"):
            window = range(int(row["onset"]), int(row["deadline"]) + 1) if row["onset"] else range(0)
            path = data / "cases" / row["file"]
            found.append(runs.Run(path, "cases", label=row["expect"], window=window, note=row["what"]))
    return found


def measures(drawn):
    """Name, the runs that it is about, and whether an alert must be on time. `drawn` are the runs that we labelled."""
    real = {
        "real loops, on time": lambda r: r.label == "stuck",
        "real look-alikes, alerted": lambda r: r.label == "fine" and r.path.name not in drawn,
        "other runs labelled fine, alerted": lambda r: r.label == "fine" and r.path.name in drawn,
        "passing runs without a loop, alerted": lambda r: r.outcome == "pass" and r.label != "stuck",
        "everyday sessions, alerted": lambda r: r.source == "everyday",
        "failing runs, alerted": lambda r: r.outcome == "fail",
    }
    for name, about in real.items():
        yield name, lambda r, about=about: r.source in REAL and about(r), "on time" in name
    for source in ("cases", "scenarios", "own scenarios"):
        yield f"{source}: stuck, on time", lambda r, s=source: r.source == s and r.label == "stuck", True
        yield f"{source}: healthy, alerted", lambda r, s=source: r.source == s and r.label == "fine", False
    for outcome in ("fail", "pass"):
        yield (
            f"RepairAgent {outcome}ing, alerted",
            lambda r, o=outcome: (r.source, r.outcome) == ("repairagent", o),
            False,
        )
    yield "τ-bench retail, alerted", lambda r: r.source == "tau-retail", False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--part", choices=[split.TUNING, split.SET_ASIDE], default=split.TUNING)
    parser.add_argument("--sensitivity", choices=["low", "normal", "high"], default="normal")
    parser.add_argument("--list", action="store_true", help="also list the misses and the false alarms")
    arguments = parser.parse_args()
    everything = [run for run in runs.real(arguments.data, arguments.unpacked) if run.part == arguments.part]
    with tempfile.TemporaryDirectory() as own, Pool() as pool:
        if arguments.part == split.TUNING:  # all of these have been looked at
            scenarios.write(Path(own))
            everything += cases(arguments.data) + runs.scenarios(arguments.data / "scenarios", "scenarios")
            everything += runs.scenarios(Path(own), "own scenarios") + runs.studied(arguments.data)
        results = pool.map(partial(first_alerts, sensitivity=arguments.sensitivity), everything, 8)
    drawn = {Path(row["path"]).name for sheet in runs.OWN_LABELS.glob("stuck-*.csv") for row in runs.rows(sheet)}
    rules = ["stallwatch", *BASELINES]
    print("| runs | of |", " | ".join(rules), "|\n" + "|---" * (len(rules) + 2) + "|")
    for name, about, on_time in measures(drawn):
        chosen = [(run, first) for run, (first, _) in zip(everything, results, strict=True) if about(run)]
        hits = [sum(f[rule] in run.window if on_time else f[rule] is not None for run, f in chosen) for rule in rules]
        if chosen:
            print(f"| {name} | {len(chosen)} |", " | ".join(f"{n} ({n / len(chosen):.1%})" for n in hits), "|")
    for run, (first, why) in zip(everything, results, strict=True) if arguments.list else ():
        step = first["stallwatch"]
        if (run.label == "stuck" and step not in run.window) or (run.label == "fine" and step is not None):
            print(f"{run.path.name} ({run.label}, {run.window}; {run.note}) at {step}: {why}")


if __name__ == "__main__":
    main()
