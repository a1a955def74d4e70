"""How far the engine has come with a session's events."""

from sqlalchemy import select

from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import events


def is_analysed(database: Database, session: str, event: str) -> bool:
    """Whether the journal has all that follows from the event with this id."""
    query = select(events.c.seq).where(events.c.session == session, events.c.id == event)
    with database.transaction() as connection:
        return connection.scalar(query) is not None
