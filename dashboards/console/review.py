"""The review queue, a few sessions at a time."""

from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import select

from stallwatch.monitor.record import Alert, Finding, Record
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.review_queue import Question, review_queue
from stallwatch.streams.store.tables import listings, sessions

AT_ONCE = 10  # sessions
SIGNS = 2  # for a question, the latest


@dataclass(frozen=True)
class Case:
    record: Record
    title: str | None
    questions: list[Question]

    def signs(self, target: str) -> list[Alert | Finding]:
        alerts = [alert for alert in self.record.alerts if alert.kind == target]
        found: list[Alert | Finding] = [*alerts, *(f for f in self.record.findings if f.defect == target)]
        return found[-SIGNS:]


@dataclass(frozen=True)
class ReviewPage:
    cases: list[Case]
    waiting: int
    """Questions, also those of other pages."""
    more: bool


def review_after(journal: Journal, last_seen: str) -> ReviewPage:
    """That session may have left the queue, so the page goes on from its place among all sessions."""
    queue = review_queue(journal, limit=10**6)
    by_session = {id: list(some) for id, some in groupby(queue, lambda question: question.summary.session)}
    query = select(sessions.c.id, sessions.c.began, listings.c.title).outerjoin(
        listings, listings.c.session == sessions.c.id
    )
    with journal.database.transaction() as connection:
        rows = {row.id: row for row in connection.execute(query.where(sessions.c.id.in_([last_seen, *by_session])))}
    last = rows.get(last_seen)
    ids = [id for id in by_session if id in rows and (not last or (rows[id].began, id) < (last.began, last.id))]
    cases = [Case(record, rows[id].title, by_session[id]) for id in ids[:AT_ONCE] if (record := journal.record(id))]
    return ReviewPage(cases, len(queue), len(ids) > AT_ONCE)
