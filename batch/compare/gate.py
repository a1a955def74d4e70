"""Decides whether B is a regression from A.

The verdict is the first of these that holds:

1. `regression`: a gated measure is worse by its size or more, with a one-sided p of 0.05 or less.
2. `inconclusive`, with too little to judge by: not even a fall from all passing to all failing could have shown, or a
   measure that must be judged is unknown on a side.
3. `inconclusive`: the pass rate's interval reaches a fall of its size, or another gated measure is worse by its size
   but may be so by chance.
4. `no_regression`.

The pass rate has half of the 0.05 to itself, and the other gated measures share the rest by Holm's method. So the
number of runs that it takes to show a fall does not depend on how many defects the logs happen to show.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stallwatch.batch.compare.figures import movement, p_text, value
from stallwatch.batch.compare.measures import MEASURES, PASS_RATE, Tested
from stallwatch.batch.compare.result import Judgement, MeasureChange
from stallwatch.batch.stats import LEVEL, holm

Gates = Mapping[str, float | None]
"""The measures that can be a regression, each with its size, or None for the usual one."""

TOO_FEW = "It takes 4 tasks a side, or 6 that both sides have, or several runs of fewer."
FEWEST_PAIRED_RUNS = 6
ENOUGH_TASKS = 10  # a side, for a worsening of any measure to show
# A true change shows 4 times in 5 where it is this many times the reach of its interval.
_REACHES_TO_SHOW = 1.5


@dataclass(frozen=True)
class Outcomes:
    """How much the sides tell of their outcomes."""

    in_a: bool
    in_b: bool
    lacking: int
    """B's runs without an outcome, and those that B would have of the tasks that only A ran."""
    lacking_share: float
    """Of B, beyond the share that A lacks too."""


@dataclass(frozen=True)
class _Doubt:
    """A reason why the gate cannot pass, and how many runs a side would remove it."""

    reason: str
    runs_needed: int | None = None


def judge(tested: Mapping[str, Tested], named: Gates, outcomes: Outcomes) -> Judgement:
    """Also marks each measure's change with its gate, and with the p that decided it."""
    gates = named or _usual_gates(tested)
    gated = {name: test for name, test in tested.items() if name in gates}
    for name, test in gated.items():
        test.change.gate = MEASURES[name].size if gates[name] is None else gates[name]
    p_values = {name: test.p_worse for name, test in gated.items() if test.varies}
    for name, p in _adjusted(p_values, gated).items():
        _decide(gated[name], p)
    if any(test.change.regression for test in gated.values()):
        return Judgement(verdict="regression", regression=True)
    if lacks := list(_lacks(gated, p_values, named, outcomes)):
        return _inconclusive(lacks, regression=None)
    doubts = _doubts(gated, named, outcomes)
    return _inconclusive(doubts, regression=False) if doubts else Judgement(verdict="no_regression", regression=False)


def _doubts(gated: Mapping[str, Tested], named: Gates, outcomes: Outcomes) -> list[_Doubt]:
    """Why a regression is not ruled out. It marks the measures that are in doubt."""
    doubts = []
    for name, test in gated.items():
        doubt = _doubt_of_pass_rate(test, outcomes) if name == PASS_RATE else _doubt_of_other(test)
        if doubt:
            test.change.inconclusive = True
            doubts.append(doubt)
    if not named and PASS_RATE not in gated:
        reason = (
            "No run has an outcome, so a fall of the pass rate is not ruled out; --gate judges other measures alone."
        )
        doubts.append(_Doubt(reason))
    return doubts


def _usual_gates(tested: Mapping[str, Tested]) -> Gates:
    passes = tested.get(PASS_RATE)
    if passes and passes.p_better <= LEVEL:
        # Solving more tasks may take more steps and money, and that is no regression.
        _set_significance(passes.change, passes.p_better, passes.p_better)
        return {PASS_RATE: None}
    return {name: None for name, measure in MEASURES.items() if measure.gated}


