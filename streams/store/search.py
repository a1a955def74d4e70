"""Finds the sessions that have every term of a search, each in any of their passages."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, func, select

from stallwatch.monitor.events import EVENT
from stallwatch.monitor.record import Alert
from stallwatch.streams.store import text_index
from stallwatch.streams.store.passages import PassageKind, text_of
from stallwatch.streams.store.tables import alerts, events, listings, passages
from stallwatch.streams.store.words import Term, snippet

READ_AT_ONCE = 100  # sessions
COMMON = 5000  # passages; with so many, reading the first sessions is quicker than reading a term's part of the index


class Match(NamedTuple):
    """The passage that shows best why a session was found."""

    kind: PassageKind
    step: int
    event: str
    parts: list[str]
    """A line of its text, whose parts are in turn plain and matching."""


class Search:
    """The conditions of one search, within one transaction."""

    def __init__(self, connection: Connection, terms: list[Term]) -> None:
        self._connection = connection
        self._terms = terms
        indexed = (term for term in terms if term.indexed)
        self._rare = [term for term in indexed if text_index.count_up_to(connection, term, COMMON) < COMMON]

    @property
    def is_common(self) -> bool:
        """The first sessions will probably fill a page."""
        return not self._rare

    def among(self, ids: Sequence[str], enough: int) -> set[str]:
        """Reads the passages of these sessions in their order, until enough of them have every term."""
        has_terms = [self._read(listings.c.session, term) for term in self._terms]
        found: set[str] = set()
        for start in range(0, len(ids), READ_AT_ONCE):
            some = select(listings.c.session).where(listings.c.session.in_(ids[start : start + READ_AT_ONCE]))
            found.update(self._connection.scalars(some.where(*has_terms)))
            if len(found) >= enough:
                break
        return found

    def by_index(self, session: ColumnElement[str]) -> ColumnElement[bool]:
        """It takes time for each passage that has a term. So if some are rare, only those are looked up."""
        looked_up = self._rare or [term for term in self._terms if term.indexed]
        rest = [term for term in self._terms if term not in looked_up]
        return and_(
            *(self._look_up(session, term) for term in looked_up), *(self._read(session, term) for term in rest)
        )

    def matches(self, ids: Sequence[str]) -> dict[str, Match]:
        """For each session, its first passage with the most terms. None where that is its name or a tag."""
        hits = reduce(add, (case((text_index.contains(self._connection, term), 1), else_=0) for term in self._terms))
        best_first = (hits.desc(), passages.c.kind != "facts", passages.c.step, passages.c.id)
        rank = func.row_number().over(partition_by=passages.c.session, order_by=best_first).label("rank")
        ranked = select(*passages.c["session", "kind", "step", "event"], rank)
        best = ranked.where(passages.c.session.in_(ids), hits > 0).subquery()
        query = (
            select(best.c.session, best.c.kind, best.c.step, best.c.event, events.c.body, alerts.c.body)
            .outerjoin(events, (events.c.session == best.c.session) & (events.c.id == best.c.event))
            .outerjoin(alerts, (alerts.c.session == best.c.session) & (alerts.c.id == best.c.event))
            .where(best.c.rank == 1)
        )
        found = {}
        for session, kind, step, id, event, alert in self._connection.execute(query):
            if event or alert:
                text = Alert.model_validate_json(alert).why if alert else text_of(EVENT.validate_json(event))
                found[session] = Match(kind, step, id, snippet(text, self._terms))
        return found

    def _read(self, session: ColumnElement[str], term: Term) -> ColumnElement[bool]:
        # As a value, since PostgreSQL may turn an EXISTS into a scan of all passages.
        first = select(passages.c.step).where(
            passages.c.session == session, text_index.contains(self._connection, term)
        )
        return first.limit(1).scalar_subquery().is_not(None)

    def _look_up(self, session: ColumnElement[str], term: Term) -> ColumnElement[bool]:
        is_hit = text_index.has_words_of(self._connection, term) & text_index.contains(self._connection, term)
        return session.in_(select(passages.c.session).where(is_hit))
