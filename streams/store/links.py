"""The links by which model requests find their sessions, at whichever gateway they arrive."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields

from sqlalchemy import delete, func, select

from stallwatch.monitor.sources.intake import storable
from stallwatch.monitor.sources.links import Link, Links
from stallwatch.monitor.text import digest
from stallwatch.streams.store import bulk, tables
from stallwatch.streams.store.database import Database

LONGEST_SESSION = 256  # the intake refuses the events of a longer one, and an index might refuse the row
_TABLE = tables.links
_FIELDS = [_TABLE.c[field.name] for field in fields(Link)]


@contextmanager
def stored_links(database: Database, token: str, marks: Collection[str], more: Iterable[Link]) -> Iterator[Links]:
    """The token's links of these marks, and `more`. Changes to them are stored.

    One gateway at a time has a token's links, so two requests that come at once do not each begin a session.
    """
    with database.transaction(writes=True) as connection:
        if connection.dialect.name == "postgresql":
            lock = int.from_bytes(bytes.fromhex(digest("links", token)), signed=True)
            connection.execute(select(func.pg_advisory_xact_lock(lock)))
        own = _TABLE.c.token == token
        known = list(more)
        for some in bulk.in_parts(list(marks)):
            query = select(*_FIELDS).where(own, _TABLE.c.mark.in_(some)).order_by(_TABLE.c.time)
            known += (Link(*row) for row in connection.execute(query))
        links = Links(known)
        yield links
        for link in links.removed:
            connection.execute(delete(_TABLE).where(own, _TABLE.c.mark == link.mark, _TABLE.c.session == link.session))
        rows = [_row(link, token) for link in links.added if len(link.session) <= LONGEST_SESSION]
        bulk.insert_new(connection, _TABLE, rows)


def _row(link: Link, token: str) -> bulk.Row:
    """A name is a sender's text, which has yet to pass the intake."""
    texts = {name: storable(value) for name, value in asdict(link).items() if isinstance(value, str)}
    return asdict(link) | texts | {"token": token}
