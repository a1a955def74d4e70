"""Outcome, defects and cost, and which of their changes are regressions."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stallwatch.batch.compare.result import Example, MeasureChange, Unit
from stallwatch.batch.compare.shuffling import LEVEL, Design
from stallwatch.batch.runs import Run
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.record import DEFECTS

EXAMPLES = 2


@dataclass(frozen=True)
class Measure:
    of: Callable[[Run], float | None]
    unit: Unit
    size: float
    """The least worsening that matters: a difference for shares and scores, and else a part of A's mean."""
    worsening: int = 1
    """-1 where less is worse."""
    gated: bool = True


def _in_band(defect: str, run: Run) -> bool | None:
    return run.record.defects[defect].in_band


MEASURES = {
    "pass_rate": Measure(lambda run: run.record.outcome and run.record.outcome == "pass", "share", 0.05, -1),
    "stuck": Measure(lambda run: run.was_stuck, "share", 0.05),
    "cost_usd": Measure(lambda run: None if run.record.unpriced_models else run.record.cost_usd, "usd", 0.2),
    "tokens": Measure(lambda run: run.record.tokens.total, "count", 0.3),
    "steps": Measure(lambda run: run.record.steps, "count", 0.3),
    # It averages whatever parts a log shows, so it can move though the agent has not.
    "pb": Measure(lambda run: run.record.pb, "score", 0.03, -1, gated=False),
    **{defect: Measure(partial(_in_band, defect), "share", 0.1) for defect in DEFECTS},
}


@dataclass(frozen=True)
class _Tested:
    change: MeasureChange
    varies: bool
    """One that is the same in every run is no test, and must not weaken the others."""
    p_worse: float
    p_better: float


def changes(
    a: Sequence[Run], b: Sequence[Run], gates: Mapping[str, float | None] | None, seed: int
) -> list[MeasureChange]:
    tested = {name: found for name in MEASURES if (found := _test(name, a, b, seed))}
    real = {name: test for name, test in tested.items() if test.varies}
    for name, p in holm({name: test.change.p for name, test in real.items()}).items():
        real[name].change.adjusted_p, real[name].change.significant = p, p <= LEVEL
    if not gates:
        # Solving more tasks may take more steps and money, and that is no regression.
        solves_more = "pass_rate" in real and real["pass_rate"].p_better <= LEVEL
        gates = dict.fromkeys(["pass_rate"] if solves_more else [name for name in MEASURES if MEASURES[name].gated])
    for name in gates.keys() & tested.keys():
        tested[name].change.gate = MEASURES[name].size if gates[name] is None else gates[name]
    for name, p in holm({name: test.p_worse for name, test in real.items() if name in gates}).items():
        change = real[name].change
        least = (change.gate or 0) * (1 if change.unit in ("share", "score") else change.a)
        change.gate_p, change.regression = p, change.worse and p <= LEVEL and abs(change.difference) >= least
    return [test.change for test in tested.values()]


def gates_in(texts: Sequence[str]) -> dict[str, float | None]:
    """
    >>> gates_in(["pass_rate=0.1,stuck", "cost-usd = 25%"])
    {'pass_rate': 0.1, 'stuck': None, 'cost_usd': 0.25}
    """
    gates: dict[str, float | None] = {}
    for term in (term for text in texts for term in text.split(",")):
        name, equals, size = (part.strip() for part in term.partition("="))
        if (name := name.lower().replace("-", "_")) not in MEASURES:
            raise UserError(f"--gate {term}: the measures are {', '.join(MEASURES)}.")
        number = re.fullmatch(r"([0-9]{1,6}|[0-9]{0,6}\.[0-9]+) ?(%)?", size)
        gates[name] = given = float(number[1]) / (100 if number[2] else 1) if number else None
        if equals and (given is None or (given > 1 and MEASURES[name].unit in ("share", "score"))):
            raise UserError(f"--gate {term}: a size is written as 0.1 or 10%.")
    return gates


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """
    >>> holm({"a": 0.04, "b": 0.01, "c": 0.03})
    {'b': 0.03, 'c': 0.06, 'a': 0.06}
    """
    names = sorted(p_values, key=p_values.__getitem__)
    scaled = np.maximum.accumulate([p_values[name] * (len(names) - rank) for rank, name in enumerate(names)])
    return dict(zip(names, np.minimum(1, scaled).round(4).tolist(), strict=True))


def _test(name: str, a: Sequence[Run], b: Sequence[Run], seed: int) -> _Tested | None:
    measure = MEASURES[name]
    known_a, known_b = ([(run, float(v)) for run in runs if (v := measure.of(run)) is not None] for runs in (a, b))
    if not known_a or not known_b:
        return None
    design = Design([run.task for run, _ in known_a], [run.task for run, _ in known_b])
    values = np.array([[value] for _, value in known_a + known_b])
    means = design.means(values, seed)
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
    varies = design.is_enough and bool(np.ptp(values))
    return _Tested(change, varies, means.p(measure.worsening)[0], means.p(-measure.worsening)[0])


def _worsened(a: list[tuple[Run, float]], b: list[tuple[Run, float]], worsening: int) -> list[Example]:
    """B's runs that are worst against A's on the same task, or else against A's mean."""
    usual, by_task = float(np.mean([value for _, value in a])), {run.task: value for run, value in a}
    losses = [(worsening * (value - by_task.get(run.task, usual)), run.record) for run, value in b]
    worst = sorted(losses, key=lambda loss: -loss[0])[:EXAMPLES]
    return [Example(side="B", session=record.session, source=record.source) for loss, record in worst if loss > 0]
