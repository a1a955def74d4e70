"""How well `failure_risk` ranks one configuration's runs, what stopping on it saves, and whether budgets hold.

python -m benchmarks.forecast DATA
"""

import argparse
from collections import defaultdict
from statistics import fmean, median

from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from benchmarks import lessons, runs, ship
from stallwatch.monitor.risk.calibration import FAILURE, Healthy

STOPPED = 0.05  # of passing runs
BUDGET = 0.02


def folds(cases):
    """Each half of the tasks, by name, with the other to fit on."""
    for name in ("held-out", "tuning"):
        yield (
            name,
            [case for case in cases if runs.half(case.run.task) != name],
            [case for case in cases if runs.half(case.run.task) == name],
        )


def forecasts(model, cases):
    known = (case for case in cases if case.run.source == "corpus" and case.outcome and case.prefixes)
    return [(case, [model.risk(features) for features, _ in case.prefixes]) for case in known]


def within_configurations(scored):
    """The AUROC over the pairs of a failing and a passing run that share a configuration."""
    groups = defaultdict(list)
    for case, score in scored:
        groups[case.run.config].append((case.outcome.label, score))
    areas, pairs = [], []
    for group in groups.values():
        labels, scores = zip(*group, strict=True)
        if count := sum(labels) * (len(labels) - sum(labels)):
            areas.append(roc_auc_score(labels, scores))
            pairs.append(count)
    return fmean(areas, pairs)


def ranking(name, measured):
    for step in (5, 10, 20, None):
        running = [(case, risks[:step]) for case, risks in measured if len(risks) >= (step or 1)]
        ours = within_configurations((case, risks[-1]) for case, risks in running)
        steps = within_configurations((case, len(risks)) for case, risks in running)
        brier = fmean((risks[-1] - case.outcome.label) ** 2 for case, risks in running)
        share = fmean(case.outcome.label for case, _ in running)
        scores = " | ".join(f"{score:.3f}" for score in (ours, steps, brier, share * (1 - share)))
        print(f"| {name} | {step or 'last'} | {len(running)} | {scores} |")


def stopping(fitted, measured):
    """The share of passing runs stopped, and the tokens saved: of all, and of those that failing runs spent."""
    threshold = Healthy.of([max(scores) for case, scores in fitted if not case.outcome.label]).threshold(STOPPED)
    stopped, saved = [], []
    for case, scores in measured:
        spent = [tokens or 0 for _, tokens in case.prefixes]
        stop = next((at for at, score in enumerate(scores) if score > threshold), None)
        stopped += [stop is not None] * (not case.outcome.label)
        saved.append((case.outcome.label, 0 if stop is None else spent[-1] - spent[stop], spent[-1]))
    of_failing = [entry for entry in saved if entry[0]]
    shares = (sum(entry[1] for entry in some) / sum(entry[2] for entry in some) for some in (saved, of_failing))
    return " | ".join(f"{share:.1%}" for share in (fmean(stopped), *shares))


def by_steps(measured):
    return [(case, range(len(risks))) for case, risks in measured]


def false_alarms(cases):
    alerted = []
    for _, fitted, measured in folds(ship.healthy(cases)):
        threshold = Healthy.of([case.outcome.nearest for case in fitted]).threshold(BUDGET)
        alerted += [(len(case.prefixes), case.outcome.nearest > threshold) for case in measured]
    middle = int(median(steps for steps, _ in alerted))
    print("\n| healthy sessions | of | alerted | 95% of binomial draws |\n|---|---|---|---|")
    for name, least, most in (("all", 0, 1e9), (f"up to {middle} steps", 0, middle), ("longer", middle + 1, 1e9),
                              ("100 steps or more", 100, 1e9)):  # fmt: skip
        some = [alert for steps, alert in alerted if least <= steps <= most]
        low, high = binom.interval(0.95, len(some), BUDGET)
        print(f"| {name} | {len(some)} | {sum(some)} ({fmean(some):.1%}) | {low:.0f} to {high:.0f} |")


def report(cases):
    halves = {}
    for name, fitted, measured in folds(cases):
        model = ship.fitted(fitted).models[FAILURE]
        halves[name] = forecasts(model, fitted), forecasts(model, measured)
    print("| half | step | runs | AUROC | of the step count | Brier | base rate |\n|---|---|---|---|---|---|---|")
    for name, (_, measured) in halves.items():
        ranking(name, measured)
    print("\n| half | stop on | passing runs stopped | tokens saved | of failing runs' |\n|---|---|---|---|---|")
    for name, (fitted, measured) in halves.items():
        print(f"| {name} | `failure_risk` | {stopping(fitted, measured)} |")
        print(f"| {name} | a step limit | {stopping(by_steps(fitted), by_steps(measured))} |")
    false_alarms(cases)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    report(lessons.cases(arguments.data, arguments.unpacked, with_prefixes=True))


if __name__ == "__main__":
    main()
