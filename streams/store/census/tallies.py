"""What one session adds to the fleet's figures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, get_args

from stallwatch.monitor.merge.spend import NANO, spent_in
from stallwatch.monitor.record import Alert, Band, Summary
from stallwatch.monitor.text import excerpt

FOREVER = 2.0**53
HOLD = 120  # seconds for which an alert stays visible however soon it resolves: two of Prometheus's default scrapes
RECENT = 3600  # seconds from its start for which an ended session still counts in the rates of defects
DIED_WITHIN = 900  # seconds for which a session that has died of an API error counts
DAY = 86_400  # seconds
POINT = 10**6  # parts of a score's point; sums of whole numbers do not drift
MAX_CONFIG = 120  # characters
UNNAMED = "(none)"
_RECENT_IN_STEPS_OF = 300  # seconds; the sessions that stop counting together share their rows
_BANDS = get_args(Band)

Key = tuple[str, ...]
"""The name of a figure, and then its labels."""


class Tally(NamedTuple):
    """An amount that counts towards a figure until some time."""

    until: float
    key: Key
    amount: float = 1


class PagedAlert(NamedTuple):
    """An alert that was seen live, with the time of that."""

    alert: Alert
    paged: float
    goes_on: bool

    @property
    def visible_until(self) -> float:
        return FOREVER if self.goes_on else math.ceil(self.paged + HOLD)


@dataclass(frozen=True)
class Countable:
    """All of a session that the fleet's figures depend on."""

    summary: Summary
    team: str
    """Empty if it has none."""
    began: float
    is_open: bool
    alerts: Sequence[PagedAlert]
    days: Mapping[str, dict[str, int]]
    """The sums of its requests."""


def tallies_of(session: Countable) -> Iterator[Tally]:
    # One with neither start nor step has no agent: it only carries the alert of a budget.
    if session.summary.started or session.summary.steps:
        yield from _of_its_work(session)
    yield from _of_its_alerts(session)
    for day, amounts in session.days.items():
        tokens, usd = spent_in(amounts)
        midnight = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() + DAY
        yield Tally(midnight, ("tokens", day, session.team), tokens or 0)
        yield Tally(midnight, ("nano_usd", day, session.team), round((usd or 0) * NANO))


def config_of(summary: Summary) -> str:
    return excerpt(summary.config or "", MAX_CONFIG) or UNNAMED


def _of_its_work(session: Countable) -> Iterator[Tally]:
    summary = session.summary
    config = config_of(summary)
    until = FOREVER if session.is_open else session.began - session.began % _RECENT_IN_STEPS_OF + RECENT
    yield Tally(until, ("recent", config))
    if summary.state != "ended":
        yield Tally(until, ("sessions", config, session.team, summary.state, _worst_band(summary)))
    for name, defect in summary.defects.items():
        if defect.observable:
            yield Tally(until, ("defects", config, name, defect.band))
    for name, score in (summary.dimensions | summary.control | {"pb": summary.pb}).items():
        if score is not None:
            yield Tally(until, ("scored", config, name))
            yield Tally(until, ("points", config, name), round(score * POINT))


def _of_its_alerts(session: Countable) -> Iterator[Tally]:
    visible_until: dict[str, float] = {}
    died_until = 0
    for one in session.alerts:
        alert = one.alert
        visible_until[alert.kind] = max(one.visible_until, visible_until.get(alert.kind, 0))
        if (alert.kind, alert.pattern, alert.resolved_step) == ("blocked", "api_error", None):
            died_until = max(died_until, math.ceil(one.paged + DIED_WITHIN))
    for kind, until in visible_until.items():
        yield Tally(until, ("alerting", config_of(session.summary), session.team, kind))
    blocked = session.summary.blocked
    if died_until and blocked and blocked.cause:
        yield Tally(died_until, ("api_errors", blocked.cause))


def _worst_band(summary: Summary) -> str:
    known = {defect.band for defect in (summary.stuck, *summary.defects.values()) if defect.observable}
    return max(known, key=_BANDS.index, default="unknown")
