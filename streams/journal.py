"""The journal: every event once, in the order of arrival, and the records that follow from them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Double, Row, bindparam, cast, delete, func, literal, select, tuple_, update

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import EVENT, Event, Label
from stallwatch.monitor.intake import storable
from stallwatch.monitor.record import Alert, Finding, Record, StepRisks, Summary
from stallwatch.monitor.scorecard import family
from stallwatch.monitor.scorecard.member import Member
from stallwatch.monitor.session import Session
from stallwatch.monitor.spend import AMOUNTS, Request
from stallwatch.streams import bulk, outline, tables
from stallwatch.streams.calibrations import Calibrations
from stallwatch.streams.database import Database
from stallwatch.streams.signals import Signals, SignalWriter, signals_of
from stallwatch.streams.tables import (
    alerts,
    events,
    files,
    findings,
    learner,
    requests,
    risks,
    sessions,
    signals,
    verdicts,
)

# Built once: for a small batch, building them would cost more than running them.
_LOCK = (
    select(sessions.c.id, sessions.c.seq)
    .where(sessions.c.id.in_(bindparam("ids")))
    .order_by(sessions.c.id)
    .with_for_update()
)
_CALIBRATION_IN_USE = select(learner.c.version)
_IDS_AFTER = select(events.c.id).where(events.c.session == bindparam("session"), events.c.seq > bindparam("seq"))
_PAGE = (
    update(alerts)
    .where(alerts.c.session == bindparam("of"), alerts.c.id == bindparam("alert"), alerts.c.paged.is_(None))
    .values(paged=bindparam("now"))
)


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
    def writing(self) -> Iterator["Writer"]:
        with self.database.transaction(writes=True) as connection:
            yield Writer(self, connection)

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
            yield from _events(connection, session, up_to)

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
        """Tokens and cost for each day, with the numbers of `requests` and of `unpriced` ones."""
        sums = [func.sum(cast(requests.c[name], Double)).label(name) for name in AMOUNTS]  # SQLite's integers overflow
        counts = [func.count().label("requests"), (func.count() - func.count(requests.c.cost)).label("unpriced")]
        query = select(requests.c.day, *sums, *counts).where(requests.c.day >= since).group_by(requests.c.day)
        with self.database.transaction() as connection:
            rows = connection.execute(query).mappings().all()
        return {row["day"]: {k: int(n) for k, n in row.items() if k != "day" and n is not None} for row in rows}

    def has_due(self, now: float) -> bool:
        with self.database.transaction() as connection:
            return connection.scalar(select(sessions.c.id).where(sessions.c.deadline <= now).limit(1)) is not None

    def unlisted(self, limit: int) -> list[str]:
        """Sessions that an earlier release stored, without an outline."""
        listed = select(tables.listings).where(tables.listings.c.session == sessions.c.id).exists()
        with self.database.transaction() as connection:
            return list(connection.scalars(select(sessions.c.id).where(~listed).limit(limit)))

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
        in_family = sessions.c.root.in_(select(sessions.c.root).where(has_children)) & sessions.c.member.is_not(None)
        relatives = connection.execute(select(sessions.c.summary, sessions.c.member).where(in_family))
        members = [(Summary.model_validate_json(s), Member.model_validate_json(m)) for s, m in relatives]
        return family.assess(members, self.calibrations.get)

    def _with_family(
        self, connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]
    ) -> list[tuple[Summary, list[Finding]]]:
        joined = self.families(connection, {row.root for row in rows})
        return [joined.get(row.id) or (Summary.model_validate_json(row.summary), []) for row in rows]


class Writer:
    """One transaction."""

    def __init__(self, journal: Journal, connection: Connection) -> None:
        self._journal = journal
        self._connection = connection
        self.signals = SignalWriter(connection)

    def open_sessions(self, batch: Sequence[Event], watching: str) -> dict[str, int]:
        """Locks the sessions of these events, and makes those that are new."""
        first = {event.session: event for event in reversed(batch)}
        seqs = self.lock(set(first))
        while missing := first.keys() - seqs.keys():  # retention may delete a session between the two statements
            calibration = self._connection.scalar(_CALIBRATION_IN_USE)
            blank = {"seq": 0, "watching": watching, "summary": "", "calibration": calibration}
            rows = [{"id": id, "root": first[id].family, "began": first[id].happened} | blank for id in sorted(missing)]
            bulk.insert_new(self._connection, sessions, rows)
            seqs |= self.lock(missing)
        return seqs

    def lock(self, ids: set[str]) -> dict[str, int]:
        """Keeps other writers off these sessions, and gives the sequence number of each."""
        return {id: seq for id, seq in self._connection.execute(_LOCK, {"ids": list(ids)}).all()}

    def lock_due(self, now: float, limit: int) -> dict[str, int]:
        """Likewise for some whose deadline has come. Those that another writer holds are left to it."""
        due = select(sessions.c.id, sessions.c.seq).where(sessions.c.deadline <= now).limit(limit)
        return {id: seq for id, seq in self._connection.execute(due.with_for_update(skip_locked=True))}

    def append(self, batch: Sequence[Event], seqs: dict[str, int], now: float) -> list[tuple[int, Event]]:
        """Stores the events that are new, and returns them with their sequence numbers."""
        last = dict(seqs)
        numbered: dict[tuple[str, str], tuple[int, Event]] = {}
        for event in batch:
            last[event.session] += 1
            numbered.setdefault((event.session, event.id), (last[event.session], event))
        rows = [
            {"session": event.session, "id": event.id, "seq": seq, "received": now, "body": event.encode()}
            for seq, event in numbered.values()
        ]
        written = bulk.insert_new(self._connection, events, rows)
        if written in (0, len(rows)):
            return list(numbered.values()) if written else []
        added = {
            session: set(self._connection.scalars(_IDS_AFTER, {"session": session, "seq": seq}))
            for session, seq in seqs.items()
        }
        return [entry for (session, id), entry in numbered.items() if id in added[session]]

    def beginning(self, session: str) -> tuple[str, int]:
        """The settings and the calibration's version that it began with."""
        query = select(sessions.c.watching, sessions.c.calibration).where(sessions.c.id == session)
        watching, calibration = self._connection.execute(query).one()
        return watching, calibration

    def events(self, session: str, up_to: int) -> Iterator[Event]:
        return _events(self._connection, session, up_to)

    def is_listed(self, session: str) -> bool:
        return self._connection.scalar(select(tables.listings.c.rank).filter_by(session=session)) is not None

    def save_sessions(self, states: Sequence[tuple[Session, int, float | None]], steps: list[bulk.Row]) -> None:
        """Each with its sequence number and its deadline."""
        changed = [session for session, *_ in states]
        summaries = {s.id: s.summary() for s in changed}
        rows = [
            {
                "id": s.id,
                "root": s.root,
                "summary": summaries[s.id].model_dump_json(),
                "member": s.member().model_dump_json(),
                "seq": seq,
                "deadline": deadline,
            }
            for s, seq, deadline in states
        ]
        bulk.update(self._connection, sessions, rows)
        listed = [outline.listing_row(s, summaries[s.id]) for s in changed]
        open_steps = [row for s in changed for row in outline.open_step_rows(s)]
        bulk.replace(self._connection, tables.listings, listed)
        bulk.replace(self._connection, tables.steps, steps + open_steps)
        # What spans a family is worked out from all its members, which is too much for every step.
        at_rest = {s.root for s in changed if summaries[s.id].state != "running"}
        if at_rest and (assessed := self._journal.families(self._connection, at_rest)):
            outline.save_family_defects(self._connection, [summary for summary, _ in assessed.values()])

    def save_requests(self, latest: dict[str, dict[str, Request]]) -> None:
        """By session and key."""
        rows = {
            key: {"key": key, "session": id, "origin": r.origin, "day": r.day} | dict.fromkeys(AMOUNTS) | r.amounts
            for id, by_key in reversed(latest.items())
            for key, r in by_key.items()
        }
        in_order = [rows[key] for key in sorted(rows)]  # one order for all writers, against deadlock
        bulk.replace(self._connection, requests, in_order, AMOUNTS, where="requests.session = excluded.session")

    def drop_requests(self, session: str) -> None:
        """Since a better origin tells them anew."""
        self._connection.execute(delete(requests).where(requests.c.session == session))

    def save_alerts(self, session: str, changed: Iterable[Alert]) -> None:
        rows = [
            {
                "session": session,
                "id": alert.id,
                "step": alert.step,
                "closed": alert.resolved_step is not None or alert.label is False,
                "body": alert.model_dump_json(),
            }
            for alert in changed
        ]
        bulk.replace(self._connection, alerts, rows, only=("closed", "body"))

    def save_findings(self, found: Sequence[tuple[str, int, list[Finding]]]) -> None:
        """By session and the sequence number of the event."""
        rows = [
            {"session": session, "seq": seq, "number": number, "body": finding.model_dump_json()}
            for session, seq, some in found
            for number, finding in enumerate(some)
        ]
        bulk.insert(self._connection, findings, rows)

    def save_risks(self, by_session: dict[str, list[StepRisks]]) -> None:
        rows = [{"session": id, **step._asdict()} for id, steps in by_session.items() for step in steps]
        bulk.replace(self._connection, risks, rows)  # a later release may seal a step that an earlier one had

    def save_verdict(self, verdict: Label, seq: int, now: float, place: int) -> None:
        row = {"session": verdict.session, "seq": seq, "received": now, "place": place, "body": verdict.encode()}
        self._connection.execute(verdicts.insert().values(row))

    def start_page(self, session: str, alert: str, now: float) -> bool:
        """False if the alert has paged before."""
        return self._connection.execute(_PAGE, {"of": session, "alert": alert, "now": now}).rowcount > 0


def _events(connection: Connection, session: str, up_to: int) -> Iterator[Event]:
    query = select(events.c.body).where(events.c.session == session, events.c.seq <= up_to).order_by(events.c.seq)
    for body in connection.scalars(query.execution_options(yield_per=500)):
        yield EVENT.validate_json(body)
