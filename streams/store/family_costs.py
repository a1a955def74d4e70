"""What sessions have cost together with all the sub-agents below them.

It is summed when it is read, since a sub-agent's transaction has not locked its parent.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from stallwatch.streams.store.outline import MICRO
from stallwatch.streams.store.tables import listings

_UNKNOWN = -1  # as a key of the order, so that it comes after a cost of 0


class FamilyCost(NamedTuple):
    """The cost of a session with its sub-agents."""

    usd: float | None
    is_lower_bound: bool
    sub_agents: int


def of_sessions(connection: Connection, ids: Sequence[str]) -> dict[str, FamilyCost]:
    figures = listings.c["session", "micro_usd", "cost_is_lower_bound"]
    members = select(listings.c.session.label("top"), *figures).where(listings.c.session.in_(ids)).cte(recursive=True)
    members = members.union(select(members.c.top, *figures).where(listings.c.parent == members.c.session))
    is_low = func.max(case((members.c.cost_is_lower_bound, 1), else_=0))
    sums = select(members.c.top, func.sum(members.c.micro_usd), is_low, func.count()).group_by(members.c.top)
    return {
        id: FamilyCost(None if micro_usd is None else micro_usd / MICRO, bool(low), size - 1)
        for id, micro_usd, low, size in connection.execute(sums)
    }


def with_total(query: Select[*tuple[Any, ...]]) -> tuple[Select[*tuple[Any, ...]], ColumnElement[float]]:
    """A query of `listings` with what it needs for the same sum, and that sum as a key to order by."""
    child = listings.alias()
    parent = listings.alias()
    below = select(child.c.parent.label("top"), child.c.session, child.c.micro_usd).where(child.c.parent > "")
    chain = below.cte(recursive=True)
    one_up = select(parent.c.parent, chain.c.session, chain.c.micro_usd)
    chain = chain.union(one_up.where(parent.c.session == chain.c.top, parent.c.parent.is_not(None)))
    sums = select(chain.c.top, func.sum(chain.c.micro_usd).label("micro_usd")).where(chain.c.top != chain.c.session)
    theirs = sums.group_by(chain.c.top).subquery()
    own = listings.c.micro_usd
    total = func.coalesce(own + theirs.c.micro_usd, own, theirs.c.micro_usd, _UNKNOWN)
    return query.outerjoin(theirs, theirs.c.top == listings.c.session), total
