"""How often `stuck` is on time, and how often it cries wolf, beside rules that count repeats.

python -m benchmarks.stuck DATA [--sensitivity low|normal|high] [--list]
"""

import argparse
import itertools
import tempfile
from collections import Counter
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from benchmarks import runs, scenarios
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.session import Session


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
    sessions, steps, alerts = {}, [], []
    for event in run.events():
        if event.session not in sessions:
            sessions[event.session] = Session(event.session, EngineConfig(sensitivity=sensitivity))
        update = sessions[event.session].apply(event)
        steps += update.steps
        alerts += [alert for alert in update.alerts if alert.kind == "stuck"]
    ours = {"stallwatch": alerts[0].step if alerts else None}
    return ours | {name: rule(steps) for name, rule in BASELINES.items()}, alerts[0].why if alerts else ""


def measures():
    """Name, the runs that it is about, and whether an alert must be on time."""
    for source in ("scenarios", "own scenarios"):
        yield f"{source}: stuck, on time", lambda r, s=source: r.source == s and r.label == "stuck", True
        yield f"{source}: healthy, alerted", lambda r, s=source: r.source == s and r.label == "fine", False
    real = {
        "real: stuck, on time": lambda r: r.label == "stuck",
        "real: fine, alerted": lambda r: r.label == "fine",
        "passing, alerted": lambda r: r.source == "corpus" and r.outcome == "pass",
        "everyday, alerted": lambda r: r.source == "everyday",
    }
    for name, about in real.items():
        yield name, lambda r, about=about: bool(r.task) and about(r), "on time" in name
    yield "failing, alerted", lambda r: r.source == "corpus" and r.outcome == "fail", False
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
    parser.add_argument("--sensitivity", choices=["low", "normal", "high"], default="normal")
    parser.add_argument("--list", action="store_true", help="also list the misses and the false alarms")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as own, Pool() as pool:
        scenarios.write(Path(own))
        everything = runs.scenarios(arguments.data / "scenarios", "scenarios")
        everything += runs.scenarios(Path(own), "own scenarios")
        everything += runs.corpus(arguments.data, arguments.unpacked) + runs.studied(arguments.data)
        results = pool.map(partial(first_alerts, sensitivity=arguments.sensitivity), everything, 8)
    rules = ["stallwatch", *BASELINES]
    print("| runs | of |", " | ".join(rules), "|\n" + "|---" * (len(rules) + 2) + "|")
    for name, about, on_time in measures():
        chosen = [(run, first) for run, (first, _) in zip(everything, results, strict=True) if about(run)]
        hits = [sum(f[rule] in run.window if on_time else f[rule] is not None for run, f in chosen) for rule in rules]
        print(f"| {name} | {len(chosen)} |", " | ".join(f"{n} ({n / len(chosen):.1%})" for n in hits), "|")
    for run, (first, why) in zip(everything, results, strict=True) if arguments.list else ():
        step = first["stallwatch"]
        if (run.label == "stuck" and step not in run.window) or (run.label == "fine" and step is not None):
            print(f"{run.path.name} ({run.label}, {run.window}; {run.note}) at {step}: {why}")


if __name__ == "__main__":
    main()
