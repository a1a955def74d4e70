"""Did the signals help? Compares the sessions that got them with those that were drawn to be left alone.

The groups are compared from the moment at which a rule first called for a signal. A family counts once, in the group
that it was drawn for, whether or not the signal arrived. Each mode and share has a comparison of its own.

Shares have Newcombe's interval. Means have Student's, on the larger of Welch's and the pooled error. All are widened
by Bonferroni's rule, so that they hold together at 95%, for one look.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.stats import DIGITS, mean_difference_interval, share_difference_interval
from stallwatch.monitor.record import Summary, Trial

FEWEST = 20  # in each group
ERROR = 0.05  # for all measures together


class Group(BaseModel):
    """The steered or the held-out sessions, on one measure."""

    sessions: int
    """Those for which the measure is known."""
    value: float | None


class Difference(BaseModel):
    """How the two groups differ on one measure."""

    steered: Group
    held_out: Group
    difference: float | None
    """Steered less held out."""
    interval: tuple[float, float] | None
    verdict: Literal["better", "worse", "no clear difference", "too few to tell"]


class HoldoutComparison(BaseModel):
    """The steered sessions against the held-out ones, for one mode and one share of holdouts."""

    v: Literal[1] = 1
    mode: str
    share: float
    steered: int
    held_out: int
    running: int
    """They count with what they have done so far: leaving them out would leave out the longest loops."""
    measures: dict[str, Difference]


@dataclass(frozen=True)
class _Family:
    """A family is drawn as one, so it counts once."""

    session: Summary
    """The member that a rule first called for."""
    trial: Trial
    root: Summary


def _passed(family: _Family) -> bool | None:
    return None if family.root.outcome is None else family.root.outcome == "pass"


def _since(now: float | None, then: float | None) -> float | None:
    return None if now is None else max(0, now - (then or 0))


_Measure = Callable[[_Family], float | None]
SHARES: dict[str, _Measure] = {
    "recovered": lambda family: family.trial.recovered,
    "passed": _passed,
}
COSTS: dict[str, _Measure] = {
    "steps": lambda family: family.session.steps - family.trial.step,
    "tokens": lambda family: _since(family.session.tokens.total, family.trial.tokens),
    "usd": lambda family: _since(family.session.cost_usd, family.trial.usd),
}
_LEVEL = ERROR / len(SHARES | COSTS)  # Bonferroni


def compare(sessions: Iterable[Summary]) -> list[HoldoutComparison]:
    """One for each mode and share that was in use: together, a change of share could pass for an effect."""
    by_id = {session.session: session for session in sessions}
    entered = [_Family(session, session.trial, _root(session, by_id)) for session in by_id.values() if session.trial]
    entered.sort(key=lambda family: family.trial.began)
    earliest = {family.root.session: family for family in reversed(entered)}
    by_setting = defaultdict(list)
    for family in earliest.values():
        by_setting[family.trial.mode, family.trial.share].append(family)
    return [_comparison(mode, share, families) for (mode, share), families in sorted(by_setting.items())]


def _root(session: Summary, by_id: dict[str, Summary]) -> Summary:
    visited = {session.session}
    while session.parent in by_id and session.parent not in visited:
        session = by_id[session.parent]
        visited.add(session.session)
    return session


def _comparison(mode: str, share: float, families: Sequence[_Family]) -> HoldoutComparison:
    steered = [family for family in families if not family.trial.held_out]
    held_out = [family for family in families if family.trial.held_out]
    return HoldoutComparison(
        mode=mode,
        share=share,
        steered=len(steered),
        held_out=len(held_out),
        running=sum(family.session.state == "running" for family in families),
        measures={
            name: _difference(_known(measure, steered), _known(measure, held_out), is_share=name in SHARES)
            for name, measure in (SHARES | COSTS).items()
        },
    )


def _known(measure: _Measure, families: Sequence[_Family]) -> list[float]:
    return [float(value) for value in map(measure, families) if value is not None]


def _group(values: list[float]) -> Group:
    return Group(sessions=len(values), value=round(fmean(values), DIGITS) if values else None)


def _difference(steered: list[float], held_out: list[float], is_share: bool) -> Difference:
    result = Difference(
        steered=_group(steered), held_out=_group(held_out), difference=None, interval=None, verdict="too few to tell"
    )
    if min(len(steered), len(held_out)) < FEWEST:
        return result
    interval_of = share_difference_interval if is_share else mean_difference_interval
    low, high = interval_of(held_out, steered, _LEVEL)
    result.difference = round(fmean(steered) - fmean(held_out), DIGITS)
    result.interval = round(low, DIGITS), round(high, DIGITS)
    if low <= 0 <= high:
        result.verdict = "no clear difference"
    elif is_share:
        result.verdict = "better" if low > 0 else "worse"
    else:
        result.verdict = "better" if high < 0 else "worse"
    return result
