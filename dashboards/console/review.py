"""The review queue, a few sessions at a time."""

from dataclasses import dataclass
from itertools import groupby

from stallwatch.monitor.record import Alert, Finding, Record
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.review_queue import Question, review_queue

AT_ONCE = 10  # sessions
SIGNS = 2  # the latest alerts or findings that are shown with a question
_WHOLE_QUEUE = 10**6


@dataclass(frozen=True)
class Case:
    """A session in the queue, with the questions about it."""

    record: Record
    title: str | None
    questions: list[Question]

    def signs(self, target: str) -> list[Alert | Finding]:
        alerts = [alert for alert in self.record.alerts if alert.kind == target]
        findings = [finding for finding in self.record.findings if finding.defect == target]
        found: list[Alert | Finding] = [*alerts, *findings]
        return found[-SIGNS:]


@dataclass(frozen=True)
class ReviewPage:
    """One page of the queue."""

    cases: list[Case]
    waiting: int
    """The number of questions, with those of other pages."""
    more: bool


def review_after(journal: Journal, last_seen: str) -> ReviewPage:
    """The page after a session. That may have left the queue, so its place among all sessions decides."""
    queue = review_queue(journal, limit=_WHOLE_QUEUE)
    by_session = {id: list(some) for id, some in groupby(queue, lambda question: question.summary.session)}
    headings = journal.listings.headings([last_seen, *by_session])
    ids = [id for id in by_session if id in headings]
    if last_seen in headings:
        last_place = (headings[last_seen].began, last_seen)
        ids = [id for id in ids if (headings[id].began, id) < last_place]
    cases = []
    for id in ids[:AT_ONCE]:
        if record := journal.record(id):
            cases.append(Case(record, headings[id].title, by_session[id]))
    return ReviewPage(cases, len(queue), len(ids) > AT_ONCE)
