"""Runs the learner on the journal. Any process may: of two that take the same turn, the first to finish counts."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, delete, func, select, tuple_, update

from stallwatch.monitor.calibration import FAILURE, Calibration, shipped
from stallwatch.monitor.calibration.quality import QUALITIES
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.lessons import Lesson, lesson_from
from stallwatch.monitor.record import DIMENSIONS
from stallwatch.monitor.watching import Watching
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import calibrations, learner, lessons, sessions, verdicts

if TYPE_CHECKING:
    from stallwatch.monitor.learning.learner import Learner

log = logging.getLogger(__name__)

TURN = 50  # verdicts


def catch_up(journal: Journal) -> None:
    while take_turn(journal):
        pass


def take_turn(journal: Journal) -> bool:
    """Learns the oldest verdicts that wait. False if there are none."""
    waiting = select(verdicts, sessions.c.watching).join(sessions, sessions.c.id == verdicts.c.session)
    with journal.database.transaction() as connection:
        rows = connection.execute(waiting.order_by(verdicts.c.received, verdicts.c.place).limit(TURN)).all()
        state = connection.execute(select(learner)).one()
        newest = connection.scalar(select(func.max(calibrations.c.version))) or 1
    if not rows:
        return False
    from stallwatch.monitor.learning.learner import Learner  # river takes a second to import
    from stallwatch.monitor.learning.scoring import recent_quality

    learning = Learner(shipped(), journal.calibrations.get(state.version), newest, state.held)
    learnt = [_learn(journal, learning, lesson) for row in rows if (lesson := _lesson(journal, row))]
    quality = QUALITIES.validate_json(state.quality) | {t: recent_quality(w) for t, w in learning.windows.items()}
    news = {
        "turn": state.turn + 1,
        "version": learning.current.version,
        "quality": QUALITIES.dump_json(quality).decode(),
    }
    with journal.database.transaction(writes=True) as connection:
        if not connection.execute(update(learner).where(learner.c.turn == state.turn).values(news)).rowcount:
            return True
        done = [(row.session, row.seq) for row in rows]
        connection.execute(delete(verdicts).where(tuple_(verdicts.c.session, verdicts.c.seq).in_(done)))
        for lesson, calibration in learnt:
            _save(connection, lesson, calibration)
    if learning.current.version != state.version:
        log.info("New sessions use calibration %d.", learning.current.version)
    return True


def _lesson(journal: Journal, row: Row[*tuple[Any, ...]]) -> Lesson | None:
    verdict, evidence = Label.model_validate_json(row.body), None
    if verdict.target == FAILURE and journal.signals.has_steered(row.session):
        return None  # its outcome is partly our doing
    if verdict.target in DIMENSIONS["workflow"] and (record := journal.record(row.session)):
        evidence = record.defects[verdict.target].evidence
    watching = Watching.model_validate_json(row.watching)
    try:
        return lesson_from(journal.events(row.session, up_to=row.seq), verdict, watching, evidence)
    except Unavailable:
        raise
    except Exception:  # one session must not hold up the labels behind it
        log.exception("The label of %s on session %s cannot be learnt.", verdict.target, row.session)
        return None


def _learn(journal: Journal, learning: Learner, lesson: Lesson) -> tuple[Lesson, Calibration | None]:
    from stallwatch.monitor.learning.learner import WINDOW

    if lesson.target not in learning.windows:
        latest = select(lessons.c.body).where(lessons.c.target == lesson.target).order_by(lessons.c.number.desc())
        with journal.database.transaction() as connection:
            bodies = connection.scalars(latest.limit(WINDOW)).all()
        learning.windows[lesson.target] = [Lesson.model_validate_json(body) for body in reversed(bodies)]
    return learning.learn(lesson)


def _save(connection: Connection, lesson: Lesson, calibration: Calibration | None) -> None:
    connection.execute(delete(lessons).where(lessons.c.target == lesson.target, lessons.c.subject == lesson.subject))
    key = lesson.model_dump(include={"target", "subject", "number"})
    connection.execute(lessons.insert().values(**key, body=lesson.model_dump_json()))
    if calibration:
        about = {"version": calibration.version, "published": time.time(), "target": lesson.target}
        connection.execute(calibrations.insert().values(**about, body=calibration.model_dump_json()))
