"""Finds, orders and counts sessions by their listings, which outline.py makes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, literal, select, true, tuple_

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.record import Alert, Summary
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.store import family_costs
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.family_costs import FamilyCost
from stallwatch.streams.store.halts import SHOWN_STATE, ShownState
from stallwatch.streams.store.outline import ALERTING, DOT_COLUMNS, ENDED, LONGEST_FACT, Dot
from stallwatch.streams.store.search import Match, Search
from stallwatch.streams.store.tables import alerts, listings, session_tags, sessions, steps
from stallwatch.streams.store.tags import sessions_with
from stallwatch.streams.store.words import terms_in

Order = Literal["worst", "stored", "started", "cost", "steps"]
"""`stored` is by the time of the first event, which never changes. An undated log may tell its true start later."""

FACTS = ("harness", "config", "project")
ANY = "any"  # as the value of the filter `alert` or `defect`
LAST_STEPS = 40  # that are read of each session in a list
READ_FIRST = 1000  # sessions that a search for common words reads, before it turns to the index
NO_CURSOR = "The cursor is not one that this list gave."

_IS_LIVE = listings.c.rank > ENDED
_IS_ALERTING = listings.c.rank >= ALERTING
_STATES = {
    "alerting": _IS_ALERTING,
    "live": _IS_LIVE,
    "ended": listings.c.rank == ENDED,
    "stopped": SHOWN_STATE.in_(["stopping", "stopped"]),
}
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
class Wanted:
    """Which sessions a list has, and in which order. Each order has the highest first."""

    order: Order = "worst"
    query: str = ""
    since: float | None = None
    until: float | None = None
    """They started from `since` on, and before this."""
    filters: Mapping[str, str] = field(default_factory=dict)
    """By `state`, `alert`, `defect`, `parent`, `team` and the FACTS."""
    with_quiet_sub_agents: bool = True


class Hit(NamedTuple):
    """A session that a list has."""

    session: str
    family: FamilyCost
    match: Match | None


@dataclass(frozen=True)
class ListedSession:
    """All that the console's list shows of a session."""

    summary: Summary
    title: str | None
    state: ShownState
    rank: int
    started: float
    active: float
    family: FamilyCost
    match: Match | None
    alerts: list[Alert]
    """Without those that were marked as wrong."""
    last_steps: list[Dot]


@dataclass(frozen=True)
class SessionCounts:
    """The numbers of sessions at the head of the list."""

    stored: int
    alerting: int
    live: dict[ShownState, int]


class Heading(NamedTuple):
    """A session's title, and the time by which it has its place among all sessions."""

    title: str | None
    began: float


