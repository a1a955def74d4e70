"""What the sessions that were stuck on a day have spent."""

from dataclasses import dataclass, field

from sqlalchemy import Double, case, cast, func, select

from stallwatch.monitor.merge.spend import NANO
from stallwatch.monitor.record import Alert
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.outline import ENDED
from stallwatch.streams.store.tables import alerts, listings, requests, sessions, steps


@dataclass
class StuckSession:
    """A session that has been stuck at some time, and that is live or was active on the day."""

    id: str
    began: float
    alerts: list[Alert] = field(default_factory=list)
    """All of its alerts, of any kind."""
    usd_on_the_day: float = 0
    last_day: str | None = None
    """The day of its last model request. None if it has none of its own."""


def stuck_sessions(database: Database, day: str, midnight: float) -> list[StuckSession]:
    """`midnight` is the time at which the day began. The demo's sessions are left out."""
    is_recent = (listings.c.rank > ENDED) | ((listings.c.rank == ENDED) & (listings.c.active >= midnight))
    is_real = listings.c.harness.is_distinct_from("demo")
    stuck = select(listings.c.session).where(is_recent, is_real, listings.c.alerts.contains(" stuck "))
    raised = select(alerts.c.session, alerts.c.body, sessions.c.began).join(sessions, sessions.c.id == alerts.c.session)
    cost_on_the_day = func.sum(case((requests.c.day >= day, cast(requests.c.cost, Double)), else_=0))
    spent = select(requests.c.session, cost_on_the_day, func.max(requests.c.day)).where(requests.c.session.in_(stuck))
    found: dict[str, StuckSession] = {}
    with database.transaction() as connection:
        for id, body, began in connection.execute(raised.where(alerts.c.session.in_(stuck))):
            found.setdefault(id, StuckSession(id, began)).alerts.append(Alert.model_validate_json(body))
        for id, nano_usd, last_day in connection.execute(spent.group_by(requests.c.session)):
            if id in found:
                found[id].usd_on_the_day = (nano_usd or 0) / NANO
                found[id].last_day = last_day
    return list(found.values())


def usd_before(database: Database, session: str, numbers: range, time: float) -> float | None:
    """What these steps had cost by that time. None if they were all over by then."""
    is_among = (steps.c.session == session) & steps.c.number.between(numbers.start, numbers.stop - 1)
    at_first_step = select(func.coalesce(steps.c.usd_before, 0)).where(is_among).order_by(steps.c.number).limit(1)
    with database.transaction() as connection:
        at_that_time: float | None = connection.scalar(at_first_step.where(steps.c.happened >= time))
        if at_that_time is None:
            return None
        at_start: float = connection.scalars(at_first_step).one()
    return at_that_time - at_start
