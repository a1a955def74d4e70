"""Whether the learner's risks match the labels that follow, also when labels are bad, and how river's learners do.

python -m benchmarks.calibration DATA

Each label is scored before it is learnt, and a row is the mean of several random splits and orders. The floor is the
ECE of a perfect forecaster on as many labels. It takes them as independent, so it is too low for labels of repetition,
which come by the run. The base rate is that of the scored labels, which no learner knows beforehand.

With --river, the refit and river's logistic regression get the same streams of labels and the same prior. Each
optimiser has the best of five rates, chosen in hindsight. The burst of yes uses up most tasks that have a repetition,
so that stream says little.
"""

import argparse
import random
from functools import partial
from statistics import fmean

from river import linear_model, optim

from benchmarks import lessons, runs, ship
from stallwatch.monitor.learning.learner import Learner
from stallwatch.monitor.learning.scoring import quality_of
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS

FIRST, AFTER_SWITCH = 300, 200
BURST = 100
RATES = (0.003, 0.01, 0.03, 0.1, 0.3)
ONLINE = {
    "SGD": optim.SGD,
    "AdaGrad": optim.AdaGrad,
    "Adam": optim.Adam,
}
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


def online_test_then_train(optimizer, start, before, scored):
    """With one of river's online learners in place of the refit. It starts from the same prior."""
    target = scored[0].target
    model = linear_model.LogisticRegression(optimizer.clone(), intercept_lr=0)  # the rows have a bias of their own
    model._weights.update(start.model(target).weights)
    forecast = []
    for lesson in before + scored:
        forecast.append(lesson.model_copy(update={"forecast": model.predict_proba_one(lesson.rows[-1])[True]}))
        for features in lesson.rows:
            model.learn_one(features, lesson.label, lesson.row_weight)
    return forecast[len(before) :]


def after(count):
    def stream(pool, chance):
        before, tasks = draw(pool, count, chance)
        return before, draw(pool, FIRST, chance, tasks)[0]

    return stream


def against_river(streams, orders):
    """The Brier score of each learner on the same streams. A family's rate is its best on average, in hindsight."""

    def briers(learn):
        drawn = ([stream(pool, random.Random(seed)) for seed in range(orders)] for pool, stream in streams.values())
        return [fmean(quality_of(learn(PRIORS, *labels)).brier for labels in some) for some in drawn]

    print(f"| learner | {' | '.join(streams)} | mean |\n{'|---' * (len(streams) + 2)}|")
    measured = {"the refit": briers(test_then_train)}
    for name, family in ONLINE.items():
        by_rate = {rate: briers(partial(online_test_then_train, family(rate))) for rate in RATES}
        best = min(by_rate, key=lambda rate: fmean(by_rate[rate]))
        measured[f"{name}, rate {best}"] = by_rate[best]
    for name, scores in measured.items():
        print(f"| {name} | {' | '.join(f'{score:.4f}' for score in (*scores, fmean(scores)))} |")


def hard_brier(before, scored):
    """Of saying 0 or 1 by the threshold, on evidence or on steps, that was best on the earlier labels."""
    name = "steps" if scored[0].target == FAILURE else "evidence"

    def errors(cut, among):
        return fmean((lesson.rows[-1][name] > cut) != lesson.label for lesson in among)

    return errors(min({lesson.rows[-1][name] for lesson in before}, key=lambda cut: errors(cut, before)), scored)


plain = after(FIRST)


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


def streams_of(cases):
    outcomes, repetitions = taught(cases, FAILURE), taught(cases, "duplicate_step")
    streams = {}
    for name, pool, agent in (("outcomes", outcomes, "codex"), ("repetition", repetitions, "repairagent")):
        streams[f"{name}: the first {FIRST}"] = (pool, after(0))
        streams[f"{name}: a switch"] = (pool, switch_to(agent))
        streams[f"{name}: a burst"] = (pool, burst_of(True))
    return streams


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--orders", type=int, default=10, help="random splits and orders of the labels")
    parser.add_argument("--river", action="store_true", help="compare the refit with river's online learners instead")
    arguments = parser.parse_args()
    cases = lessons.cases(arguments.data, arguments.unpacked)
    if arguments.river:
        against_river(streams_of(cases), arguments.orders)
    else:
        report(cases, arguments.orders)


if __name__ == "__main__":
    main()
