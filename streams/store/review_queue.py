"""What a person should label next. People label what alerted, so a share of the rest is drawn at random."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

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
    """A target of a session that awaits a label, with the chance that it had of being asked about."""

    summary: Summary
    target: str
    defect: Defect
    chance: float


def chance_of(summary: Summary, target: str, defect: Defect, alerted: bool) -> float | None:
    """The chance with which the queue asks about the target. None if this session was not drawn."""
    if defect.band != "none" or (alerted and target == "stuck"):
        return 1
    return AUDITED if int(digest("audit", summary.session), 16) < AUDITED * 2**64 else None


def review_queue(journal: Journal, limit: int) -> list[Question]:
    """Questions on the newest ended sessions, in their order, so that drawn ones are answered as often as others."""
    newest, _ = journal.summaries(LOOKED_AT)
    ended = [summary for summary in newest if summary.state == "ended"]
    ids = [summary.session for summary in ended]
    with journal.database.transaction() as connection:
        stuck_alerts = _stuck_alerts(connection, ids)
        answered = _labelled(connection, ids)
    answered |= {("stuck", subject_of(id)) for id, alert in stuck_alerts if alert.label is not None}
    alerted = {id for id, _ in stuck_alerts}
    questions = []
    for summary in ended:
        for target, defect in {"stuck": summary.stuck, **summary.defects}.items():
            if not defect.observable or (target, subject_of(summary.session)) in answered:
                continue
            if chance := chance_of(summary, target, defect, summary.session in alerted):
                questions.append(Question(summary, target, defect, chance))
    return questions[:limit]


def _stuck_alerts(connection: Connection, ids: list[str]) -> list[tuple[str, Alert]]:
    rows = connection.execute(select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids)))
    raised = ((id, Alert.model_validate_json(body)) for id, body in rows)
    return [(id, alert) for id, alert in raised if alert.kind == "stuck"]


def _labelled(connection: Connection, ids: list[str]) -> set[tuple[str, str]]:
    """The targets and subjects that have a label, whether it is learnt or still waits."""
    learnt = select(lessons.c.target, lessons.c.subject).where(lessons.c.subject.in_(map(subject_of, ids)))
    labelled = {(target, subject) for target, subject in connection.execute(learnt)}
    waiting = select(verdicts.c.body).order_by(verdicts.c.received, verdicts.c.place).limit(LOOKED_AT)
    for event in map(Label.model_validate_json, connection.scalars(waiting)):
        if event.label is None:
            labelled.discard((event.target, subject_of(event.session)))
        else:
            labelled.add((event.target, subject_of(event.session)))
    return labelled
