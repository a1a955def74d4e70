"""How many failing runs the shipped `failure_risk` stops, against a step limit, and whether false-alarm budgets hold.

python -m benchmarks.forecast DATA

It measures on the tasks that are set aside.

Each config with at least five passing runs gets the threshold that stops 5% of them. The earlier outcomes are those of
the same task under other configs, with the runs in a shuffled order.
"""

import argparse
from collections import defaultdict
from functools import partial
from multiprocessing import Pool
from statistics import fmean, median
from typing import NamedTuple

from scipy.stats import binom

from benchmarks import lessons, precedents, runs, split
from stallwatch.monitor.risk.calibration import FAILURE, shipped
from stallwatch.monitor.session import Session

STOPPED = 0.05  # of a configuration's passing runs
FEWEST_PASSES = 5  # for a configuration to have a threshold
BUDGET = 0.02


class Traced(NamedTuple):
    run: runs.Run
    rows: list[dict]
    """The forecast's features after each step."""
    nearest: float
    """How near it came to a `stuck` alert."""


def traced(run):
    session = Session("", lessons.WATCHING)
    rows = [session.risks.features(FAILURE) for event in run.events() for _ in session.apply(event).steps]
    return Traced(run, rows, session.conversation.stuck.closest_call)


def stopped(highest):
    """Of the failing runs, how many lie above their configuration's threshold, and how many there are."""
    by_config = defaultdict(lambda: defaultdict(list))
    for run, score in highest.items():
        by_config[run.config][run.outcome].append(score)
    above = []
    for scores in by_config.values():
        passing = sorted(scores["pass"], reverse=True)
        if len(passing) >= FEWEST_PASSES:
            above += [score > passing[int(STOPPED * len(passing))] for score in scores["fail"]]
    return f"{sum(above)} of {len(above)}"


def row(name, finished, added):
    risk = shipped().model(FAILURE).risk
    risks = {one.run: [risk(features | added(one.run)) for features in one.rows] for one in finished}
    brier = fmean((by_step[-1] - (run.outcome == "fail")) ** 2 for run, by_step in risks.items())
    in_loops = fmean(by_step[-1] for run, by_step in risks.items() if run.label == "stuck")
    highest = {run: max(by_step) for run, by_step in risks.items()}
    print(f"| {name} | {stopped(highest)} | {brier:.3f} | {in_loops:.2f} |")


def stopping(finished):
    known = precedents.features_by_run([one.run for one in finished])
    print("| stop on | failing runs stopped | Brier score | for runs in a real loop |\n|---|---|---|---|")
    row("`failure_risk`, as in `scan`", finished, lambda run: {})
    row("`failure_risk`, with earlier outcomes", finished, partial(dict.get, known))
    share = fmean(one.run.outcome == "fail" for one in finished)
    loops = [one.run.outcome == "fail" for one in finished if one.run.label == "stuck"]
    limit = stopped({one.run: len(one.rows) for one in finished})
    print(f"| a step limit; the true rates | {limit} | {share * (1 - share):.3f} | {sum(loops)} of {len(loops)} |")


def false_alarms(healthy):
    threshold = shipped().healthy.threshold(BUDGET)
    middle = int(median(len(one.rows) for one in healthy))
    print("\n| healthy sessions | of | alerted | 95% of binomial draws |\n|---|---|---|---|")
    for name, least, most in (("all", 0, 1e9), (f"up to {middle} steps", 0, middle), ("longer", middle + 1, 1e9)):
        some = [one.nearest > threshold for one in healthy if least <= len(one.rows) <= most]
        low, high = binom.interval(0.95, len(some), BUDGET)
        print(f"| {name} | {len(some)} | {sum(some)} ({fmean(some):.1%}) | {low:.0f} to {high:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    real = runs.real(arguments.data, arguments.unpacked)
    wanted = [run for run in real if run.part == split.SET_ASIDE and (run.outcome or run.source == "everyday")]
    with Pool() as pool:
        everything = [one for one in pool.map(traced, wanted, 8) if one.rows]
    stopping([one for one in everything if one.run.outcome])
    false_alarms([one for one in everything if one.run.outcome != "fail" and one.run.label != "stuck"])


if __name__ == "__main__":
    main()
