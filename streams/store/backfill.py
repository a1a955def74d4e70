"""Makes the passages of the sessions that an earlier release has stored.

That means reading all their events, which would keep a large journal from starting for long. So the migration only
lists them in `unindexed`. A monitor works that off, the newest first, and whoever needs one sooner asks for it.
"""

import logging
import time
from collections.abc import Iterator

from sqlalchemy import Connection, delete, exc, func, select, update

from stallwatch.monitor.history import with_hindsight
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.record import Summary
from stallwatch.monitor.steps.results import parse_result
from stallwatch.streams.store import passages
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.errors import Unavailable
from stallwatch.streams.store.passages import Passage
from stallwatch.streams.store.tables import listings, sessions, unindexed
from stallwatch.streams.store.text_index import add_passages
from stallwatch.streams.store.writer import BEYOND_ALL_SEQS, alerts_of, events_of

log = logging.getLogger(__name__)

SECONDS_AT_ONCE = 1


def backfill(database: Database, only: str | None = None) -> bool:
    """Works for about a second, or on one session. False if there was nothing to do."""
    give_up = time.monotonic() + SECONDS_AT_ONCE
    waiting = select(unindexed.c.session).order_by(unindexed.c.began.desc()).limit(1)
    if only is not None:
        waiting = waiting.where(unindexed.c.session == only)
    has_worked = False
    while time.monotonic() < give_up:
        with database.transaction() as connection:
            session = connection.scalar(waiting)
            if session is None:
                break
            merger = Merger(session)
            made = passages.in_order(_passages_of(connection, merger))
        _save(database.whole, session, made, title=merger.info.record_fields(None)["asked"])
        has_worked = True
    return has_worked


def backfill_for_reader(database: Database, only: str | None = None) -> int:
    """Gives the number of sessions that still wait. A journal that cannot be written can still be read."""
    try:
        if not backfill(database, only):
            return 0
    except Unavailable:
        pass
    with database.transaction() as connection:
        return connection.scalars(select(func.count()).select_from(unindexed)).one()


def _passages_of(connection: Connection, merger: Merger) -> Iterator[Passage]:
    session = merger.info.id
    try:
        summary = connection.scalars(select(sessions.c.summary).where(sessions.c.id == session)).one()
        yield passages.of_facts(Summary.model_validate_json(summary))
        for event in with_hindsight(events_of(connection, session, BEYOND_ALL_SEQS)):
            news = merger.push(event)
            for item in news:
                if isinstance(item, Exchange):
                    yield from passages.of_step(session, item, parse_result(item.result, item.action))
            yield from passages.spoken(event, news, place=0)
        for exchange in merger.open_calls:
            yield from passages.of_step(session, exchange, parse_result(exchange.result, exchange.action))
        yield from passages.of_alerts(session, alerts_of(connection, session))
    except exc.DBAPIError:
        raise
    except Exception:  # one session must not hold up those behind it
        log.exception("A part of session %s cannot be read, so no search will find that part.", session)


def _save(database: Database, session: str, made: list[Passage], title: str | None) -> None:
    """The lock keeps a deletion from coming in between. Passages that the pipeline has saved meanwhile stay."""
    with database.transaction(writes=True) as connection:
        connection.execute(select(sessions.c.id).where(sessions.c.id == session).with_for_update()).all()
        if connection.execute(delete(unindexed).where(unindexed.c.session == session)).rowcount:
            add_passages(connection, made)
            if title:  # the first release named a session after any first prompt, such as `/clear`
                connection.execute(update(listings).where(listings.c.session == session).values(title=title))
