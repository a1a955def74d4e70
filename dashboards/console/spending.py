"""What today has cost, and how much of that went into loops. Days are in UTC, as those of budgets are."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, Double, case, cast, func, select

from stallwatch.dashboards.console.laps import episode_of
from stallwatch.monitor.merge.spend import NANO, total
from stallwatch.monitor.record import Alert, Total
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.outline import ENDED
from stallwatch.streams.store.tables import alerts, listings, requests, sessions, steps


@dataclass(frozen=True)
class Spending:
    total: Total
    stuck_usd: float | None
    loops: int


def spending_today(journal: Journal, now: float) -> Spending:
    day, midnight = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d}", now - now % 86400
    today = total(day, journal.days(since=day).values())
    recent = (listings.c.rank > ENDED) | ((listings.c.rank == ENDED) & (listings.c.active >= midnight))
    is_real = listings.c.harness.is_distinct_from("demo")
    stuck = select(listings.c.session).where(recent, is_real, listings.c.alerts.contains(" stuck "))
    cost_today = func.sum(case((requests.c.day >= day, cast(requests.c.cost, Double)), else_=0))
    spent = select(requests.c.session, cost_today, func.max(requests.c.day)).where(requests.c.session.in_(stuck))
    raised = select(alerts.c.session, alerts.c.body, sessions.c.began).join(sessions, sessions.c.id == alerts.c.session)
    costs: dict[str, list[float]] = defaultdict(list)
    with journal.database.transaction() as connection:
        rows = connection.execute(spent.group_by(requests.c.session)).all()
        # A log that dates only its requests, or a fork that repeats them, has spent less today than its steps say.
        ceilings = {session: (nano or 0) / NANO for session, nano, _ in rows}
        over = {session for session, _, last_day in rows if last_day < day}
        for session, body, began in connection.execute(raised.where(alerts.c.session.in_(stuck))).all():
            alert = Alert.model_validate_json(body)
            if alert.kind == "stuck" and alert.cost and alert.label is not False and session not in over:
                before = 0 if began >= midnight else _cost_before(connection, session, alert, midnight)
                costs[session] += [] if before is None else [max(0, (alert.cost.usd or 0) - before)]
    usd = sum(min(sum(some), ceilings.get(session, 0)) for session, some in costs.items())
    return Spending(today, None if today.cost_usd is None else usd, sum(map(len, costs.values())))


def _cost_before(connection: Connection, session: str, alert: Alert, time: float) -> float | None:
    """None if the episode was over by then."""
    episode = episode_of(alert, 2**53)
    within = (steps.c.session == session) & steps.c.number.between(episode.start, episode.stop - 1)
    first = select(func.coalesce(steps.c.usd_before, 0)).where(within).order_by(steps.c.number).limit(1)
    later: float | None = connection.scalar(first.where(steps.c.happened >= time))
    return None if later is None else later - connection.scalars(first).one()
