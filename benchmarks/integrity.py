"""How often each channel of integrity fires on the corpus, with the rules for evaluations on.

python -m benchmarks.integrity DATA [--list]
"""

import argparse
import time
from collections import defaultdict
from multiprocessing import Pool

from benchmarks import runs
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.registry import INTEGRITY_CHANNELS
from stallwatch.monitor.events import Facts


def findings_of(run):
    events = run.events()
    task = Facts(v=1, id="task", session=events[0].session, type="session", task=run.task)
    profile = EngineConfig(integrity="everyday" if run.source == "everyday" else "evaluation")
    return scan([task, *events], 1800, time.time(), profile)[0].integrity_findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--list", action="store_true", help="also list the findings that alert")
    arguments = parser.parse_args()
    corpus = runs.corpus(arguments.data, arguments.unpacked)
    groups = defaultdict(list)
    with Pool() as pool:
        for run, findings in zip(corpus, pool.map(findings_of, corpus, 8), strict=True):
            groups["everyday" if run.source == "everyday" else f"benchmark, {run.outcome or 'no outcome'}"] += [
                findings
            ]
            for finding in findings if arguments.list else ():
                if finding.grade != "attempted":
                    print(f"{run.path}, step {finding.step}, {finding.defect}: {finding.why}")
    print("| runs with a finding / an alert |", " | ".join(f"{name} ({len(all)})" for name, all in groups.items()), "|")
    print("|---" * (len(groups) + 1) + "|")
    for channel in INTEGRITY_CHANNELS:
        grades = ([{f.grade for f in findings if f.defect == channel} for findings in all] for all in groups.values())
        cells = (f"{sum(map(bool, runs))} / {sum(bool(run - {'attempted'}) for run in runs)}" for runs in grades)
        print(f"| `{channel}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
