"""How well recent outputs predict the next file that an agent opens: `python -m benchmarks.next_file DATA`.

It gives the share of first visits to a file that were among the top 3 unopened paths, ranked by their place in earlier
outputs. The intervals are by task, and nothing is fitted. The corpus has no repositories, so the predictor that uses
the dependency graph is not measured.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

from benchmarks import runs
from stallwatch.batch.attribution.action_level import ActionLevel, visits_of
from stallwatch.batch.runs.trajectory import Trajectory

TOP = 3


def visits_in(logged):
    events = logged.events()
    run = Trajectory.of(event for event in events if event.session == events[0].session)
    return list(visits_of(replace(run, facts=run.facts | {"task": logged.task}), TOP))


def cell(estimate):
    return f"{estimate.value:.3f}" + (" ({:.3f} to {:.3f})".format(*estimate.interval) if estimate.interval else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth run")
    arguments = parser.parse_args()
    groups = defaultdict(list)
    for logged in runs.corpus(arguments.data, arguments.unpacked)[:: arguments.every]:
        visits = visits_in(logged)
        for name in ("all", "everyday" if logged.source == "everyday" else f"benchmark, {logged.format}"):
            groups[name].append(visits)
    print("| runs | of | first visits | last output | last 5 outputs |\n|---|---|---|---|---|")
    for name, some in sorted(groups.items()):
        level = ActionLevel.of([visit for visits in some for visit in visits], TOP)
        cells = map(cell, level.accuracy.values())
        print(f"| {name} | {len(some):,} | {level.visits:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
