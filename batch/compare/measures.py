"""Outcome, defects and cost, and how each changed."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from math import isfinite
from operator import itemgetter

import numpy as np

from stallwatch.batch.compare.precision import Precision
from stallwatch.batch.compare.result import Example, MeasureChange, Unit
from stallwatch.batch.compare.shuffling import Design
from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import LEVEL, holm
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.run_tags import REWARD

EXAMPLES = 2
PASS_RATE = "pass_rate"
Sides = tuple[Sequence[Run], Sequence[Run]]


@dataclass(frozen=True)
class Measure:
    """A number that each run may have, and by which two groups of runs are compared."""

    read: Callable[[Run], float | None]
    unit: Unit
    size: float
    """The least worsening that matters: a difference for shares and scores, and else a part of A's mean."""
    worsening: int = 1
    """-1 where less is worse."""
    gated: bool = True
    needs_log: bool = True

    def of(self, run: Run) -> float | None:
        """None where it is unknown."""
        return self.read(run) if run.has_log or not self.needs_log else None


def _in_band(defect: str, run: Run) -> bool | None:
    return run.record.defect(defect).in_band


def _passed(run: Run) -> bool | None:
    return run.record.outcome == "pass" if run.record.outcome else None


def _reward(run: Run) -> float | None:
    try:
        reward = float(run.record.tags.get(REWARD, "nan"))
    except ValueError:
        return None
    return reward if isfinite(reward) else None


MEASURES = {
    PASS_RATE: Measure(_passed, "share", 0.05, worsening=-1, needs_log=False),
    "reward": Measure(_reward, "score", 0.05, worsening=-1, needs_log=False),
    "stuck": Measure(lambda run: run.was_stuck, "share", 0.05),
    "cost_usd": Measure(lambda run: None if run.record.unpriced_models else run.record.cost_usd, "usd", 0.2),
    "tokens": Measure(lambda run: run.record.tokens.total, "count", 0.3),
    "steps": Measure(lambda run: run.record.steps, "count", 0.3),
    # It averages whatever parts a log shows, so it can move though the agent has not.
    "pb": Measure(lambda run: run.record.pb, "score", 0.03, worsening=-1, gated=False),
    **{defect: Measure(partial(_in_band, defect), "share", 0.1) for defect in DEFECTS},
}


@dataclass(frozen=True)
class Tested:
    """A measure's change, with what the gate needs to judge it."""

    change: MeasureChange
    varies: bool
    """One that is the same in every run is no test, and must not weaken the others."""
    p_worse: float
    p_better: float
    least_p: float
    """What `p_worse` would be if every run of B were worse than every run of A."""
    precision: Precision | None
    """None where a side has one task."""


def measure_changes(runs: Sides, logged: Sides, named: Collection[str], seed: int) -> dict[str, Tested]:
    """Each measure that both sides tell. `named` are those that the user gates."""
    sides = {name: logged if measure.needs_log else runs for name, measure in MEASURES.items()}
    if "reward" not in named and all(_reward(run) in (None, 0, 1) for side in runs for run in side):
        del sides["reward"]  # it would only repeat the pass rate
    tested = {}
    for name, (a, b) in sides.items():
        if test := _test(name, a, b, seed):
            tested[name] = test
    for name, p in holm({name: test.change.p for name, test in tested.items() if test.varies}).items():
        tested[name].change.adjusted_p = p
        tested[name].change.significant = p <= LEVEL
    return tested


def gates_in(texts: Sequence[str]) -> dict[str, float | None]:
    """What `--gate` takes: each measure with its size, or with None for the usual one.

    >>> gates_in(["pass_rate=0.1,stuck", "cost-usd = 25%"])
    {'pass_rate': 0.1, 'stuck': None, 'cost_usd': 0.25}
    """
    gates: dict[str, float | None] = {}
    for term in (term for text in texts for term in text.split(",")):
        name, equals, size = (part.strip() for part in term.partition("="))
        name = name.lower().replace("-", "_")
        if name not in MEASURES:
            raise UserError(f"--gate {term}: the measures are {', '.join(MEASURES)}.")
        given = _size_in(size)
        if equals and (given is None or (given > 1 and MEASURES[name].unit in ("share", "score"))):
            raise UserError(f"--gate {term}: a size is written as 0.1 or 10%.")
        gates[name] = given
    return gates


def _size_in(text: str) -> float | None:
    found = re.fullmatch(r"(?P<number>[0-9]{1,6}|[0-9]{0,6}\.[0-9]+) ?(?P<percent>%)?", text)
    if not found:
        return None
    number = float(found["number"])
    return number / 100 if found["percent"] else number


def _known(measure: Measure, runs: Sequence[Run]) -> list[tuple[Run, float]]:
    values = ((run, measure.of(run)) for run in runs)
    return [(run, float(value)) for run, value in values if value is not None]


def _test(name: str, a: Sequence[Run], b: Sequence[Run], seed: int) -> Tested | None:
    measure = MEASURES[name]
    known_a = _known(measure, a)
    known_b = _known(measure, b)
    if not known_a or not known_b:
        return None
    design = Design([run.task for run, _ in known_a], [run.task for run, _ in known_b])
    values = np.array([value for _, value in known_a + known_b])
    # A second column, in which every run of B is worse, gives the least p that these runs allow.
    all_worse = np.repeat([0, measure.worsening], [len(known_a), len(known_b)])
    means = design.means(np.column_stack([values, all_worse]), seed)
    worse = bool(measure.worsening * (means.b[0] - means.a[0]) > 1e-12)
    change = MeasureChange(
        name=name,
        unit=measure.unit,
        **means.figures(0),
        p=means.p()[0],
        adjusted_p=1,
        significant=False,
        worse=worse,
        runs=(len(known_a), len(known_b)),
        examples=_worsened(known_a, known_b, measure.worsening) if worse else [],
    )
    precision = None
    if means.error is not None:
        precision = Precision(float(means.error[0]), means.tasks, min(change.runs), measure.unit == "share")
    if precision and precision.is_share:
        low, high = np.clip(change.difference + np.array([-1, 1]) * precision.reach(), -1, 1).round(6).tolist()
        change.interval = (low, high)
    p_worse, least_p = means.p(measure.worsening).tolist()
    p_better = float(means.p(-measure.worsening)[0])
    return Tested(change, bool(np.ptp(values)), p_worse, p_better, least_p, precision)


def _worsened(a: list[tuple[Run, float]], b: list[tuple[Run, float]], worsening: int) -> list[Example]:
    """B's runs that are worst against A's on the same task, or else against A's mean."""
    usual = float(np.mean([value for _, value in a]))
    by_task = {run.task: value for run, value in a}
    losses = [(worsening * (value - by_task.get(run.task, usual)), run.record) for run, value in b]
    worst = nlargest(EXAMPLES, losses, key=itemgetter(0))
    return [Example(side="B", session=record.session, source=record.source) for loss, record in worst if loss > 0]
