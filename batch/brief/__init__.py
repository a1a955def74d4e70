"""The brief: what a person with one minute should know of their agents' sessions.

It is made from the sessions' recaps (`batch/recap`), and needs no model. A sub-agent counts as part of the session that
started it, and history that a fork or a resumed session repeats counts once.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from stallwatch.batch.brief.families import Briefed, families_of
from stallwatch.batch.brief.period import Period
from stallwatch.batch.brief.recurring import gone, recurring, sessions_by_kind
from stallwatch.batch.brief.result import Brief
from stallwatch.batch.brief.sessions import needs_of, session_line
from stallwatch.batch.brief.waste import waste_of

__all__ = ["Brief", "Briefed", "Period", "make_brief"]


def make_brief(sessions: Iterable[Briefed], period: Period, late: Collection[str] = ()) -> Brief:
    """`late` are sessions from before the period that count as part of it, since they have only now arrived."""
    families = families_of(sessions)
    shown = [part for family in families if (part := family.between(period.since, late=late))]
    searched = [part for family in families if (part := family.between(period.failures_since, late=late))]
    earlier = []
    if period.before is not None:
        on_time = [family for family in families if family.id not in late]
        earlier = [part for family in on_time if (part := family.between(period.before, period.failures_since))]
    shown.sort(key=lambda family: family.active, reverse=True)
    costs = [family.cost_usd for family in shown if family.cost_usd is not None]
    needs = sorted(need for family in families for need in needs_of(family, period.now))
    first_need = {need.root: need.why for need in reversed(needs)}
    rejected = [sum(len(member.recap.rejected_replies) for member in family.members) for family in searched]
    return Brief(
        made=datetime.fromtimestamp(period.now, UTC),
        since=_time(period.since),
        failures_since=_time(period.failures_since),
        cost_usd=sum(costs) if costs else None,
        cost_is_lower_bound=bool(costs) and any(family.cost_is_lower_bound for family in shown),
        needs_you=[need.shown for need in needs],
        sessions=[session_line(family, first_need.get(family.id)) for family in shown],
        late=sum(family.id in late for family in shown),
        searched=len(searched),
        searched_before=len(earlier),
        failing_by_kind=sessions_by_kind(searched),
        recurring=recurring(searched, earlier),
        rejected_replies=sum(rejected),
        sessions_with_rejected_replies=sum(map(bool, rejected)),
        gone=gone(searched, earlier),
        waste=waste_of(shown),
    )


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