def _adjusted(p_values: Mapping[str, float], gated: Mapping[str, Tested]) -> dict[str, float]:
    families = 2 if PASS_RATE in gated and len(gated) > 1 else 1
    own = holm({name: families * p for name, p in p_values.items() if name == PASS_RATE})
    others = holm({name: families * p for name, p in p_values.items() if name != PASS_RATE})
    return own | others


def _decide(test: Tested, gate_p: float) -> None:
    change = test.change
    change.gate_p = gate_p
    if change.worse:
        _set_significance(change, test.p_worse, gate_p)
        change.regression = change.significant and _is_large(change)


def _set_significance(change: MeasureChange, p: float, adjusted_p: float) -> None:
    change.p = p
    change.adjusted_p = adjusted_p
    change.significant = adjusted_p <= LEVEL


def _gate_as_difference(change: MeasureChange) -> float:
    size = change.gate or 0
    return size if change.unit in ("share", "score") else size * change.a


def _is_large(change: MeasureChange) -> bool:
    return change.worse and abs(change.difference) >= round(_gate_as_difference(change), 6)


def _lacks(
    gated: Mapping[str, Tested], p_values: Mapping[str, float], named: Gates, outcomes: Outcomes
) -> Iterator[_Doubt]:
    """Why the gate could not have failed, if it could not."""

    def could_show(name: str) -> bool:
        return _adjusted({**p_values, name: gated[name].least_p}, gated)[name] <= LEVEL

    if outcomes.in_a != outcomes.in_b and (not named or PASS_RATE in named):
        yield _Doubt(f"No run of {'B' if outcomes.in_a else 'A'} has an outcome, so the pass rate cannot be compared.")
    elif unknown := sorted(named.keys() - gated.keys()):
        yield _Doubt(f"The gate on {', '.join(unknown)} cannot fail, since a side's runs do not tell it.")
    elif PASS_RATE in gated and not could_show(PASS_RATE):
        too_few = "With so few outcomes, not even a fall from all passing to all failing could have shown."
        yield _Doubt(f"{movement(gated[PASS_RATE].change)}. {too_few} {TOO_FEW}", FEWEST_PAIRED_RUNS)
    elif not any(map(could_show, gated)):
        yield _Doubt(
            "With so few runs, no worsening could have shown. Ten tasks a side are enough for that.", ENOUGH_TASKS
        )
    elif blind := [name for name in named if gated[name].least_p > LEVEL]:
        yield _Doubt(f"Too few runs tell {', '.join(blind)} for any worsening to show. {TOO_FEW}", FEWEST_PAIRED_RUNS)


def _doubt_of_pass_rate(test: Tested, outcomes: Outcomes) -> _Doubt | None:
    change = test.change
    if _is_large(change):
        return _doubt_of_other(test)
    if not test.precision or not change.interval:
        return _Doubt(f"{movement(change)}, but one task tells nothing of others.")
    size = _gate_as_difference(change)
    deepest = -change.interval[0]
    if deepest > size:
        points = value(deepest, change.unit).rstrip("%")
        runs = test.precision.runs_for(size + change.difference)
        return _Doubt(f"{movement(change)}, but a fall of up to {points} points is not ruled out.", runs)
    if deepest + outcomes.lacking_share * change.b > size:
        lacking = f"{outcomes.lacking:,} of B's runs are missing or have no outcome"
        return _Doubt(f"{movement(change)}, but {lacking}, and they may have failed.")
    return None


def _doubt_of_other(test: Tested) -> _Doubt | None:
    change = test.change
    if not _is_large(change):
        return None
    runs = test.precision.runs_for(abs(change.difference) / _REACHES_TO_SHOW) if test.precision else None
    return _Doubt(f"{movement(change)}, which may be chance (adjusted p = {p_text(change.adjusted_p)}).", runs)


def _inconclusive(doubts: list[_Doubt], regression: bool | None) -> Judgement:
    needed = [doubt.runs_needed for doubt in doubts if doubt.runs_needed]
    reasons = [doubt.reason for doubt in doubts]
    return Judgement(
        verdict="inconclusive", regression=regression, reasons=reasons, runs_needed=max(needed, default=None)
    )
