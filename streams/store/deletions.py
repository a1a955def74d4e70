"""Keeps what was deleted from being stored again, without keeping any of its text.

A deleted session's events do come again: a changed log is read from its start, `send` and spools repeat themselves,
Kafka redelivers, and hooks, telemetry and logs each tell the same steps under ids of their own. So a deletion leaves
two things behind:

- a time. Whatever happened until then, in the session or below it, is old. That is enough for events with good times.
- marks, which are hashes of each event's id and of what another source would know it by. They tell old from new where
  a log has no times, or the agent's clock is ahead.

An agent may go on working. Its session then begins anew with its first new piece of work, and not with a late result,
a total, or the end that its harness reports when it is closed.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from stallwatch.monitor.events import Call, Event, Facts, Message, Notice, Result, Usage
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.sources.runs import RunKey, name_apart
from stallwatch.monitor.text import digest
from stallwatch.streams.store import bulk
from stallwatch.streams.store.tables import deleted_marks, deletions

_DELETIONS = select(deletions).where(deletions.c.key.in_(bindparam("keys")))  # built once, since every batch asks


@dataclass(frozen=True)
class Deletion:
    """What the journal keeps of a deleted session."""

    until: float
    seq: int
    """The sequence number of its last event."""
    agent: dict[str, dict[str, Any]]
    """By origin, the harness and the signals that it obeys. Some sources tell these only once."""


def record_deletion(connection: Connection, session: str, seq: int, history: Iterable[Event], until: float) -> None:
    """Leaves the time and the marks of a session's events. Call it in the transaction that deletes them."""
    marks: set[int] = set()
    agent: dict[str, dict[str, Any]] = {}
    for event in history:
        if event.origin == "monitor":  # these ids are made anew in the same way, and never sent again
            continue
        marks.update(_marks_to_leave(session, event))
        if isinstance(event, Facts):
            facts = event.model_dump(include={"harness", "obeys"}, exclude_none=True)
            if facts:
                agent.setdefault(event.origin, {}).update(facts)
    if earlier := _deletions_of(connection, [session]).get(session):
        until = max(until, earlier.until)
    row = {"key": digest(session), "until": until, "seq": seq, "agent": json.dumps(agent)}
    bulk.replace(connection, deletions, [row])
    bulk.insert_new(connection, deleted_marks, [{"mark": mark} for mark in sorted(marks)])


def keeps_the_id(connection: Connection, session: str, run: str) -> bool | None:
    """Of runs that share a session id, whether this one had the id when it was deleted. None if deletions do not say.

    A deleted run keeps its name. Under another it would be stored again, and another run under its name would be lost.
    """
    own = _run_marks(session, run)
    apart = _run_marks(name_apart(session, run), run)
    any_run = _mark("runs", session)
    merged = _mark("opening", session, RunKey.of(run).opening)
    known = _known(connection, {*own, *apart, any_run, merged})
    if known & apart:
        return False
    if merged in known:
        return True
    return bool(known & own) if any_run in known else None


class Deleted:
    """What was deleted of the families of one batch. Make it once their sessions are locked."""

    def __init__(self, connection: Connection, batch: Sequence[Event]) -> None:
        self._connection = connection
        self._batch = batch
        self._deletions = _deletions_of(connection, {session for event in batch for session in lineage(event)})

    def first_seq(self, session: str) -> int:
        """A number past all that the session had, so that no process takes an old state in its cache for the new."""
        return self._deletions[session].seq + 1 if session in self._deletions else 0

    def news(self, stored: Collection[str]) -> Sequence[Event]:
        """The events of the batch that may be stored. `stored` are the sessions that the journal has."""
        if not self._deletions:
            return self._batch
        recent = [event for event in self._batch if not self._happened_before(event)]
        known = self._known_marks(event for event in recent if self._follows_a_deletion(event))
        new = [event for event in recent if not (self._follows_a_deletion(event) and _is_sent_again(event, known))]
        first_work = {event.session: event for event in reversed(new) if _is_work(event)}
        openings = [fact for id, event in first_work.items() if id not in stored for fact in self._opening(event)]
        going_on = {*stored, *first_work}
        return openings + [event for event in new if event.session in going_on or not self._follows_a_deletion(event)]

    def _follows_a_deletion(self, event: Event) -> bool:
        return any(session in self._deletions for session in lineage(event))

    def _happened_before(self, event: Event) -> bool:
        return any(event.happened <= self._deletions[id].until for id in lineage(event) if id in self._deletions)

    def _known_marks(self, events: Iterable[Event]) -> set[int]:
        wanted: set[int] = set()
        for event in events:
            wanted.update([_id_mark(event), _turn_mark(event), _source_mark(event)])
            wanted.update(_step_marks(event), _content_marks(event))
        return _known(self._connection, wanted)

    def _opening(self, first: Event) -> Iterator[Facts]:
        """What a session that begins anew is told of its earlier life."""
        if deletion := self._deletions.get(first.session):
            envelope = first.model_dump(include={"v", "session", "parent", "root", "time", "seen", "run"})
            for origin, facts in (deletion.agent or {first.origin: {}}).items():
                own = {"id": f"stallwatch:continued:{origin}", "origin": origin, "type": "session", "continued": True}
                yield Facts.model_validate(envelope | own | facts)


