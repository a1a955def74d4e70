"""What the journal knows of the monitor itself: the settings that are in force, and when it last was down."""

from typing import NamedTuple

from sqlalchemy import Connection, select, update

from stallwatch.streams.store import bulk
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import monitor, sessions, signals

# Deadlines long past, by which sessions come up to take new settings. Those with a signal open come first.
_FIRST = 1.0
AT_ONCE = 2.0
SAME_OUTAGE = 600  # seconds; workers that come back within this of each other were down together

_IN_FORCE = select(monitor.c.settings, monitor.c.config, monitor.c.idle)


class StoredSettings(NamedTuple):
    """The settings of the monitor that was started last. Version 0 has none."""

    version: int
    config_json: str | None
    idle: float | None


class Outage(NamedTuple):
    """A time in which no monitor was watching."""

    start: float
    end: float


class MonitorRow:
    """The one row that all of a journal's monitors share."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, config_json: str, idle: float, now: float) -> Outage | None:
        """Puts these settings in force, and gives the outage that ends now. None if no monitor has run before."""
        with self._database.transaction(writes=True) as connection:
            row = connection.execute(select(monitor).with_for_update()).one()
            outage = None
            if row.alive is not None:
                goes_on = row.down_until is not None and now - row.down_until < SAME_OUTAGE
                outage = Outage(row.down_from if goes_on else row.alive, now)
                connection.execute(update(monitor).values(down_from=outage.start, down_until=outage.end))
            connection.execute(update(monitor).values(alive=now))
            if (row.config, row.idle) != (config_json, idle):
                connection.execute(update(monitor).values(settings=row.settings + 1, config=config_json, idle=idle))
                _call_up_sessions(connection)
        return outage

    def note_alive(self, now: float) -> None:
        with self._database.transaction(writes=True) as connection:
            connection.execute(update(monitor).values(alive=now))

    def settings(self) -> StoredSettings:
        with self._database.transaction() as connection:
            return settings_in_force(connection)


def settings_in_force(connection: Connection) -> StoredSettings:
    return StoredSettings(*connection.execute(_IN_FORCE).one())


def _call_up_sessions(connection: Connection) -> None:
    """Those that are open, or halted. One that another writer holds takes the settings with its next event or timer."""
    with_signal = select(signals.c.session).where(signals.c.open, signals.c.action != "notify")
    signalled = set(connection.scalars(with_signal))
    wanted = select(sessions.c.id).where(sessions.c.deadline.is_not(None) | sessions.c.id.in_(with_signal))
    ids = connection.scalars(wanted.with_for_update(skip_locked=True))
    bulk.update(connection, sessions, [{"id": id, "deadline": _FIRST if id in signalled else AT_ONCE} for id in ids])
