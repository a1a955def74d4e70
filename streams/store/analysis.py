"""How far the engine has come with a session's events."""

from sqlalchemy import func, select

from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import events, sessions


def is_analysed(database: Database, session: str, event: str) -> bool:
    """Whether the journal has all that follows from the event with this id."""
    applied = select(func.coalesce(sessions.c.applied, sessions.c.seq)).where(sessions.c.id == session)
    is_applied = events.c.seq <= applied.scalar_subquery()
    query = select(events.c.seq).where(events.c.session == session, events.c.id == event, is_applied)
    with database.transaction() as connection:
        return connection.scalar(query) is not None
