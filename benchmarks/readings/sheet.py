"""The sheets of answers in benchmarks/labels. Each line is one labeller's reading of one run."""

import time
from collections import defaultdict
from multiprocessing import Pool
from typing import NamedTuple

from benchmarks import runs
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS

QUESTIONS = (*DEFECTS, *CONTROL_PARTS)


class LabelledRun(NamedTuple):
    run: runs.Run
    chance: float
    """With which it was drawn."""
    answers: dict[str, list[frozenset[int]]]
    """By question, the steps that each labeller named. None are named for no, and an unclear answer is left out."""


def steps_in(answer):
    """
    >>> sorted(steps_in("3 7-9")), steps_in("no")
    ([3, 7, 8, 9], frozenset())
    """
    steps = set()
    for stretch in answer.split() if answer != "no" else ():
        first, _, last = stretch.partition("-")
        steps.update(range(int(first), int(last or first) + 1))
    return frozenset(steps)


def labelled(data, unpacked, part):
    listed = {run.path.relative_to(unpacked).as_posix(): run for run in runs.real(data, unpacked)}
    readings = defaultdict(list)
    for row in runs.rows(runs.OWN_LABELS / f"defects-{part}.csv"):
        readings[row["path"]].append(row)
    return [
        LabelledRun(listed.get(path) or runs.Run(data / path, "samples"), float(rows[0]["chance"]), _answers(rows))
        for path, rows in readings.items()
    ]


def record_of(run):
    """That of its main session."""
    return scan(run.events(), idle=1800, now=time.time())[0]


def with_records(cases):
    with Pool() as pool:
        return list(zip(cases, pool.map(record_of, [case.run for case in cases], 4), strict=True))


def _answers(rows):
    """A question that is newer than the sheet has no answers."""
    return {
        question: [steps_in(row[question]) for row in rows if row.get(question, "unclear") != "unclear"]
        for question in QUESTIONS
    }
