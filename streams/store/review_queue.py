"""What a person should label next. People label what alerted, so a share of the rest is drawn at random."""

from dataclasses import dataclass

from sqlalchemy import select

from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.examples import subject_of
from stallwatch.monitor.record import Alert, Defect, Summary
from stallwatch.monitor.text import digest
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import alerts, lessons, verdicts

AUDITED = 0.05
LOOKED_AT = 2000  # of the newest sessions


@dataclass(frozen=True)
class Question:
    summary: Summary
    target: str
    defect: Defect
    chance: float


def chance_of(summary: Summary, target: str, defect: Defect, alerted: bool) -> float | None:
    """With which the queue asks about it. None if this session was not drawn."""
    if defect.band != "none" or (alerted and target == "stuck"):
        return 1
    return AUDITED if int(digest("audit", summary.session), 16) < AUDITED * 2**64 else None


def review_queue(journal: Journal, limit: int) -> list[Question]:
    """On the newest ended sessions, in their order, so that drawn ones are answered as often as the others."""
    ended = [summary for summary in journal.summaries(LOOKED_AT)[0] if summary.state == "ended"]
    ids = [summary.session for summary in ended]
    with journal.database.transaction() as connection:
        raised = connection.execute(select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids)))
        stuck = [(id, alert) for id, body in raised if (alert := Alert.model_validate_json(body)).kind == "stuck"]
        learnt = select(lessons.c.target, lessons.c.subject).where(lessons.c.subject.in_(map(subject_of, ids)))
        answered = {tuple(row) for row in connection.execute(learnt)}
        waiting = select(verdicts.c.body).order_by(verdicts.c.received, verdicts.c.place).limit(LOOKED_AT)
        for verdict in map(Label.model_validate_json, connection.scalars(waiting)):
            if verdict.label is None:
                answered.discard((verdict.target, subject_of(verdict.session)))
            else:
                answered.add((verdict.target, subject_of(verdict.session)))
    answered |= {("stuck", subject_of(id)) for id, alert in stuck if alert.label is not None}
    alerted = {id for id, _ in stuck}
    questions = [
        Question(summary, target, defect, chance)
        for summary in ended
        for target, defect in {"stuck": summary.stuck, **summary.defects}.items()
        if defect.observable and (target, subject_of(summary.session)) not in answered
        if (chance := chance_of(summary, target, defect, summary.session in alerted))
    ]
    return questions[:limit]
