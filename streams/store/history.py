"""Reads a session's steps and words from the journal: all of them in outline, and few of them whole."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, func, or_, select

from stallwatch.monitor.events import EVENT, Call, End, Event, Facts, Label, Message, Result
from stallwatch.monitor.labels import standing
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.halts import SHOWN_STATE, ShownState
from stallwatch.streams.store.labels import labels_of
from stallwatch.streams.store.outline import DOT_COLUMNS, Dot, StepLine
from stallwatch.streams.store.passages import PassageKind
from stallwatch.streams.store.tables import events, listings, passages, sessions, steps

MOST_MESSAGES = 12  # between two steps
ENDS_WITHIN = 30  # last events, among which a harness says why the session is over
MOST_CHILDREN = 200


class Listing(NamedTuple):
    """What the list of sessions says of one, besides its summary."""

    title: str | None
    active: float
    """When the agent was last heard from."""
    state: ShownState


class Remark(NamedTuple):
    """A prompt, a message of the agent or an interruption, without its text."""

    kind: PassageKind
    step: int
    """The one that it follows."""
    event: str


@dataclass(frozen=True)
class WholeStep:
    """A step with its events, and with what the agent said before it."""

    line: StepLine
    said: list[Message]
    call: Call
    result: Result | None


class History:
    """A reader of one session's steps, all from one snapshot of the journal. `history_of` makes it."""

    def __init__(self, connection: Connection, session: str) -> None:
        self._connection = connection
        self._session = session

    def version(self) -> int | None:
        """A number that grows with every event of the family. None if there is no such session."""
        root = select(sessions.c.root).where(sessions.c.id == self._session).scalar_subquery()
        total: int | None = self._connection.scalar(select(func.sum(sessions.c.seq)).where(sessions.c.root == root))
        return total

    def listing(self) -> Listing | None:
        query = select(listings.c.title, listings.c.active, SHOWN_STATE).where(listings.c.session == self._session)
        row = self._connection.execute(query).first()
        return Listing(*row) if row else None

    def dots(self) -> list[Dot]:
        query = select(*DOT_COLUMNS).where(steps.c.session == self._session).order_by(steps.c.number)
        return list(map(Dot._make, self._connection.execute(query).all()))

    def lines(self, numbers: Iterable[int] | None = None) -> dict[int, StepLine]:
        """Of these steps, or of all."""
        query = select(*steps.c[StepLine._fields]).where(steps.c.session == self._session).order_by(steps.c.number)
        if numbers is not None:
            query = query.where(steps.c.number.in_(numbers))
        return {row.number: StepLine(*row) for row in self._connection.execute(query)}

    def remarks(self, after_step: int | None = None) -> list[Remark]:
        """In their order: all, or those between a step and the next."""
        is_remark = passages.c.kind.in_(["prompt", "answer", "interruption"])
        query = select(*passages.c[Remark._fields]).where(passages.c.session == self._session, is_remark)
        if after_step is not None:
            query = query.where(passages.c.step == after_step)
        in_order = query.order_by(passages.c.step, passages.c.place, passages.c.id)
        return list(map(Remark._make, self._connection.execute(in_order).all()))

    def events(self, ids: Collection[str]) -> dict[str, Event]:
        return {event.id: event for event in self._events(events.c.id.in_(ids))}

    def whole(self, number: int) -> WholeStep | None:
        lines = self.lines([number - 1, number])
        line = lines.get(number)
        if line is None:
            return None
        told = self.events([line.call_event, line.result_event or line.call_event])
        call = told[line.call_event]
        result = told[line.result_event] if line.result_event else None
        assert isinstance(call, Call) and isinstance(result, Result | None)
        return WholeStep(line, self._said_before(line, lines.get(number - 1)), call, result)

    def labels(self) -> dict[tuple[str, int | None], Label]:
        """Those that stand, by target and step."""
        return standing(labels_of(self._connection, [self._session])[self._session])

    def end(self) -> End | None:
        """The harness's word on why the session is over, unless it has gone on since."""
        last = select(events.c.body).where(events.c.session == self._session).order_by(events.c.seq.desc())
        for event in map(EVENT.validate_json, self._connection.scalars(last.limit(ENDS_WITHIN)).all()):
            if isinstance(event, End) and event.origin != "monitor":
                return event
            if isinstance(event, Call):
                break
        return None

    def steps_that_started(self, children: Collection[str]) -> dict[str, int]:
        """By sub-agent, the step. A result may name its sub-agent, or a sub-agent its call."""
        found: dict[str, int] = {}
        for number, result in self._steps_with(steps.c.result_event, events.c.body.contains('"child":"')):
            if isinstance(result, Result) and result.child and result.child in children:
                found.setdefault(result.child, number)
        others = [child for child in children if child not in found][:MOST_CHILDREN]
        stating = select(events.c.body).where(events.c.session.in_(others), events.c.body.contains('"spawned_by":"'))
        facts = [
            fact for fact in map(EVENT.validate_json, self._connection.scalars(stating)) if isinstance(fact, Facts)
        ]
        call_of = {fact.session: fact.spawned_by for fact in facts if fact.spawned_by}
        if call_of:
            has_an_id = or_(*(events.c.body.contains(id, autoescape=True) for id in call_of.values()))
            calls = self._steps_with(steps.c.call_event, has_an_id)
            step_of = {call.call_id: number for number, call in calls if isinstance(call, Call)}
            found |= {child: step_of[id] for child, id in call_of.items() if id in step_of}
        return found

    def _steps_with(self, event: Column[str], condition: ColumnElement[bool]) -> list[tuple[int, Event]]:
        is_its_event = (events.c.session == steps.c.session) & (events.c.id == event)
        query = select(steps.c.number, events.c.body).join_from(steps, events, is_its_event)
        rows = self._connection.execute(query.where(steps.c.session == self._session, condition).order_by("number"))
        return [(number, EVENT.validate_json(body)) for number, body in rows]

    def _said_before(self, line: StepLine, previous: StepLine | None) -> list[Message]:
        """What came before the step's prompt is an earlier turn's."""
        start = previous.call_event if previous else None
        own = []
        for remark in self.remarks(after_step=line.number - 1):
            own.append(remark.event)
            if remark.kind == "prompt":
                start = remark.event
                own = []
        is_between = events.c.seq.between(self._seq_of(start), self._seq_of(line.call_event))
        # This only spares the parsing of the rest: a call's arguments can hold the same text.
        is_aside = or_(*(events.c.body.contains(f'"role":"{role}"') for role in ("reasoning", "harness", "summary")))
        found = [*self._events(is_between & is_aside), *self._events(events.c.id.in_(own[-MOST_MESSAGES:]))]
        said = {event.text: event for event in found if isinstance(event, Message) and event.text.strip()}
        return list(said.values())[-MOST_MESSAGES:]

    def _seq_of(self, event: str | None) -> int:
        query = select(events.c.seq).where(events.c.session == self._session, events.c.id == event)
        return self._connection.scalar(query) or 0

    def _events(self, condition: ColumnElement[bool]) -> list[Event]:
        """It sorts them itself, or SQLite would choose the index that has their order, and read them all."""
        query = select(events.c.seq, events.c.body).where(events.c.session == self._session, condition)
        return [EVENT.validate_json(body) for _, body in sorted(self._connection.execute(query))]


@contextmanager
def history_of(database: Database, session: str) -> Iterator[History]:
    with database.transaction() as connection:
        yield History(connection, session)
