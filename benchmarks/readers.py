"""Whether every run of the corpus is read, with the number of steps that its manifest gives.

python -m benchmarks.readers DATA
"""

import argparse
from collections import Counter
from multiprocessing import Pool

from benchmarks import runs
from stallwatch.batch.scanning.scan import scan


def steps_in(run):
    return sum(record.steps for record in scan(run.events(), idle=1, now=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    everything = runs.corpus(arguments.data, arguments.unpacked) + runs.studied(arguments.data)
    with Pool() as pool:
        counted = dict(zip(everything, pool.map(steps_in, everything, 8), strict=True))
    equal = Counter(run.format for run, steps in counted.items() if steps == run.steps)
    print("| format | runs | equal |\n|---|---|---|")
    for format, total in sorted(Counter(run.format for run in everything).items()):
        print(f"| {format} | {total} | {equal[format]} |")
    for run, steps in counted.items():
        if steps != run.steps:
            print(f"{run.path}: {steps} steps, not {run.steps}")


if __name__ == "__main__":
    main()
