"""Did the signals help? Compares the sessions that got them with those that were drawn to be left alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean, variance
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.stats import DIGITS, wilson
from stallwatch.monitor.record import Summary, Trial

FEWEST = 20  # in each group
ERROR = 0.05  # for all measures together


class Group(BaseModel):
    sessions: int
    """Those for which the measure is known."""
    value: float | None


class Difference(BaseModel):
    steered: Group
    held_out: Group
    difference: float | None
    """Steered less held out."""
    interval: tuple[float, float] | None
    verdict: Literal["better", "worse", "no clear difference", "too few to tell"]


class HoldoutComparison(BaseModel):
    v: Literal[1] = 1
    mode: str
    share: float
    steered: int
    held_out: int
    running: int
    """They count with what they have done so far: leaving them out would leave out the longest loops."""
    measures: dict[str, Difference]


def _since(now: float | None, then: float | None) -> float | None:
    return None if now is None else max(0, now - (then or 0))


# Each takes the session that a rule first called for, its trial and its family's root.
_Measure = Callable[[Summary, Trial, Summary], float | None]
SHARES: dict[str, _Measure] = {
    "recovered": lambda _session, trial, _root: trial.recovered,
    "passed": lambda _session, _trial, root: None if root.outcome is None else root.outcome == "pass",
}
COSTS: dict[str, _Measure] = {
    "steps": lambda session, trial, _root: session.steps - trial.step,
    "tokens": lambda session, trial, _root: _since(session.tokens.total, trial.tokens),
    "usd": lambda session, trial, _root: _since(session.cost_usd, trial.usd),
}
_LEVEL = 1 - ERROR / 2 / len(SHARES | COSTS)  # Bonferroni


def compare(sessions: Iterable[Summary]) -> list[HoldoutComparison]:
    """One for each mode and share that was in use: together, a change of share could pass for an effect."""
    by_id = {session.session: session for session in sessions}
    entered = sorted(((s.trial, s) for s in by_id.values() if s.trial), key=lambda entry: entry[0].began)
    # A family is drawn as one, so it counts once.
    first = {_root(session, by_id).session: (session, trial) for trial, session in reversed(entered)}
    settings = defaultdict(list)
    for root, (session, trial) in first.items():
        settings[trial.mode, trial.share].append((session, trial, by_id[root]))
    return [_comparison(mode, share, units) for (mode, share), units in sorted(settings.items())]


def _root(session: Summary, by_id: dict[str, Summary]) -> Summary:
    passed = {session.session}
    while session.parent in by_id and session.parent not in passed:
        session = by_id[session.parent]
        passed.add(session.session)
    return session


def _comparison(mode: str, share: float, units: Sequence[tuple[Summary, Trial, Summary]]) -> HoldoutComparison:
    groups = [[unit for unit in units if unit[1].held_out == held_out] for held_out in (False, True)]
    measures = {}
    for name, measure in (SHARES | COSTS).items():
        steered, held_out = ([float(v) for unit in group if (v := measure(*unit)) is not None] for group in groups)
        measures[name] = _difference(steered, held_out, is_share=name in SHARES)
    running = sum(session.state == "running" for session, _, _ in units)
    return HoldoutComparison(
        mode=mode, share=share, steered=len(groups[0]), held_out=len(groups[1]), running=running, measures=measures
    )


def _difference(steered: list[float], held_out: list[float], is_share: bool) -> Difference:
    a, b = (Group(sessions=len(g), value=round(fmean(g), DIGITS) if g else None) for g in (steered, held_out))
    told = Difference(steered=a, held_out=b, difference=None, interval=None, verdict="too few to tell")
    if min(a.sessions, b.sessions) >= FEWEST:
        low, high = (_newcombe if is_share else _means)(steered, held_out)
        told.difference = round(fmean(steered) - fmean(held_out), DIGITS)
        told.interval = round(low, DIGITS), round(high, DIGITS)
        told.verdict = "no clear difference" if low <= 0 <= high else "better" if (low > 0) == is_share else "worse"
    return told


def _newcombe(a: list[float], b: list[float]) -> tuple[float, float]:
    """From the two Wilson intervals (Newcombe 1998, method 10)."""
    (below_a, above_a), (below_b, above_b) = _wilson(a), _wilson(b)
    middle = fmean(a) - fmean(b)
    return middle - hypot(below_a, above_b), middle + hypot(above_a, below_b)


def _wilson(values: list[float]) -> tuple[float, float]:
    """How far the interval reaches below and above the share."""
    share = fmean(values)
    middle, reach = wilson(share, len(values), NormalDist().inv_cdf(_LEVEL))
    return share - middle + reach, middle + reach - share


def _means(a: list[float], b: list[float]) -> tuple[float, float]:
    """Student's interval on the larger of Welch's error and the pooled one.

    Spend has a long tail, which a small holdout mostly misses; its own variance alone would then find harm in noise.
    """
    from scipy.stats import t

    own = variance(a) / len(a) + variance(b) / len(b)
    pooled = ((len(a) - 1) * variance(a) + (len(b) - 1) * variance(b)) / (len(a) + len(b) - 2)
    error = sqrt(max(own, pooled * (1 / len(a) + 1 / len(b))))
    reach, middle = float(t.ppf(_LEVEL, min(len(a), len(b)) - 1)) * error, fmean(a) - fmean(b)
    return middle - reach, middle + reach
