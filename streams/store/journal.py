"""The journal: every event once, in the order of arrival, and the records that follow from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Double, Row, case, cast, func, literal, select, tuple_

from stallwatch.monitor.detectors.family import Member
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.merge.spend import AMOUNTS, REMAINDER
from stallwatch.monitor.record import Alert, Finding, Record, StepRisks, Summary
from stallwatch.monitor.risk import family
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.store.calibrations import Calibrations
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.signals import Signals, signals_of
from stallwatch.streams.store.tables import (
    alerts,
    files,
    findings,
    requests,
    risks,
    sessions,
    signals,
)
from stallwatch.streams.store.writer import Writer, events_of


@dataclass(frozen=True)
class Page:
    """An alert that a person should hear of now."""

    summary: Summary
    alert: Alert


class Journal:
    def __init__(self, location: str | Path) -> None:
        self.database = Database(location)
        self.calibrations = Calibrations(self.database)
        self.signals = Signals(self.database)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with self.database.transaction(writes=True) as connection:
            yield Writer(connection, self.families)

    def record(self, session: str) -> Record | None:
        with self.database.transaction() as connection:
            rows = connection.execute(select(sessions).where(sessions.c.id == session)).all()
            if not rows:
                return None
            [(summary, shared)] = self._with_family(connection, rows)
            raised = connection.scalars(select(alerts.c.body).where(alerts.c.session == session)).all()
            found = select(findings.c.body).where(findings.c.session == session).order_by("seq", "number")
            own = map(Finding.model_validate_json, connection.scalars(found))
            by_step = select(risks.c.step, risks.c.failure, risks.c.stuck).where(risks.c.session == session)
            over_time = [StepRisks(*row) for row in connection.execute(by_step.order_by("step"))]
            issued = signals_of(connection, session)
            return Record.of(summary, [*map(Alert.model_validate_json, raised)], [*own, *shared], over_time, issued)

    def summaries(self, limit: int, cursor: str | None = None) -> tuple[list[Summary], str | None]:
        """The newest sessions first, and the cursor from which the list goes on."""
        query = select(sessions).order_by(sessions.c.began.desc(), sessions.c.id.desc()).limit(limit + 1)
        if cursor:
            began, _, id = cursor.partition("_")
            try:
                after = tuple_(literal(float(began)), literal(storable(bytes.fromhex(id).decode())))
            except ValueError:
                raise UserError("The cursor is not one that this list gave.") from None
            query = query.where(tuple_(sessions.c.began, sessions.c.id) < after)
        with self.database.transaction() as connection:
            rows = connection.execute(query).all()
            listed = [summary for summary, _ in self._with_family(connection, rows[:limit])]
        following = f"{rows[-2].began!r}_{rows[-2].id.encode().hex()}" if len(rows) > limit else None
        return listed, following

    def recent(self, began_since: float, limit: int) -> list[Summary]:
        """Sessions that have not ended, or began since then. The newest first."""
        going_on = sessions.c.deadline > 0  # unlike IS NOT NULL, SQLite looks it up in the index
        wanted = (
            select(sessions.c.id).where(going_on).union(select(sessions.c.id).where(sessions.c.began > began_since))
        )
        query = select(sessions.c.id, sessions.c.root, sessions.c.summary).where(sessions.c.id.in_(wanted))
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(sessions.c.began.desc()).limit(limit)).all()
            return [summary for summary, _ in self._with_family(connection, rows)]

    def ids(self, prefix: str, limit: int) -> list[str]:
        query = select(sessions.c.id).where(sessions.c.id.startswith(prefix, autoescape=True))
        with self.database.transaction() as connection:
            return list(connection.scalars(query.order_by(sessions.c.id).limit(limit)))

    def events(self, session: str, up_to: int = 2**62) -> Iterator[Event]:
        with self.database.transaction() as connection:
            yield from events_of(connection, session, up_to)

    def root_of(self, session: str) -> str | None:
        with self.database.transaction() as connection:
            root: str | None = connection.scalar(select(sessions.c.root).where(sessions.c.id == session))
        return root

    def summary(self, session: str) -> Summary | None:
        """From its own events alone."""
        with self.database.transaction() as connection:
            row = connection.scalar(select(sessions.c.summary).where(sessions.c.id == session))
        return Summary.model_validate_json(row) if row else None

    def unended(self) -> list[Summary]:
        with self.database.transaction() as connection:
            rows = connection.scalars(select(sessions.c.summary).where(sessions.c.deadline.is_not(None)))
            return [Summary.model_validate_json(row) for row in rows]

    def families_on_trial(self) -> list[Summary]:
        """Each member of each family in which a rule has called for a signal, under a policy with a holdout."""
        signalled = select(sessions.c.root).where(sessions.c.id.in_(select(signals.c.session)))
        on_trial = signalled.where(sessions.c.summary.contains('"trial":{'))
        with self.database.transaction() as connection:
            rows = connection.scalars(select(sessions.c.summary).where(sessions.c.root.in_(on_trial)))
            return [Summary.model_validate_json(row) for row in rows]

    def family(self, root: str) -> list[Summary]:
        """A session and all its sub-agents."""
        with self.database.transaction() as connection:
            rows = connection.scalars(select(sessions.c.summary).where(sessions.c.root == root))
            return [Summary.model_validate_json(row) for row in rows]

    def days(self, since: str = "") -> dict[str, dict[str, int]]:
        """The AMOUNTS of each day, with the number of `requests`."""
        amounts = {name: cast(requests.c[name], Double) for name in AMOUNTS}  # SQLite's integers overflow
        is_request = requests.c.origin != REMAINDER
        # Rows from before the column `unpriced` show it by having no cost.
        had_no_cost = case((is_request & requests.c.cost.is_(None), 1), else_=0)
        sums = [func.sum(amounts[name]).label(name) for name in AMOUNTS if name != "unpriced"]
        counts = [
            func.count(case((is_request, 1))).label("requests"),
            func.sum(func.coalesce(requests.c.unpriced, had_no_cost)).label("unpriced"),
        ]
        query = select(requests.c.day, *sums, *counts).where(requests.c.day >= since).group_by(requests.c.day)
        with self.database.transaction() as connection:
            rows = connection.execute(query).mappings().all()
        return {row["day"]: {k: int(n) for k, n in row.items() if k != "day" and n is not None} for row in rows}

    def has_due(self, now: float) -> bool:
        with self.database.transaction() as connection:
            return connection.scalar(select(sessions.c.id).where(sessions.c.deadline <= now).limit(1)) is not None

    def pages(self, held_since: float, limit: int) -> list[Page]:
        """Live alerts that are still going on, or began after `held_since`. The oldest keep their place."""
        going_on = ~alerts.c.closed & sessions.c.deadline.is_not(None)
        query = (
            select(sessions.c.summary, alerts.c.body)
            .join_from(alerts, sessions, alerts.c.session == sessions.c.id)
            .where(alerts.c.paged.is_not(None), going_on | (alerts.c.paged > held_since))
            .order_by(alerts.c.paged, alerts.c.id)
            .limit(limit)
        )
        with self.database.transaction() as connection:
            rows = connection.execute(query).all()
        pages = (Page(Summary.model_validate_json(row.summary), Alert.model_validate_json(row.body)) for row in rows)
        return [page for page in pages if page.alert.label is not False]

    def file_signatures(self) -> dict[str, str]:
        with self.database.transaction() as connection:
            return {row.path: row.signature for row in connection.execute(select(files))}

    def save_file_signature(self, path: str, signature: str) -> None:
        row = self.database.insert(files).values(path=path, signature=signature)
        with self.database.transaction(writes=True) as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["path"], set_={"signature": signature}))

    def families(self, connection: Connection, roots: set[str]) -> dict[str, tuple[Summary, list[Finding]]]:
        """The summaries of those with relatives, with the defects that span a family and the findings of those."""
        has_children = sessions.c.root.in_(roots) & (sessions.c.root != sessions.c.id)
        in_family = sessions.c.root.in_(select(sessions.c.root).where(has_children))
        relatives = connection.execute(select(sessions.c.summary, sessions.c.member).where(in_family))
        members = [(Summary.model_validate_json(s), Member.model_validate_json(m)) for s, m in relatives]
        return family.assess(members, self.calibrations.get)

    def _with_family(
        self, connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]
    ) -> list[tuple[Summary, list[Finding]]]:
        joined = self.families(connection, {row.root for row in rows})
        return [joined.get(row.id) or (Summary.model_validate_json(row.summary), []) for row in rows]