class Listings:
    """The lists of the journal's sessions."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, wanted: Wanted, offset: int, limit: int) -> list[ListedSession]:
        with self._database.transaction() as connection:
            rows, search = _first_rows(connection, wanted, offset + limit)
            hits = _hits(connection, rows[offset:], search)
            ids = [hit.session for hit in hits]
            details = (
                select(listings, SHOWN_STATE.label("shown_state"), sessions.c.summary)
                .join(sessions, sessions.c.id == listings.c.session)
                .where(listings.c.session.in_(ids))
            )
            row_of = {row.session: row for row in connection.execute(details)}
            raised = _alerts(connection, ids)
            return [_listed(connection, row_of[hit.session], hit, raised[hit.session]) for hit in hits]

    def family_cost(self, session: str) -> FamilyCost:
        with self._database.transaction() as connection:
            return family_costs.of_sessions(connection, [session]).get(session, FamilyCost(None, False, 0))

    def facts(self, limit: int) -> dict[str, set[str]]:
        """The values that each of the FACTS has among the first sessions, and those of `team`."""
        worst_first = (listings.c.rank.desc(), listings.c.active.desc())
        first = select(*listings.c[FACTS]).order_by(*worst_first).limit(limit).subquery()
        teams = select(session_tags.c.value).where(session_tags.c.name == "team").distinct().limit(limit)
        with self._database.transaction() as connection:
            rows = connection.execute(select(first).distinct()).mappings().all()
            found = {name: {row[name] for row in rows if row[name]} for name in FACTS}
            return found | {"team": set(connection.scalars(teams))}

    def counts(self) -> SessionCounts:
        count = select(func.count()).select_from(listings)
        states = select(SHOWN_STATE.label("state")).where(_IS_LIVE, _STANDS_ALONE).subquery()
        live = select(states.c.state, func.count()).group_by(states.c.state)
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


def page_of(connection: Connection, wanted: Wanted, limit: int, cursor: str | None) -> tuple[list[Hit], str | None]:
    """The sessions after a cursor, and the cursor from which the list goes on. It is not for the order `worst`."""
    rows, search = _first_rows(connection, wanted, limit + 1, cursor)
    hits = _hits(connection, rows[:limit], search)
    if len(rows) <= limit:
        return hits, None
    last = rows[limit - 1]
    return hits, f"{float(last.key)!r}_{last.session.encode().hex()}"


def _first_rows(
    connection: Connection, wanted: Wanted, limit: int, cursor: str | None = None
) -> tuple[Sequence[Row[*tuple[Any, ...]]], Search | None]:
    ordered, keys = _ordered(wanted)
    rest = ordered.where(tuple_(*keys) < _place_of(cursor)) if cursor else ordered
    terms = terms_in(storable(wanted.query))
    if not terms:
        return connection.execute(rest.limit(limit)).all(), None
    search = Search(connection, terms)
    rows = _matching(connection, rest, search, limit)
    # A beginning of a word counts only where no session has the whole word, as while it is being typed.
    prefixes = [term.as_prefix() for term in terms]
    if rows or prefixes == terms or (cursor and _matching(connection, ordered, search, 1)):
        return rows, search
    search = Search(connection, prefixes)
    return _matching(connection, rest, search, limit), search


def _matching(
    connection: Connection, ordered: Select[*tuple[Any, ...]], search: Search, limit: int
) -> Sequence[Row[*tuple[Any, ...]]]:
    if search.is_common:
        first = connection.execute(ordered.limit(READ_FIRST + limit)).all()
        having = search.among([row.session for row in first], limit)
        if len(having) >= limit or len(first) < READ_FIRST + limit:
            return [row for row in first if row.session in having][:limit]
    return connection.execute(ordered.where(search.by_index(listings.c.session)).limit(limit)).all()


def _ordered(wanted: Wanted) -> tuple[Select[*tuple[Any, ...]], list[ColumnElement[Any]]]:
    """The ids of the sessions, each with its first `key`, and all the keys of their order."""
    query: Select[*tuple[Any, ...]] = select(listings.c.session)
    keys: list[ColumnElement[Any]]
    match wanted.order:
        case "worst":
            keys = [listings.c.rank, listings.c.active, listings.c.session]
        case "stored":
            query = query.join(sessions, sessions.c.id == listings.c.session)
            keys = [sessions.c.began, sessions.c.id]
        case "cost":
            query, cost = family_costs.with_total(query)
            keys = [cost, listings.c.session]
        case column:
            keys = [listings.c[column], listings.c.session]
    conditions = [_condition(name, value) for name, value in wanted.filters.items()]
    if not wanted.with_quiet_sub_agents:
        conditions.append(_STANDS_ALONE)
    if wanted.since is not None:
        conditions.append(listings.c.started >= wanted.since)
    if wanted.until is not None:
        conditions.append(listings.c.started < wanted.until)
    return query.add_columns(keys[0].label("key")).where(*conditions).order_by(*(key.desc() for key in keys)), keys


def _place_of(cursor: str) -> ColumnElement[Any]:
    key, _, id = cursor.partition("_")
    try:
        return tuple_(literal(float(key)), literal(storable(bytes.fromhex(id).decode())))
    except ValueError:
        raise UserError(NO_CURSOR) from None


def _condition(name: str, value: str) -> ColumnElement[bool]:
    if name == "state":
        return _STATES.get(value, _IS_LIVE & (SHOWN_STATE == value))  # noqa: SIM300
    if name == "parent":
        return (listings.c.parent == value) & (listings.c.session != value)
    if name == "team":
        return listings.c.session.in_(sessions_with(name, value))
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


def _hits(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]], search: Search | None) -> list[Hit]:
    ids = [row.session for row in rows]
    costs = family_costs.of_sessions(connection, ids)
    matches = search.matches(ids) if search else {}
    return [Hit(id, costs[id], matches.get(id)) for id in ids]


def _listed(connection: Connection, row: Row[*tuple[Any, ...]], hit: Hit, raised: list[Alert]) -> ListedSession:
    last_steps = connection.execute(_DOTS_AFTER, {"id": row.session, "after": row.steps - LAST_STEPS}).all()
    return ListedSession(
        summary=Summary.model_validate_json(row.summary),
        title=row.title,
        state=row.shown_state,
        rank=row.rank,
        started=row.started,
        active=row.active,
        family=hit.family,
        match=hit.match,
        alerts=raised,
        last_steps=list(map(Dot._make, last_steps)),
    )


def _alerts(connection: Connection, ids: Sequence[str]) -> defaultdict[str, list[Alert]]:
    by_session = defaultdict(list)
    for session, body in connection.execute(select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids))):
        alert = Alert.model_validate_json(body)
        if alert.label is not False:
            by_session[session].append(alert)
    return by_session
