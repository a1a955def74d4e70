"""Scores records against the labelled runs.

A run stands for 1 / its chance of being drawn, and its readings share that weight. So where two labellers differ, a
band is half right. An interval holds 95% of the figures from tasks that are drawn again with replacement.
"""

import random
from collections import defaultdict
from statistics import fmean, quantiles
from typing import NamedTuple

from benchmarks.readings.fit import examples_of
from benchmarks.readings.sheet import QUESTIONS
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.findings import shown_by_default
from stallwatch.monitor.learning.scoring import quality_of

RESAMPLES = 2000


class Count(NamedTuple):
    """What one run adds to a share."""

    task: str
    above: float
    below: float


def share(counts):
    """With its interval, as a cell of a table.

    >>> share([Count("a", 1, 1), Count("b", 0, 3)]), share([])
    ('0.25 (0.00–1.00)', '–')
    """
    by_task = defaultdict(list)
    for count in counts:
        if count.below:
            by_task[count.task].append(count)
    totals = [(sum(count.above for count in own), sum(count.below for count in own)) for own in by_task.values()]
    if not totals:
        return "–"
    chance = random.Random(0)
    low, *_, high = quantiles([_ratio(chance.choices(totals, k=len(totals))) for _ in range(RESAMPLES)], n=40)
    return f"{_ratio(totals):.2f} ({low:.2f}–{high:.2f})"


def _ratio(totals):
    above, below = map(sum, zip(*totals, strict=True))
    return above / below


def _count(case, above, below):
    return Count(case.run.task or case.run.path.name, above / case.chance, below / case.chance)


def _yes(case, question):
    return fmean(map(bool, case.answers[question]))


def _findings(record, question):
    return [finding for finding in (*record.findings, *record.control_findings) if finding.defect == question]


def _is_flagged(record, question):
    """A defect is at `warning` or worse, or a part of control has a finding."""
    return record.defect(question).band != "none" if question in DEFECTS else bool(_findings(record, question))


def _rightness(case, finding):
    """The share of the labellers who named one of its steps."""
    steps = {finding.step, *finding.related}
    return fmean(not steps.isdisjoint(named) for named in case.answers[finding.defect])


def agreement(cases, question):
    """The share of the runs on which both readings say yes or both say no, and Cohen's kappa."""
    pairs = [tuple(map(bool, case.answers[question])) for case in cases if len(case.answers[question]) == 2]
    if not pairs:
        return "–"
    same = fmean(first == second for first, second in pairs)
    first, second = map(fmean, zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    return f"{same:.2f}" if by_chance == 1 else f"{same:.2f}, κ {(same - by_chance) / (1 - by_chance):.2f}"


def accuracy(scanned):
    """Yields a row for each question. A defect that a run's log cannot show counts as missed there."""
    yield "question", "runs", "with a yes", "flagged", "agreement", "precision", "recall", "F1"
    for question in QUESTIONS:
        answered = [(case, record) for case, record in scanned if case.answers[question]]
        judged = [(case, _yes(case, question), _is_flagged(record, question)) for case, record in answered]
        yield (
            f"`{question}`",
            len(judged),
            sum(yes > 0 for _, yes, _ in judged),
            sum(flagged for *_, flagged in judged),
            agreement([case for case, _ in answered], question),
            share(_count(case, yes * flagged, flagged) for case, yes, flagged in judged),
            share(_count(case, yes * flagged, yes) for case, yes, flagged in judged),
            share(_count(case, 2 * yes * flagged, yes + flagged) for case, yes, flagged in judged),
        )


def what_is_said(scanned):
    """Yields the rows on how much of what a person is told is right."""
    errors = []
    findings = []
    by_defect = []
    for case, record in scanned:
        for name in DEFECTS:
            if record.defect(name).band == "error" and case.answers[name]:
                errors.append(_count(case, _yes(case, name), 1))
        rightness = defaultdict(list)
        for finding in shown_by_default(record):
            if case.answers.get(finding.defect):
                rightness[finding.defect].append(_rightness(case, finding))
        for own in rightness.values():
            findings += [_count(case, right, 1) for right in own]
            by_defect.append(_count(case, fmean(own), 1))
    yield "what is said", "labelled", "right"
    yield "`error` bands", len(errors), share(errors)
    yield "findings that are shown by default", len(findings), share(findings)
    yield "the same, with those of one defect in one run counted as one", len(by_defect), share(by_defect)


def calibration(scanned):
    yield "defect", "runs", "ECE", "floor", "Brier", "base rate"
    for name in DEFECTS:
        shown = [(case, record) for case, record in scanned if record.defect(name).observable and case.answers[name]]
        if shown and shown[0][1].defect(name).is_calibrated:
            quality = quality_of([example for case, record in shown for example in examples_of(name, case, record)])
            scores = quality.ece, quality.ece_floor, quality.brier, quality.base_rate_brier
            yield f"`{name}`", len(shown), *(f"{score:.3f}" for score in scores)
