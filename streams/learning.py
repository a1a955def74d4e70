"""Runs the learner on the journal. Any process may: of two that take the same turn, the first to finish counts."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, delete, func, select, tuple_, update

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.registry import FAMILY_DEFECTS
from stallwatch.monitor.events import Event, Label
from stallwatch.monitor.learning.examples import TrainingExample, example_from, overruled_subjects
from stallwatch.monitor.risk.calibration import FAILURE, Calibration, shipped
from stallwatch.monitor.risk.quality import QUALITIES
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import calibrations, learner, lessons, sessions, verdicts

if TYPE_CHECKING:
    from stallwatch.monitor.learning.learner import Learner

log = logging.getLogger(__name__)

TURN = 50  # verdicts


@dataclass(frozen=True)
class _Change:
    """What one label or outcome has changed of a target's lessons."""

    target: str
    overruled: set[str] = field(default_factory=set)
    lesson: TrainingExample | None = None
    calibration: Calibration | None = None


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
    changes = [_learn(journal, learning, row) for row in rows]
    quality = QUALITIES.validate_json(state.quality)
    for target, window in learning.windows.items():
        if window:
            quality[target] = recent_quality(window)
        else:
            quality.pop(target, None)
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
        for change in changes:
            _save(connection, change)
    if learning.current.version != state.version:
        log.info("New sessions use calibration %d.", learning.current.version)
    return True


def _lesson(journal: Journal, history: list[Event], verdict: Label, watching: EngineConfig) -> TrainingExample | None:
    evidence = None
    if verdict.target == FAILURE and journal.signals.has_steered(verdict.session):
        return None  # its outcome is partly our doing
    if verdict.target in FAMILY_DEFECTS and (record := journal.record(verdict.session)):
        evidence = record.defect(verdict.target).evidence
    try:
        return example_from(history, verdict, watching, evidence)
    except Exception:  # one session must not hold up the labels behind it
        log.exception("The label of %s on session %s cannot be learnt.", verdict.target, verdict.session)
        return None


def _learn(journal: Journal, learning: Learner, row: Row[*tuple[Any, ...]]) -> _Change:
    from stallwatch.monitor.learning.learner import WINDOW

    verdict = Label.model_validate_json(row.body)
    target = verdict.target
    if target not in learning.windows:
        latest = select(lessons.c.body).where(lessons.c.target == target).order_by(lessons.c.number.desc())
        with journal.database.transaction() as connection:
            bodies = connection.scalars(latest.limit(WINDOW)).all()
        learning.windows[target] = [TrainingExample.model_validate_json(body) for body in reversed(bodies)]
    history = list(journal.events(row.session, up_to=row.seq))
    overruled = overruled_subjects(history, verdict)
    if lesson := _lesson(journal, history, verdict, EngineConfig.model_validate_json(row.watching)):
        return _Change(target, overruled, *learning.learn(lesson, overruled))
    return _Change(target, overruled, calibration=learning.forget(target, overruled))


def _save(connection: Connection, change: _Change) -> None:
    replaced = {change.lesson.subject} if change.lesson else set()
    gone = lessons.c.subject.in_(change.overruled | replaced)
    connection.execute(delete(lessons).where(lessons.c.target == change.target, gone))
    if change.lesson:
        key = change.lesson.model_dump(include={"target", "subject", "number"})
        connection.execute(lessons.insert().values(**key, body=change.lesson.model_dump_json()))
    if change.calibration:
        about = {"version": change.calibration.version, "published": time.time(), "target": change.target}
        connection.execute(calibrations.insert().values(**about, body=change.calibration.model_dump_json()))
