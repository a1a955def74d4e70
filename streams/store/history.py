"""Reads a session's steps from the journal: all of them in outline, and few of them whole."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.events import EVENT, Call, Event, Label, Message, Result
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.learning.examples import TrainingExample, subject_of
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.outline import DOT_COLUMNS, Dot, StepLine
from stallwatch.streams.store.tables import events, lessons, listings, sessions, steps, verdicts
from stallwatch.streams.store.writer import BEYOND_ALL_SEQS

MOST_MESSAGES = 12  # between two steps


class Listing(NamedTuple):
    """What the list of sessions says of one, besides its summary."""

    title: str | None
    active: float
    """When the agent was last heard from."""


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
        query = select(listings.c.title, listings.c.active).filter_by(session=self._session)
        row = self._connection.execute(query).first()
        return Listing(*row) if row else None

    def dots(self) -> list[Dot]:
        query = select(*DOT_COLUMNS).where(steps.c.session == self._session).order_by(steps.c.number)
        return list(map(Dot._make, self._connection.execute(query).all()))

    def lines(self, numbers: Iterable[int]) -> dict[int, StepLine]:
        query = select(*steps.c[StepLine._fields]).where(steps.c.session == self._session, steps.c.number.in_(numbers))
        return {row.number: StepLine(*row) for row in self._connection.execute(query)}

    def prompts(self, numbers: range) -> dict[int, list[Message]]:
        """What a person said before, between and after these steps, by the step that it followed."""
        before = numbers.start - 1
        after = numbers.stop
        call_seqs = self._call_seqs(range(before, after + 1))
        found: dict[int, list[Message]] = {}
        for seq, message in self._messages(call_seqs.get(before, 0), call_seqs.get(after), role="user"):
            followed = max((number for number, call_seq in call_seqs.items() if call_seq < seq), default=0)
            said = found.setdefault(followed, [])
            if all(message.text != earlier.text for earlier in said):  # several origins may report it
                said.append(message)
        return {number: said[-MOST_MESSAGES:] for number, said in found.items()}

    def whole(self, number: int) -> WholeStep | None:
        line = self.lines([number]).get(number)
        if line is None:
            return None
        call = self._event(line.call_event)
        result = self._event(line.result_event) if line.result_event else None
        assert isinstance(call, Call) and isinstance(result, Result | None)
        call_seqs = self._call_seqs((number - 1, number))
        before = self._messages(call_seqs.get(number - 1, 0), call_seqs[number])
        said = {message.text: message for _, message in before if message.role != "user" and message.text.strip()}
        return WholeStep(line, list(said.values())[-MOST_MESSAGES:], call, result)

    def labels(self, numbers: Iterable[int]) -> dict[tuple[str, int], bool]:
        """The labels of the findings at these steps, by defect and step. Those that wait for the learner count too."""
        step_of = {subject_of(self._session, number): number for number in numbers}
        learnt = select(lessons.c.body).where(lessons.c.target.in_(DEFECTS), lessons.c.subject.in_(step_of))
        found = map(TrainingExample.model_validate_json, self._connection.scalars(learnt))
        labels = {(example.target, step_of[example.subject]): example.label for example in found}
        waiting = select(verdicts.c.body).filter_by(session=self._session).order_by(verdicts.c.seq)
        for newer in map(Label.model_validate_json, self._connection.scalars(waiting)):
            if newer.label is None:
                labels = {finding: label for finding, label in labels.items() if not is_about(newer, *finding)}
            elif newer.step:
                labels[newer.target, newer.step] = newer.label
        return labels

    def _call_seqs(self, numbers: Iterable[int]) -> dict[int, int]:
        """By step, the sequence number of its call."""
        is_call = (events.c.session == steps.c.session) & (events.c.id == steps.c.call_event)
        query = (
            select(steps.c.number, events.c.seq)
            .join_from(steps, events, is_call)
            .where(steps.c.session == self._session, steps.c.number.in_(numbers))
        )
        return {number: seq for number, seq in self._connection.execute(query)}

    def _event(self, id: str) -> Event | None:
        body = self._connection.scalar(select(events.c.body).filter_by(session=self._session, id=id))
        return EVENT.validate_json(body) if body else None

    def _messages(self, after: int, before: int | None, role: str = "") -> list[tuple[int, Message]]:
        """The messages between two sequence numbers, each with its own."""
        query = select(events.c.seq, events.c.body).filter_by(session=self._session).order_by(events.c.seq)
        query = query.where(events.c.seq.between(after, before or BEYOND_ALL_SEQS))
        # This only spares the parsing of the rest: a call's arguments can hold the same text.
        query = query.where(events.c.body.contains(f'"type":"message","role":"{role}'))
        found = ((seq, EVENT.validate_json(body)) for seq, body in self._connection.execute(query))
        return [(seq, event) for seq, event in found if isinstance(event, Message) and event.role.startswith(role)]


@contextmanager
def history_of(database: Database, session: str) -> Iterator[History]:
    with database.transaction() as connection:
        yield History(connection, session)
