"""What a gateway asks to keep the number of open sessions within its limit."""

from sqlalchemy import func, select

from stallwatch.streams.store.bulk import in_parts
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import sessions

IS_OPEN = sessions.c.deadline > 0  # unlike IS NOT NULL, SQLite looks it up in the index


def count_open(database: Database) -> int:
    with database.transaction() as connection:
        return connection.scalar(select(func.count()).where(IS_OPEN)) or 0


def unknown_among(database: Database, ids: set[str]) -> set[str]:
    """Those of the sessions that the journal does not have."""
    known: set[str] = set()
    with database.transaction() as connection:
        for some in in_parts(list(ids)):
            known.update(connection.scalars(select(sessions.c.id).where(sessions.c.id.in_(some))))
    return ids - known
