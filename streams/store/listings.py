"""Finds and counts sessions by their listings, which outline.py makes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, func, select, true

from stallwatch.monitor.record import Alert, State, Summary
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.outline import ALERTING, DOT_COLUMNS, ENDED, LONGEST_FACT, Dot
from stallwatch.streams.store.tables import alerts, listings, sessions, steps

FACTS = ("harness", "config", "project")
ANY = "any"  # as the value of the filter `alert` or `defect`
LAST_STEPS = 40  # that are read of each session in a list
MOST_WORDS = 12  # of a search

_WORST_FIRST = (listings.c.rank.desc(), listings.c.active.desc(), listings.c.session.desc())
_IS_LIVE = listings.c.rank > ENDED
_IS_ALERTING = listings.c.rank >= ALERTING
_DOTS_AFTER = (
    select(*DOT_COLUMNS)
    .where(steps.c.session == bindparam("id"), steps.c.number > bindparam("after"))
    .order_by("number")
)
_parents = listings.alias()
# A quiet sub-agent is found on its parent's page.
_STANDS_ALONE = (
    listings.c.parent.is_(None)
    | (listings.c.alerts != "")
    | ~select(_parents.c.session).where(_parents.c.session == listings.c.parent).exists()
)


@dataclass(frozen=True)
class ListedSession:
    """All that a list shows of a session."""

    summary: Summary
    title: str | None
    rank: int
    active: float
    sub_agents: int
    alerts: list[Alert]
    """Without those that were marked as wrong."""
    last_steps: list[Dot]


@dataclass(frozen=True)
class SessionCounts:
    """The numbers of sessions at the head of the list."""

    stored: int
    alerting: int
    live: dict[State, int]


class Heading(NamedTuple):
    """A session's title, and the time by which it has its place among all sessions."""

    title: str | None
    began: float


class Listings:
    """The lists of the journal's sessions. Each has the worst first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, filters: Mapping[str, str], offset: int, limit: int) -> list[ListedSession]:
        """The filters are `q` (words to search for), `state`, `alert`, `defect` and the FACTS."""
        conditions = [_condition(name, value) for name, value in filters.items()] or [_STANDS_ALONE]
        return self._read(select(listings).where(*conditions).offset(offset).limit(limit))

    def sub_agents(self, parent: str, limit: int) -> list[ListedSession]:
        return self._read(
            select(listings).where(listings.c.parent == parent, listings.c.session != parent).limit(limit)
        )

    def facts(self, limit: int) -> dict[str, set[str]]:
        """The values that each of the FACTS has among the first sessions."""
        first = select(*listings.c[FACTS]).order_by(*_WORST_FIRST).limit(limit).subquery()
        with self._database.transaction() as connection:
            rows = connection.execute(select(first).distinct()).mappings().all()
        return {name: {row[name] for row in rows if row[name]} for name in FACTS}

    def counts(self) -> SessionCounts:
        count = select(func.count()).select_from(listings)
        live = select(listings.c.state, func.count()).where(_IS_LIVE, _STANDS_ALONE).group_by(listings.c.state)
        with self._database.transaction() as connection:
            return SessionCounts(
                stored=connection.scalars(count).one(),
                alerting=connection.scalars(count.where(_IS_ALERTING)).one(),
                live={state: number for state, number in connection.execute(live)},
            )

    def headings(self, ids: Collection[str]) -> dict[str, Heading]:
        """Sessions that the journal does not have are left out."""
        query = (
            select(sessions.c.id, listings.c.title, sessions.c.began)
            .join_from(sessions, listings, listings.c.session == sessions.c.id)
            .where(sessions.c.id.in_(ids))
        )
        with self._database.transaction() as connection:
            return {id: Heading(title, began) for id, title, began in connection.execute(query)}

    def _read(self, query: Select[*tuple[Any, ...]]) -> list[ListedSession]:
        with self._database.transaction() as connection:
            rows = connection.execute(query.order_by(*_WORST_FIRST)).all()
            ids = [row.session for row in rows]
            summaries = _summaries(connection, ids)
            raised = _alerts(connection, ids)
            sub_agents = _numbers_of_sub_agents(connection, ids)
            return [
                ListedSession(
                    summary=summaries[row.session],
                    title=row.title,
                    rank=row.rank,
                    active=row.active,
                    sub_agents=sub_agents.get(row.session, 0),
                    alerts=raised[row.session],
                    last_steps=_dots_after(connection, row.session, row.steps - LAST_STEPS),
                )
                for row in rows
            ]


def _condition(name: str, value: str) -> ColumnElement[bool]:
    if name == "q":
        words = value.casefold().split()[:MOST_WORDS]
        return and_(true(), *(listings.c.words.contains(word, autoescape=True) for word in words))
    if name == "state":
        return {"alerting": _IS_ALERTING, "live": _IS_LIVE}.get(value, listings.c.state == value)
    if name in FACTS:
        return _has_fact(name, value)
    names = listings.c.alerts if name == "alert" else listings.c.defects + listings.c.family_defects
    if value == ANY:
        return names != ""
    return names.contains(f" {value.lower()} ", autoescape=True)


def _has_fact(name: str, value: str) -> ColumnElement[bool]:
    """Links are made from the labels of metrics, which cut long values, and have words for none and for the rest."""
    column = listings.c[name]
    if value.endswith("…"):
        return column.startswith(value.removesuffix("…"), autoescape=True)
    if value == "(none)":
        return column.is_(None)
    if value == "(other)":
        return true()
    return column == value[:LONGEST_FACT]


def _summaries(connection: Connection, ids: Sequence[str]) -> dict[str, Summary]:
    rows = connection.execute(select(sessions.c.id, sessions.c.summary).where(sessions.c.id.in_(ids)))
    return {id: Summary.model_validate_json(body) for id, body in rows}


def _alerts(connection: Connection, ids: Sequence[str]) -> defaultdict[str, list[Alert]]:
    by_session = defaultdict(list)
    for session, body in connection.execute(select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids))):
        alert = Alert.model_validate_json(body)
        if alert.label is not False:
            by_session[session].append(alert)
    return by_session


def _numbers_of_sub_agents(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    query = select(listings.c.parent, func.count()).where(listings.c.parent.in_(ids)).group_by(listings.c.parent)
    return {parent: number for parent, number in connection.execute(query)}


def _dots_after(connection: Connection, session: str, step: int) -> list[Dot]:
    return [Dot(*row) for row in connection.execute(_DOTS_AFTER, {"id": session, "after": step})]
