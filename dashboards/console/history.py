"""Reads a session's steps from the journal: all of them in outline, and few of them whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, select

from stallwatch.dashboards.console.laps import DOT, Dot
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.events import EVENT, Call, Event, Label, Message, Result
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.learning.examples import TrainingExample, subject_of
from stallwatch.streams.store.tables import events, lessons, listings, sessions, steps, verdicts

Line = Row[*tuple[Any, ...]]
"""A row of `steps`, with the `seq` of its call."""

MOST_MESSAGES = 12  # between two steps


@dataclass(frozen=True)
class WholeStep:
    line: Line
    said: list[Message]
    call: Call
    result: Result | None


class History:
    def __init__(self, connection: Connection, session: str) -> None:
        self._connection = connection
        self._session = session

    def version(self) -> int | None:
        """It grows with every event of the family. None if there is no such session."""
        root = select(sessions.c.root).where(sessions.c.id == self._session).scalar_subquery()
        total: int | None = self._connection.scalar(select(func.sum(sessions.c.seq)).where(sessions.c.root == root))
        return total

    def listing(self) -> Row[*tuple[Any, ...]] | None:
        return self._connection.execute(select(listings).filter_by(session=self._session)).first()

    def dots(self) -> list[Dot]:
        query = select(*DOT).where(steps.c.session == self._session).order_by(steps.c.number)
        return list(map(Dot._make, self._connection.execute(query).all()))

    def lines(self, numbers: Iterable[int]) -> dict[int, Line]:
        is_call = (events.c.session == steps.c.session) & (events.c.id == steps.c.call_event)
        query = select(steps, events.c.seq).join(events, is_call).where(steps.c.session == self._session)
        return {row.number: row for row in self._connection.execute(query.where(steps.c.number.in_(numbers)))}

    def prompts(self, numbers: range) -> dict[int, list[Message]]:
        """What a person said before, between and after these steps, by the step that it followed."""
        around = range(numbers.start - 1, numbers.stop + 1)
        seqs = {number: line.seq for number, line in self.lines(around).items()}
        found: dict[int, list[Message]] = {}
        for seq, message in self._messages(seqs.get(around[0], 0), seqs.get(around[-1]), role="user"):
            said = found.setdefault(max((n for n, called in seqs.items() if called < seq), default=0), [])
            if all(message.text != earlier.text for earlier in said):
                said.append(message)
        return {number: said[-MOST_MESSAGES:] for number, said in found.items()}

    def whole(self, number: int) -> WholeStep | None:
        lines = self.lines((number - 1, number))
        if not (line := lines.get(number)):
            return None
        call, result = self._event(line.call_event), self._event(line.result_event)
        assert isinstance(call, Call) and isinstance(result, Result | None)
        before = self._messages(lines[number - 1].seq if number > 1 else 0, line.seq)
        said = {message.text: message for _, message in before if message.role != "user" and message.text.strip()}
        return WholeStep(line, [*said.values()][-MOST_MESSAGES:], call, result)

    def labels(self, numbers: Iterable[int]) -> dict[tuple[str, int], bool]:
        """Of the findings at these steps, by defect and step."""
        step_of = {subject_of(self._session, number): number for number in numbers}
        learnt = select(lessons.c.body).where(lessons.c.target.in_(DEFECTS), lessons.c.subject.in_(step_of))
        found = map(TrainingExample.model_validate_json, self._connection.scalars(learnt))
        labels = {(lesson.target, step_of[lesson.subject]): lesson.label for lesson in found}
        waiting = select(verdicts.c.body).filter_by(session=self._session).order_by(verdicts.c.seq)
        for newer in map(Label.model_validate_json, self._connection.scalars(waiting)):
            if newer.label is None:
                labels = {finding: label for finding, label in labels.items() if not is_about(newer, *finding)}
            elif newer.step:
                labels[newer.target, newer.step] = newer.label
        return labels

    def _event(self, id: str | None) -> Event | None:
        body = self._connection.scalar(select(events.c.body).filter_by(session=self._session, id=id)) if id else None
        return EVENT.validate_json(body) if body else None

    def _messages(self, after: int, before: int | None, role: str = "") -> list[tuple[int, Message]]:
        query = select(events.c.seq, events.c.body).filter_by(session=self._session).order_by(events.c.seq)
        query = query.where(events.c.seq.between(after, before or 2**62))
        # This only spares the parsing of the rest: a call's arguments can hold the same text.
        query = query.where(events.c.body.contains(f'"type":"message","role":"{role}'))
        found = ((seq, EVENT.validate_json(body)) for seq, body in self._connection.execute(query))
        return [(seq, event) for seq, event in found if isinstance(event, Message) and event.role.startswith(role)]