def lineage(event: Event) -> list[str]:
    """The session and those above it, as far as the event names them."""
    return [session for session in (event.session, event.parent, event.root) if session]


def _deletions_of(connection: Connection, sessions: Iterable[str]) -> dict[str, Deletion]:
    by_key = {digest(session): session for session in sessions}
    rows = connection.execute(_DELETIONS, {"keys": list(by_key)})
    return {by_key[row.key]: Deletion(row.until, row.seq, json.loads(row.agent)) for row in rows}


def _known(connection: Connection, marks: set[int]) -> set[int]:
    return set(connection.scalars(select(deleted_marks.c.mark).where(deleted_marks.c.mark.in_(marks))))


def _marks_to_leave(session: str, event: Event) -> Iterator[int]:
    yield _id_mark(event)
    yield from _step_marks(event)
    yield from _content_marks(event)
    if event.run:
        yield _mark("runs", session)
        yield from _run_marks(session, event.run)
    elif _is_undated_log(event):  # perhaps ATIF, as the first release stored it: all runs in one session
        yield _mark("opening", session, event.id.partition(".")[0])
        yield _turn_mark(event)
    if _is_speech_or_call(event):
        yield _source_mark(event)


def _is_sent_again(event: Event, known: set[int]) -> bool:
    """Whether the marks show an event to be old, where its time does not."""
    if isinstance(event, Facts) and event.origin == "hook":
        return False  # each hook states them afresh, under fixed ids
    if _id_mark(event) in known or (event.run and _turn_mark(event) in known):
        return True
    if isinstance(event, Usage) and _is_undated_log(event) and known.intersection(_step_marks(event)):
        return True  # a request's usage may be told again under another id
    if _source_mark(event) in known:
        return False  # a source keeps its ids, and an agent in a loop does the same again under new ones
    if known.intersection(_step_marks(event)):
        return True
    if event.origin != "log" or event.seen is None:
        return False
    # Another log of the session, which has only its file's time. Nothing would show that its words are new.
    return isinstance(event, Message | Usage) or bool(known.intersection(_content_marks(event)))


def _is_undated_log(event: Event) -> bool:
    return event.origin == "log" and event.time is None


def _is_speech_or_call(event: Event) -> bool:
    return isinstance(event, Call) or (isinstance(event, Message) and event.role in ("user", "agent", "reasoning"))


def _is_work(event: Event) -> bool:
    """An alert about work counts too: a sub-agent's work can take its parent over a budget."""
    return _is_speech_or_call(event) or isinstance(event, Notice)


def _id_mark(event: Event) -> int:
    return _mark("id", event.session, event.id)


def _turn_mark(event: Event) -> int:
    """An ATIF event's id is its turn's with a last part. A later release may find more events in the same turn."""
    return _mark("turn", event.session, event.id.rpartition(".")[0])


def _source_mark(event: Event) -> int:
    """A harness may write two logs of a session: one with times, and a stream without."""
    return _mark("source", event.family, "stream" if _is_undated_log(event) else event.origin)


def _step_marks(event: Event) -> Iterator[int]:
    """Marks of the ids that all sources share."""
    if isinstance(event, Call | Result) and event.call_id:
        yield _mark("call", event.family, event.call_id)
    if isinstance(event, Call | Message | Usage) and event.reply:
        yield _mark("reply", event.family, event.reply)


def _content_marks(event: Event) -> Iterator[int]:
    if isinstance(event, Call):
        yield _mark("does", event.family, interpret(event.tool, event.args, None).identity)
    if isinstance(event, Result) and event.output:
        yield _mark("output", event.family, event.output.strip())


def _run_marks(session: str, run: str) -> set[int]:
    key = RunKey.of(run)
    in_its_place = _mark("run", session, key.opening, key.place)
    return {in_its_place, _mark("copy", session, key.opening, key.content)} if key.content else {in_its_place}


def _mark(*parts: str) -> int:
    return int.from_bytes(bytes.fromhex(digest(*parts)), signed=True)
