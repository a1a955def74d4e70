"""The journal's calibrations: which there are, which is in use, and how well it does."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Connection, func, select, update

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.record import Basis
from stallwatch.monitor.risk.calibration import TARGETS, Calibration, shipped
from stallwatch.monitor.risk.quality import QUALITIES, Quality
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import calibrations, learner, lessons, verdicts

SHIPPED_VERSION = 1
LISTED = 20  # versions


class Version(BaseModel):
    """A calibration in the list of those that were published."""

    version: int
    published: datetime | None
    target: str | None
    """The one whose model it changed. None for the calibration of a release."""


class Target(BaseModel):
    """How well the model of one target is founded, and how well it does."""

    labels: int
    """How many the model in use rests on, the shipped ones among them."""
    basis: tuple[Basis, ...]
    received: int = 0
    """Labels or outcomes in this store."""
    quality: Quality | None = None


class Status(BaseModel):
    """The state of learning, as the command line and the console show it."""

    v: Literal[1] = 1
    version: int
    held: bool = False
    waiting: int = 0
    """Labels and outcomes that the learner has yet to read."""
    targets: dict[str, Target]
    stuck_weights: dict[str, float] = {}
    """By trait, what evidence counts for toward a `stuck` alert. A trait that is missing weighs 1."""
    versions: list[Version]

    @classmethod
    def of(cls, calibration: Calibration) -> "Status":
        models = {name: calibration.model(name) for name in TARGETS}
        targets = {name: Target(labels=model.labels, basis=model.basis) for name, model in models.items()}
        weights = calibration.stuck_weights.by_trait
        return cls(version=calibration.version, targets=targets, stuck_weights=weights, versions=[])


class Calibrations:
    """The stored calibrations. `get` gives one by its version; they never change, so it remembers them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.get = lru_cache(maxsize=256)(self._load)

    def keep_shipped(self) -> None:
        """Stores the shipped calibration. After an upgrade it becomes a new version, and old sessions keep theirs."""
        row = self._database.insert(calibrations).values(
            version=SHIPPED_VERSION, published=time.time(), body=shipped().model_dump_json()
        )
        with self._database.transaction(writes=True) as connection:
            connection.execute(row.on_conflict_do_nothing())
            self._follow_release(connection)

    def status(self) -> Status:
        with self._database.transaction() as connection:
            state = connection.execute(select(learner)).one()
            waiting = connection.scalar(select(func.count()).select_from(verdicts))
            counts = connection.execute(select(lessons.c.target, func.count()).group_by(lessons.c.target)).all()
            columns = (calibrations.c.version, calibrations.c.published, calibrations.c.target)
            rows = connection.execute(select(*columns).order_by(calibrations.c.version.desc()).limit(LISTED)).all()
        status = Status.of(self.get(state.version))
        status.held = state.held
        status.waiting = waiting or 0
        status.versions = [
            Version(version=row.version, published=datetime.fromtimestamp(row.published, UTC), target=row.target)
            for row in rows
        ]
        qualities = QUALITIES.validate_json(state.quality)
        for name, count in counts:
            status.targets[name].received = count
            status.targets[name].quality = qualities.get(name)
        return status

    def roll_back(self, version: int | None) -> int:
        """Goes back to that version, or else by one. The learner then publishes nothing until `release`."""
        with self._database.transaction(writes=True) as connection:
            in_use = connection.scalars(select(learner.c.version).with_for_update()).one()
            wanted: int = in_use - 1 if version is None else version
            if not connection.scalar(select(func.count()).where(calibrations.c.version == wanted)):
                raise UserError(f"There is no version {wanted}; the one in use is {in_use}.")
            connection.execute(update(learner).values(version=wanted, held=True, turn=learner.c.turn + 1))
        return wanted

    def release(self) -> None:
        with self._database.transaction(writes=True) as connection:
            connection.execute(update(learner).values(held=False, turn=learner.c.turn + 1))
            self._follow_release(connection)

    def _follow_release(self, connection: Connection) -> None:
        """Publishes this release's calibration with what the store has learnt, unless that was done or is on hold."""
        state = connection.execute(select(learner.c.version, learner.c.held).with_for_update()).one()
        # Those of all releases count, so that processes of two releases do not publish theirs in turn.
        bodies = connection.scalars(select(calibrations.c.body).where(calibrations.c.target.is_(None)))
        if state.held or shipped().origin in {Calibration.model_validate_json(body).origin for body in bodies}:
            return
        version = (connection.scalar(select(func.max(calibrations.c.version))) or SHIPPED_VERSION) + 1
        body = _stored(connection, state.version).rebased(shipped(), version).model_dump_json()
        connection.execute(calibrations.insert().values(version=version, published=time.time(), body=body))
        connection.execute(update(learner).values(version=version, turn=learner.c.turn + 1))

    def _load(self, version: int) -> Calibration:
        with self._database.transaction() as connection:
            return _stored(connection, version)


def _stored(connection: Connection, version: int) -> Calibration:
    body = connection.scalar(select(calibrations.c.body).where(calibrations.c.version == version))
    return Calibration.model_validate_json(body) if body else shipped()
