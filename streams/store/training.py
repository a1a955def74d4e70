"""What the learner reads and writes: the labels that wait, its training examples, and its calibrations."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, select, tuple_, update

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.risk.calibration import Calibration
from stallwatch.monitor.risk.quality import QUALITIES, Quality
from stallwatch.streams.store.calibrations import SHIPPED_VERSION
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import calibrations, learner, lessons, sessions, verdicts


@dataclass(frozen=True)
class WaitingLabel:
    """A label, or an outcome in the form of one, that the learner has yet to read."""

    label: Label
    session: str
    seq: int
    config: EngineConfig
    """The settings that its session began with."""
    calibration: int
    """The version that its session began with."""


@dataclass(frozen=True)
class Turn:
    """Some labels to learn, and the learner's state before them."""

    number: int
    """It grows with every change of the state, and so fences off a learner that has read an older one."""
    labels: list[WaitingLabel]
    version_in_use: int
    newest_version: int
    is_held: bool
    """A person has rolled the calibration back, so nothing may be published."""
    quality: dict[str, Quality]


@dataclass(frozen=True)
class TargetChange:
    """What one label has changed of a target's training examples and of its model."""

    target: str
    overruled: set[str]
    """The subjects of the examples that no longer count."""
    example: TrainingExample | None = None
    calibration: Calibration | None = None


class Training:
    """The learner's part of the journal."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def next_turn(self, limit: int) -> Turn | None:
        """The turn for the oldest labels that wait. None if there are none."""
        waiting = select(verdicts, sessions.c.watching, sessions.c.calibration)
        waiting = waiting.join(sessions, sessions.c.id == verdicts.c.session)
        with self._database.transaction() as connection:
            rows = connection.execute(waiting.order_by(verdicts.c.received, verdicts.c.place).limit(limit)).all()
            state = connection.execute(select(learner)).one()
            newest = connection.scalar(select(func.max(calibrations.c.version))) or SHIPPED_VERSION
        if not rows:
            return None
        labels = [
            WaitingLabel(
                label=Label.model_validate_json(row.body),
                session=row.session,
                seq=row.seq,
                config=EngineConfig.model_validate_json(row.watching),
                calibration=row.calibration,
            )
            for row in rows
        ]
        return Turn(state.turn, labels, state.version, newest, state.held, QUALITIES.validate_json(state.quality))

    def latest_examples(self, target: str, limit: int) -> list[TrainingExample]:
        """The target's last examples, the oldest of them first."""
        newest_first = select(lessons.c.body).where(lessons.c.target == target).order_by(lessons.c.number.desc())
        with self._database.transaction() as connection:
            bodies = connection.scalars(newest_first.limit(limit)).all()
        return [TrainingExample.model_validate_json(body) for body in reversed(bodies)]

    def finish(self, turn: Turn, changes: Sequence[TargetChange], version: int, quality: dict[str, Quality]) -> bool:
        """Saves all that the turn has brought about. False, and saves nothing, if the state has changed meanwhile."""
        new_state = {"turn": turn.number + 1, "version": version, "quality": QUALITIES.dump_json(quality).decode()}
        learnt = [(waiting.session, waiting.seq) for waiting in turn.labels]
        with self._database.transaction(writes=True) as connection:
            if not connection.execute(update(learner).where(learner.c.turn == turn.number).values(new_state)).rowcount:
                return False
            connection.execute(delete(verdicts).where(tuple_(verdicts.c.session, verdicts.c.seq).in_(learnt)))
            for change in changes:
                _save(connection, change)
        return True


def _save(connection: Connection, change: TargetChange) -> None:
    replaced = {change.example.subject} if change.example else set()
    is_gone = lessons.c.subject.in_(change.overruled | replaced)
    connection.execute(delete(lessons).where(lessons.c.target == change.target, is_gone))
    if change.example:
        key = change.example.model_dump(include={"target", "subject", "number"})
        connection.execute(lessons.insert().values(**key, body=change.example.model_dump_json()))
    if change.calibration:
        about = {"version": change.calibration.version, "published": time.time(), "target": change.target}
        connection.execute(calibrations.insert().values(**about, body=change.calibration.model_dump_json()))
