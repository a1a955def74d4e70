"""What each job has made of each session, and so which completed sessions are news to it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from stallwatch.monitor.record import Summary
from stallwatch.streams.database import Database
from stallwatch.streams.tables import job_notes, sessions

_COMPLETED = sessions.c.deadline.is_(None)


class Note(NamedTuple):
    session: str
    seq: int
    """The session's, when it was read."""
    body: str


def mark_of(database: Database) -> str:
    """Changes whenever a session is completed, or a completed one learns something. Empty without any."""
    with database.transaction() as connection:
        count, events = connection.execute(select(func.count(), func.sum(sessions.c.seq)).where(_COMPLETED)).one()
    return f"{count} {events}" if count else ""


def stored_sessions(database: Database, news_to: str | None = None) -> list[tuple[Summary, int]]:
    """Each with its `seq`, the oldest first. News are the completed ones that the job has not noted as they are now."""
    query = select(sessions.c.summary, sessions.c.seq).order_by(sessions.c.began, sessions.c.id)
    if news_to:
        noted = select(job_notes).where(
            job_notes.c.session == sessions.c.id, job_notes.c.job == news_to, job_notes.c.seq == sessions.c.seq
        )
        query = query.where(_COMPLETED, ~noted.exists())
    with database.transaction() as connection:
        return [(Summary.model_validate_json(summary), seq) for summary, seq in connection.execute(query)]


def note_on(database: Database, job: str, session: str) -> Note | None:
    query = select(job_notes.c.seq, job_notes.c.body).where(job_notes.c.session == session, job_notes.c.job == job)
    with database.transaction() as connection:
        row = connection.execute(query).first()
    return Note(session, *row) if row else None


def seq_of(database: Database, session: str) -> int | None:
    with database.transaction() as connection:
        seq: int | None = connection.scalar(select(sessions.c.seq).where(sessions.c.id == session))
    return seq


def save_notes(database: Database, connection: Connection, job: str, notes: Sequence[Note]) -> None:
    insert = database.insert(job_notes)
    changes = {"seq": insert.excluded.seq, "body": insert.excluded.body}
    if rows := [{"job": job, **note._asdict()} for note in sorted(notes)]:
        connection.execute(insert.on_conflict_do_update(index_elements=["session", "job"], set_=changes), rows)
