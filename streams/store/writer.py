"""One transaction of the pipeline: it locks sessions, appends their events, and saves what follows from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, select, update

from stallwatch.monitor.events import EVENT, Event, Label
from stallwatch.monitor.merge.spend import AMOUNTS, Request
from stallwatch.monitor.record import Alert, Finding, StepRisks, Summary
from stallwatch.monitor.session import Session
from stallwatch.streams.store import bulk, outline, tables
from stallwatch.streams.store.deletions import Deleted, keeps_the_id, lineage
from stallwatch.streams.store.owners import split_by_right
from stallwatch.streams.store.signals import SignalWriter
from stallwatch.streams.store.tables import (
    alerts,
    events,
    findings,
    learner,
    requests,
    risks,
    sessions,
    verdicts,
)

Families = Callable[[Connection, set[str]], dict[str, tuple[Summary, list[Finding]]]]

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
class Admitted:
    """A batch without what was deleted, and without the events of a token that does not own their session."""

    events: Sequence[Event]
    seqs: dict[str, int]
    """The sequence number that each of their sessions has reached."""
    foreign: list[Event]


class Writer:
    def __init__(self, connection: Connection, families: Families) -> None:
        self._families = families
        self._connection = connection
        self.signals = SignalWriter(connection)

    def admit(self, batch: Sequence[Event], watching: str, now: float) -> Admitted:
        """Locks the sessions of the events that may be stored, and makes those that are new."""
        # With their parents and roots, so that no deletion of those is under way.
        stored = self.lock({session for event in batch for session in lineage(event)})
        own, foreign = split_by_right(self._connection, batch, now)
        deleted = Deleted(self._connection, own)
        news = deleted.news(stored)
        first = {event.session: event for event in reversed(news)}
        seqs = {id: seq for id, seq in stored.items() if id in first}
        while missing := first.keys() - seqs.keys():  # another writer's new session may be deleted before we lock it
            blank = {"watching": watching, "summary": "", "calibration": self._connection.scalar(_CALIBRATION_IN_USE)}
            rows = [
                {"id": id, "root": first[id].family, "began": first[id].happened, "seq": deleted.first_seq(id)} | blank
                for id in sorted(missing)
            ]
            bulk.insert_new(self._connection, sessions, rows)
            seqs |= self.lock(missing)
        return Admitted(news, seqs, foreign)

    def lock(self, ids: set[str]) -> dict[str, int]:
        """Keeps other writers off these sessions, and gives the sequence number of each."""
        return {id: seq for id, seq in self._connection.execute(_LOCK, {"ids": list(ids)}).all()}

    def deleted_run_keeps_the_id(self, session: str, run: str) -> bool | None:
        return keeps_the_id(self._connection, session, run)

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
        return events_of(self._connection, session, up_to)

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
        if at_rest and (assessed := self._families(self._connection, at_rest)):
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

    def keep_only_alerts(self, session: str, ids: Iterable[str]) -> None:
        stored = self._connection.scalars(select(alerts.c.id).where(alerts.c.session == session))
        for id in set(stored).difference(ids):
            self._connection.execute(delete(alerts).where(alerts.c.session == session, alerts.c.id == id))

    def drop_findings(self, session: str) -> None:
        self._connection.execute(delete(findings).where(findings.c.session == session))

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


def events_of(connection: Connection, session: str, up_to: int) -> Iterator[Event]:
    query = select(events.c.body).where(events.c.session == session, events.c.seq <= up_to).order_by(events.c.seq)
    for body in connection.scalars(query.execution_options(yield_per=500)):
        yield EVENT.validate_json(body)
