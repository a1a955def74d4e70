"""Deletes old sessions, with their rows in every table that has a column `session`."""

from sqlalchemy import Select, case, delete, exists, func, select

from stallwatch.streams.database import Database
from stallwatch.streams.tables import events, job_notes, metadata, reports, sessions

AT_ONCE = 20  # families in a transaction, so that live sessions never wait for long


def forget(database: Database, before: float) -> int:
    """Takes each family whose sessions have all ended and had no event since `before`. Gives the number of sessions."""
    with database.transaction() as connection:
        roots = list(connection.scalars(_expired(before)))
    forgotten = 0
    for start in range(0, len(roots), AT_ONCE):
        some = sessions.c.root.in_(roots[start : start + AT_ONCE])
        with database.transaction(writes=True) as connection:
            members = connection.execute(
                select(sessions.c.id, sessions.c.root).where(some).order_by("id").with_for_update()
            )
            family_of = {id: root for id, root in members}
            still_expired = set(connection.scalars(_expired(before).where(some)))
            ids = [id for id, root in family_of.items() if root in still_expired]
            for table in reversed(metadata.sorted_tables):
                if "session" in table.c:
                    connection.execute(delete(table).where(table.c.session.in_(ids)))
            forgotten += connection.execute(delete(sessions).where(sessions.c.id.in_(ids))).rowcount
    with database.transaction(writes=True) as connection:
        # Reports of many sessions quote their logs too.
        connection.execute(delete(reports).where(reports.c.session.is_(None), reports.c.time < before))
        for table in (job_notes, reports):  # a job may have written of a session just after it went
            is_gone = table.c.session.is_not(None) & ~exists().where(sessions.c.id == table.c.session)
            connection.execute(delete(table).where(is_gone))
    return forgotten


def _expired(before: float) -> Select[str]:
    last = select(events.c.received).where(events.c.session == sessions.c.id).order_by(events.c.seq.desc()).limit(1)
    wanted = sessions.c.deadline.is_not(None) | (last.scalar_subquery() >= before)
    return select(sessions.c.root).group_by(sessions.c.root).having(func.max(case((wanted, 1), else_=0)) == 0)
