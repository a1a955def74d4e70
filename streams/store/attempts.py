"""The sessions of each job, as attempts at it. monitor/detectors/restarts explains the words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, delete, select

from stallwatch.monitor.detectors.restarts.attempt import Attempt, alert_id
from stallwatch.streams.store import bulk
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import alerts, attempts

_ATTEMPT = TypeAdapter(Attempt)
_LAST = (
    select(attempts.c.body)
    .where(attempts.c.job == bindparam("job"))
    .order_by(attempts.c.began.desc())
    .limit(bindparam("limit"))
)


def save_attempts(connection: Connection, by_session: Mapping[str, Attempt | None]) -> None:
    """None stands for a session that has turned out to be no attempt."""
    rows = [
        {"session": session, "job": attempt.job, "began": attempt.began, "body": _ATTEMPT.dump_json(attempt).decode()}
        for session, attempt in by_session.items()
        if attempt
    ]
    bulk.replace(connection, attempts, rows)
    if others := [session for session, attempt in by_session.items() if attempt is None]:
        connection.execute(delete(attempts).where(attempts.c.session.in_(others)))


def last_attempts(database: Database, jobs: Iterable[str], limit: int) -> Iterator[list[Attempt]]:
    """Of each job. An index finds them, however many sessions there are."""
    with database.transaction() as connection:
        by_job = [connection.scalars(_LAST, {"job": job, "limit": limit}).all() for job in jobs]
    for bodies in by_job:
        yield [_ATTEMPT.validate_json(body) for body in bodies]


def restart_alerts(database: Database, sessions: Sequence[str]) -> dict[str, bool]:
    """For those of the sessions that have the alert, whether it has paged."""
    is_wanted = alerts.c.session.in_(sessions) & alerts.c.id.in_([alert_id(session) for session in sessions])
    with database.transaction() as connection:
        rows = connection.execute(select(alerts.c.session, alerts.c.paged).where(is_wanted))
        return {session: paged is not None for session, paged in rows}
