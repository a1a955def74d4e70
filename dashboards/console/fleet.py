"""The list of sessions, and how many there are."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, func, select, true

from stallwatch.dashboards.console.laps import DOT, Dot, episode_of
from stallwatch.monitor.record import Alert, State, Summary
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.outline import ALERTING, ENDED, LONGEST_FACT
from stallwatch.streams.store.tables import alerts, listings, sessions, steps

PAGE = 50
STRIP = 40  # of a session's last steps
MOST_WORDS = 12
CHOICES_FROM = 5000  # sessions
FACTS = ("harness", "config", "project")
ANY = "any"

_WORST_FIRST = (listings.c.rank.desc(), listings.c.active.desc(), listings.c.session.desc())
_LAST = select(*DOT).where(steps.c.session == bindparam("id"), steps.c.number > bindparam("after")).order_by("number")
_parents = listings.alias()
# A quiet sub-agent is found on its parent's page.
_STANDS_ALONE = (
    listings.c.parent.is_(None)
    | (listings.c.alerts != "")
    | ~select(_parents.c.session).where(_parents.c.session == listings.c.parent).exists()
)


class Filters(BaseModel, str_strip_whitespace=True, str_max_length=1000):
    q: str = ""
    state: str = ""
    alert: str = ""
    defect: str = ""
    harness: str = ""
    config: str = ""
    project: str = ""
    page: int = Field(default=1, ge=1, le=10**6)

    @property
    def given(self) -> dict[str, str]:
        return {name: storable(value) for name, value in self if value and name != "page"}


@dataclass(frozen=True)
class Entry:
    summary: Summary
    title: str | None
    rank: int
    active: float
    sub_agents: int
    alerts: list[Alert]
    """Without those that were marked as wrong."""
    last_steps: list[Dot]

    @property
    def group(self) -> str:
        return "Ended" if self.rank == ENDED else "Needs attention" if self.rank >= ALERTING else "Live"

    @property
    def alert(self) -> Alert | None:
        """The one to tell of."""
        return max(self.alerts, key=lambda a: (a.resolved_step is None, a.kind == "stuck", a.step), default=None)

    @property
    def episodes(self) -> list[range]:
        return [episode_of(alert, self.summary.steps) for alert in self.alerts if alert.kind == "stuck"]


@dataclass(frozen=True)
class Counts:
    stored: int
    alerting: int
    live: dict[State, int]


def find(journal: Journal, filters: Filters) -> tuple[list[Entry], bool]:
    """A page of them, the worst first, and whether there are more."""
    conditions = [_condition(name, value) for name, value in filters.given.items()] or [_STANDS_ALONE]
    query = select(listings).where(*conditions).offset((filters.page - 1) * PAGE).limit(PAGE + 1)
    entries = _entries(journal, query)
    return entries[:PAGE], len(entries) > PAGE


def sub_agents(journal: Journal, parent: str) -> list[Entry]:
    query = select(listings).where(listings.c.parent == parent, listings.c.session != parent)
    return _entries(journal, query.limit(PAGE))


def choices(journal: Journal) -> dict[str, list[str]]:
    """The values to offer for each fact. A search finds the others."""
    latest = select(*listings.c[FACTS]).order_by(*_WORST_FIRST).limit(CHOICES_FROM).subquery()
    with journal.database.transaction() as connection:
        rows = connection.execute(select(latest).distinct()).mappings().all()
    return {name: sorted({row[name] for row in rows if row[name]}, key=str.casefold)[:200] for name in FACTS}


def counts(journal: Journal) -> Counts:
    live = select(listings.c.state, func.count()).where(listings.c.rank > ENDED, _STANDS_ALONE)
    count = select(func.count()).select_from(listings)
    with journal.database.transaction() as connection:
        return Counts(
            stored=connection.scalars(count).one(),
            alerting=connection.scalars(count.where(listings.c.rank >= ALERTING)).one(),
            live={state: number for state, number in connection.execute(live.group_by(listings.c.state))},
        )


def _condition(name: str, value: str) -> ColumnElement[bool]:
    if name == "q":
        words = value.casefold().split()[:MOST_WORDS]
        return and_(true(), *(listings.c.words.contains(word, autoescape=True) for word in words))
    if name == "state":
        by_rank = {"alerting": listings.c.rank >= ALERTING, "live": listings.c.rank > ENDED}
        return by_rank.get(value, listings.c.state == value)
    if name in FACTS:
        # Links are made from the labels of metrics, which cut long values, and have words for none and for the rest.
        column = listings.c[name]
        if value.endswith("…"):
            return column.startswith(value[:-1], autoescape=True)
        return {"(none)": column.is_(None), "(other)": true()}.get(value, column == value[:LONGEST_FACT])
    names = listings.c.alerts if name == "alert" else listings.c.defects + listings.c.family_defects
    return names != "" if value == ANY else names.contains(f" {value.lower()} ", autoescape=True)


def _entries(journal: Journal, query: Select[*tuple[Any, ...]]) -> list[Entry]:
    with journal.database.transaction() as connection:
        rows = connection.execute(query.order_by(*_WORST_FIRST)).all()
        ids = [row.session for row in rows]
        bodies = _grouped(connection, select(sessions.c.id, sessions.c.summary).where(sessions.c.id.in_(ids)))
        raised = _grouped(connection, select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids)))
        children = select(listings.c.parent, func.count()).where(listings.c.parent.in_(ids)).group_by(listings.c.parent)
        sizes = {parent: number for parent, number in connection.execute(children)}
        return [
            Entry(
                summary=Summary.model_validate_json(bodies[row.session][0]),
                title=row.title,
                rank=row.rank,
                active=row.active,
                sub_agents=sizes.get(row.session, 0),
                alerts=[a for a in map(Alert.model_validate_json, raised[row.session]) if a.label is not False],
                last_steps=[
                    Dot(*step) for step in connection.execute(_LAST, {"id": row.session, "after": row.steps - STRIP})
                ],
            )
            for row in rows
        ]


def _grouped(connection: Connection, query: Select[Any, Any]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in connection.execute(query):
        groups[key].append(value)
    return groups
