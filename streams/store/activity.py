"""The sessions that have worked lately, for a brief."""

from typing import NamedTuple

from sqlalchemy import ScalarSelect, Table, false, func, select

from stallwatch.monitor.record import Alert, Summary
from stallwatch.streams.store.bulk import in_parts
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import alerts, attributions, bisections, job_notes, listings, sessions


class ActiveSession(NamedTuple):
    """A session with its alerts."""

    summary: Summary
    seq: int
    alerts: list[Alert]
    root: str
    active: float
    """When it was last heard from."""
    is_unknown: bool
    """The job that asks has never noted it."""
    bisection: str | None = None
    attribution: str | None = None
    """These two as `ReplayStore` has them."""


def last_active(database: Database) -> float | None:
    with database.transaction() as connection:
        latest: float | None = connection.scalar(select(func.max(listings.c.active)))
    return latest


def active_sessions(database: Database, since: float, most: int | None, job: str | None = None) -> list[ActiveSession]:
    """The whole families that have been heard from since then, or that `job` has never noted. The latest first."""
    is_noted = select(job_notes).where(job_notes.c.session == sessions.c.id, job_notes.c.job == job).exists()
    is_unknown = ~is_noted.correlate(sessions) if job else false()
    listed = sessions.join(listings, listings.c.session == sessions.c.id)
    roots = select(sessions.c.root).select_from(listed).where((listings.c.active >= since) | is_unknown).correlate(None)
    query = (
        select(sessions.c.summary, listings.c.title, sessions.c.seq, sessions.c.root, listings.c.active, is_unknown)
        .add_columns(_body(bisections), _body(attributions))
        .select_from(listed)
        .where(sessions.c.root.in_(roots))
        .order_by(listings.c.active.desc(), sessions.c.id)
        .limit(most)
    )
    with database.transaction() as connection:
        found = [
            ActiveSession(_summary(body, title), seq, [], root, active, bool(unknown), *results)
            for body, title, seq, root, active, unknown, *results in connection.execute(query)
        ]
        alerted = {one.summary.session: one for one in found if one.summary.alert_count}
        for some in in_parts(list(alerted)):
            raised = select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(some)).order_by("step", "id")
            for session, body in connection.execute(raised):
                alerted[session].alerts.append(Alert.model_validate_json(body))
    return found


def _body(results: Table) -> ScalarSelect[str]:
    return select(results.c.body).where(results.c.session == sessions.c.id).correlate(sessions).scalar_subquery()


def _summary(body: str, title: str | None) -> Summary:
    """One that an earlier release has stored lacks `asked`."""
    summary = Summary.model_validate_json(body)
    summary.asked = summary.asked or title
    return summary
