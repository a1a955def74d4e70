"""Whether the online learner's risks match the labels that follow, also when labels are bad.

python -m benchmarks.calibration DATA
"""

import argparse
import random
from statistics import fmean

from benchmarks import lessons, runs, ship
from stallwatch.monitor.learning.learner import Learner
from stallwatch.monitor.learning.scoring import quality_of
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS

FIRST, AFTER_SWITCH = 300, 200
BURST = 100
COLUMNS = ("scored", "ECE", "floor", "Brier", "base rate", "hard threshold", "orders within 0.03")


def taught(cases, target):
    """Each label with its run."""
    if target == FAILURE:
        return [(case.run, case.outcome) for case in cases if case.run.source == "corpus" and case.outcome]
    return [(case.run, lesson) for case in cases for lesson in case.steps]


def draw(pool, count, chance, without=frozenset()):
    """That many labels of as few tasks as it takes, shuffled, and those tasks."""
    rank = {task: chance.random() for task in sorted({run.task for run, _ in pool})}
    drawn = sorted((pair for pair in pool if pair[0].task not in without), key=lambda p: rank[p[0].task])[:count]
    chance.shuffle(drawn)
    return [lesson for _, lesson in drawn], {run.task for run, _ in drawn}


def test_then_train(start, before, scored):
    learner = Learner(start, start, start.version)
    for lesson in before:
        learner.learn(lesson)
    return [learner.learn(lesson)[0] for lesson in scored]


def hard_brier(before, scored):
    """Of saying 0 or 1 by the threshold, on evidence or on steps, that was best on the earlier labels."""
    name = "steps" if scored[0].target == FAILURE else "evidence"

    def errors(cut, among):
        return fmean((lesson.rows[-1][name] > cut) != lesson.label for lesson in among)

    return errors(min({lesson.rows[-1][name] for lesson in before}, key=lambda cut: errors(cut, before)), scored)


def plain(pool, chance):
    before, tasks = draw(pool, FIRST, chance)
    return before, draw(pool, FIRST, chance, tasks)[0]


def switch_to(agent):
    def stream(pool, chance):
        new = [(run, lesson) for run, lesson in pool if (run.config or run.source).startswith(agent)]
        known, tasks = draw(new, AFTER_SWITCH, chance)
        scored, later_tasks = draw(new, FIRST, chance, tasks)
        old = [(run, lesson) for run, lesson in pool if not (run.config or run.source).startswith(agent)]
        return draw(old, FIRST, chance, later_tasks)[0] + known, scored

    return stream


def noisy(pool, chance):
    before, scored = plain(pool, chance)
    return [e.model_copy(update={"label": e.label != (chance.random() < 0.1)}) for e in before], scored


def burst_of(answer):
    def stream(pool, chance):
        before, tasks = draw(pool, FIRST, chance)
        burst, more = draw([pair for pair in pool if pair[1].label == answer], BURST, chance, tasks)
        return before + burst, draw(pool, FIRST, chance, tasks | more)[0]

    return stream


def row(name, start, pool, stream, orders):
    measured = []
    for seed in range(orders):
        before, scored = stream(pool, random.Random(seed))
        q = quality_of(test_then_train(start, before, scored))
        measured.append((q.labels, q.ece, q.ece_floor, q.brier, q.base_rate_brier, hard_brier(before, scored)))
    count, *scores = map(fmean, zip(*measured, strict=True))
    within = sum(ece - floor <= 0.03 for _, ece, floor, *_ in measured)
    cells = (name, f"{count:.0f}", *(f"{score:.3f}" for score in scores), f"{within} of {orders}")
    print(f"| {' | '.join(cells)} |", flush=True)


def report(cases, orders):
    tuning = [case for case in cases if runs.half(case.run.task) == "tuning"]
    held_out = [case for case in cases if runs.half(case.run.task) == "held-out"]
    outcomes, repetitions = taught(cases, FAILURE), taught(cases, "duplicate_step")
    print(f"| labels | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    row("outcomes, from a fit on other tasks", ship.fitted(tuning), taught(held_out, FAILURE), plain, orders)
    for name, pool, agents in (
        ("outcomes", outcomes, ("codex", "mini-swe-agent")),
        ("repetition", repetitions, ("repairagent", "openhands")),
    ):
        row(f"{name}, from the prior", PRIORS, pool, plain, orders)
        for agent in agents:
            row(f"{name}, 200 after a switch to {agent}", PRIORS, pool, switch_to(agent), orders)
        row(f"{name}, 10% of the first 300 wrong", PRIORS, pool, noisy, orders)
        for answer, word in ((True, "yes"), (False, "no")):
            row(f"{name}, after {BURST} of {word} in a row", PRIORS, pool, burst_of(answer), orders)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--orders", type=int, default=10, help="random splits and orders of the labels")
    arguments = parser.parse_args()
    report(lessons.cases(arguments.data, arguments.unpacked), arguments.orders)


if __name__ == "__main__":
    main()
