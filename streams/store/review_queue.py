"""What a person should label next. People label what alerted, so a share of the rest is drawn at random."""

import math
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from stallwatch.monitor.events import Label
from stallwatch.monitor.labels import standing
from stallwatch.monitor.record import STUCK, Alert, Defect, Summary
from stallwatch.monitor.text import digest
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.labels import labels_of
from stallwatch.streams.store.tables import alerts, labels

AUDITED = 0.05
LOOKED_AT = 2000  # of the newest sessions


@dataclass(frozen=True)
class Question:
    """A target of a session that awaits a label, with the chance that it had of being asked about."""

    summary: Summary
    target: str
    defect: Defect
    chance: float
    is_answered: bool = False


def chance_of(summary: Summary, target: str, defect: Defect, alerted: bool) -> float | None:
    """The chance with which the queue asks about the target. None if this session was not drawn."""
    if defect.band != "none" or (alerted and target == "stuck"):
        return 1
    return AUDITED if int(digest("audit", summary.session), 16) < AUDITED * 2**64 else None


def review_queue(journal: Journal, limit: int, answered_since: float = math.inf) -> list[Question]:
    """Questions on the newest ended sessions, in their order, so that drawn ones are answered as often as others.

    Those that were answered are left out, unless that was from the given time on.
    """
    newest, _ = journal.summaries(LOOKED_AT)
    ended = [summary for summary in newest if summary.state == "ended"]
    ids = [summary.session for summary in ended]
    with journal.database.transaction() as connection:
        alerted = _with_stuck_alerts(connection, ids)
        given = labels_of(connection, ids)
    questions = []
    for summary in ended:
        answered = _times_of_answers(given[summary.session])
        for target, defect in {STUCK: summary.stuck, **summary.defects}.items():
            if not defect.observable or answered.get(target, math.inf) < answered_since:
                continue
            if chance := chance_of(summary, target, defect, summary.session in alerted):
                questions.append(Question(summary, target, defect, chance, is_answered=target in answered))
    return questions[:limit]


def last_answered(journal: Journal, offset: int, limit: int) -> list[str]:
    """The sessions that were given a label, the latest first."""
    latest_first = (func.max(labels.c.received).desc(), labels.c.session)
    query = select(labels.c.session).group_by(labels.c.session).order_by(*latest_first)
    with journal.database.transaction() as connection:
        return list(connection.scalars(query.offset(offset).limit(limit)))


def _with_stuck_alerts(connection: Connection, ids: list[str]) -> set[str]:
    rows = connection.execute(select(alerts.c.session, alerts.c.body).where(alerts.c.session.in_(ids)))
    return {id for id, body in rows if Alert.model_validate_json(body).kind == STUCK}


def _times_of_answers(given: list[Label]) -> dict[str, float]:
    """By target. A label on one `stuck` alert answers for its session, but one on a single finding does not."""
    found = standing(given).items()
    return {target: label.happened for (target, step), label in found if step is None or target == STUCK}
