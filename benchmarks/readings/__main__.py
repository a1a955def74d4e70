"""Draws runs to be labelled, and shows each as its labeller sees it.

python -m benchmarks.readings DATA draw tuning|set-aside
python -m benchmarks.readings DATA show NAME... [--width N]
"""

import argparse
from multiprocessing import Pool

from benchmarks import runs, split
from benchmarks.readings import draw, sheet
from benchmarks.readings.view import View


def strata_of(run):
    was_compacted = run.source == "everyday" and any(event.type == "compaction" for event in run.events())
    return draw.strata_of(run, sheet.record_of(run), was_compacted)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    runs.add_arguments(parser)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("draw").add_argument("part", choices=[split.TUNING, split.SET_ASIDE])
    show = actions.add_parser("show")
    show.add_argument("names", nargs="+", help="how the files' names begin")
    show.add_argument("--width", type=int, default=1, help="keeps this many times as much of each text")
    arguments = parser.parse_args()
    real = runs.real(arguments.data, arguments.unpacked)
    if arguments.action == "show":
        for run in real:
            if run.path.name.startswith(tuple(arguments.names)):
                print(run.path.name, *View(arguments.width).lines(run.events()), sep="\n")
        return
    candidates = [run for run in real if run.part == arguments.part and draw.is_unseen(run)]
    with Pool() as pool:
        strata = dict(zip(candidates, pool.map(strata_of, candidates, 8), strict=True))
    for run, chance in draw.drawn(strata):
        print(run.path.relative_to(arguments.unpacked).as_posix(), chance, sep="\t")


if __name__ == "__main__":
    main()
