"""Reads the figures, and the alerts that page."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from stallwatch.monitor.record import Alert, Summary
from stallwatch.streams.store import bulk
from stallwatch.streams.store.calibrations import Calibrations
from stallwatch.streams.store.census.recount import PageRow, Recount, parsed
from stallwatch.streams.store.census.tallies import Key, Tally
from stallwatch.streams.store.tables import (
    alerts,
    counted,
    paging,
    sessions,
    tallies,
    uncounted,
)

MOST_NOTED = 5000  # that a reader counts for itself; past that, as after an import, its figures are a moment old
_NOTED = select(uncounted.c.session).distinct().order_by(uncounted.c.session).limit(MOST_NOTED)


@dataclass(frozen=True)
class Page:
    """An alert that a person should hear of now."""

    summary: Summary
    alert: Alert
    team: str


class Reading:
    """The figures at one moment, all from the snapshot of one transaction."""

    def __init__(self, connection: Connection, calibrations: Calibrations, now: float, is_view: bool) -> None:
        self._connection = connection
        self._now = now
        recount = Recount(connection, calibrations, list(connection.scalars(_NOTED)), {}, now)
        self._new_pages = sorted(recount.pages)
        sums: defaultdict[Key, float] = defaultdict(float)
        for tally in (*(self._of_each_session() if is_view else self._of_all()), *recount.changes):
            if tally.until > now:
                sums[tally.key] += tally.amount
        self._figures: defaultdict[str, dict[Key, float]] = defaultdict(dict)
        for (name, *labels), amount in sums.items():
            if amount > 0:
                self._figures[name][tuple(labels)] = amount

    def figure(self, name: str) -> Mapping[Key, float]:
        """Its amounts by their labels, as tallies.py names them. Those that are 0 are missing."""
        return self._figures[name]

    def pages(self, kind: str, teams: Collection[str], limit: int) -> list[Page]:
        """The oldest alerts of these teams that still go on, or began a short while ago."""
        rows = [row for row in self._new_pages if row.kind == kind and row.team in teams]
        is_visible = paging.c.until > self._now
        is_unchanged = paging.c.session.not_in(_NOTED)
        stored = select(*paging.c[PageRow._fields]).where(paging.c.kind == kind, is_visible, is_unchanged)
        for some in bulk.in_parts(list(teams)):
            oldest = stored.where(paging.c.team.in_(some)).order_by(paging.c.paged, paging.c.alert).limit(limit)
            rows += map(PageRow._make, self._connection.execute(oldest))
        return self._whole(sorted(rows)[:limit])

    def _whole(self, rows: Sequence[PageRow]) -> list[Page]:
        query = (
            select(alerts.c.session, alerts.c.id, alerts.c.body, sessions.c.summary)
            .join_from(alerts, sessions, alerts.c.session == sessions.c.id)
            .where(alerts.c.session.in_([row.session for row in rows]), alerts.c.id.in_([row.alert for row in rows]))
        )
        found = {(row.session, row.id): row for row in self._connection.execute(query)}
        return [
            Page(Summary.model_validate_json(whole.summary), Alert.model_validate_json(whole.body), row.team)
            for row in rows
            if (whole := found.get((row.session, row.alert)))
        ]

    def _of_all(self) -> Iterator[Tally]:
        query = select(func.max(tallies.c.until), tallies.c.key, func.sum(tallies.c.amount)).group_by(tallies.c.key)
        for until, key, amount in self._connection.execute(query.where(tallies.c.until > self._now)):
            yield Tally(until, tuple(json.loads(key)), amount)

    def _of_each_session(self) -> Iterator[Tally]:
        for body in self._connection.scalars(select(counted.c.tallies).where(counted.c.until > self._now)):
            yield from parsed(body)
