"""How well each planted defect is told from its look-alikes.

python -m benchmarks.planted DATA [--defect NAME]... [--misses]

Each defect is planted in 40 real runs, and an exempt look-alike in 40 others, in each part of the tasks. A hit is a
band of `warning` or worse, with a finding that names a planted step. The same code plants in both parts.
"""

import argparse
from collections import Counter
from functools import partial
from multiprocessing import Pool

from benchmarks import runs

from .planters import PLANTERS
from .trials import PARTS, Bed


def measure(corpus, defects, part):
    bed = Bed(corpus, part)
    return {defect: list(bed.trials(defect)) for defect in defects}, bed.left_out


def cells(trials, left_out):
    planted = sum(trial.planted for trial in trials)
    flagged = sum(trial.detected for trial in trials)
    hits = sum(trial.planted and trial.detected for trial in trials)
    figures = (hits, flagged), (hits, planted), (2 * hits, planted + flagged)
    shares = (f"{some / whole:.2f}" if whole else "–" for some, whole in figures)
    return [f"{planted} + {len(trials) - planted}", str(left_out), *shares]


def table(defects, results):
    columns = [name for part in PARTS for name in (f"{part}: runs", "left out", "precision", "recall", "F1")]
    print("| planted defect |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for defect in defects:
        row = [cell for trials, left_out in results for cell in cells(trials[defect], left_out[defect])]
        print(f"| `{defect}` |", " | ".join(row), "|")


def misses(trials):
    totals = Counter(trial.form for trial in trials)
    for form, total in totals.items():
        if wrong := [trial for trial in trials if trial.form == form and trial.detected != trial.planted]:
            print(f"{wrong[0].defect}, {form}: {len(wrong)} of {total} {'missed' if wrong[0].planted else 'flagged'}")
        for trial in wrong:
            shown = trial.record.defects[trial.defect]
            evidence = f"evidence {shown.evidence:.2f}, band {shown.band}" if shown.observable else "unobservable"
            print(f"  {trial.task} ({trial.record.harness}): {evidence}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--defect", action="append", choices=PLANTERS, metavar="NAME", help="only this one")
    parser.add_argument("--misses", action="store_true", help="list the tuning part's errors instead")
    arguments = parser.parse_args()
    defects = arguments.defect or PLANTERS
    on_part = partial(measure, runs.corpus(arguments.data, arguments.unpacked), defects)
    if arguments.misses:
        for trials in on_part("tuning")[0].values():
            misses(trials)
    else:
        with Pool(len(PARTS)) as pool:
            table(defects, pool.map(on_part, PARTS))


if __name__ == "__main__":
    main()
