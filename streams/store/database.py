"""Connections to SQLite and PostgreSQL, and all that differs between the two."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Table, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.tables import REVISION

MIGRATION_LOCK = 0x5741544348  # any number, the same in every process
CONNECTIONS = 15  # at most, for each process
# By itself, libpq would notice after two hours that a server has vanished. A URL may set others.
_NETWORK = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# SQLSTATE classes that the same data would bring about again: a bad value, a broken constraint, a limit of the server.
_ABOUT_THE_DATA = ("22", "23", "54")


class Unavailable(UserError):
    """A server cannot be used just now. Nothing is wrong with the events, so the same work may be tried again."""


class Database:
    """Opens a database, and brings its tables up to date."""

    def __init__(self, location: str | Path) -> None:
        url = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else _parse(location)
        self._sqlite = url.get_backend_name() == "sqlite"
        self.name = url.database if self._sqlite else url.set(drivername="postgresql", query={}).render_as_string()
        self._engine = create_engine(
            url,
            hide_parameters=True,
            pool_size=5,
            max_overflow=CONNECTIONS - 5,
            pool_timeout=2,
            pool_pre_ping=not self._sqlite,
            connect_args={"timeout": 30, "isolation_level": None} if self._sqlite else {},
        )
        if self._sqlite:  # whether deleted text stays in the file otherwise depends on how SQLite was built
            event.listen(self._engine, "connect", lambda connection, _: connection.execute("PRAGMA secure_delete = ON"))
        self._hung: str | None = None
        self._probing = threading.Lock()
        self._migrate()

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        """Reads see one snapshot. Writes are on disk when it ends."""
        try:
            with self._connect() as connection, connection.begin():
                connection.exec_driver_sql(self._opening(connection, writes))
                yield connection
        except exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None) or ""
            if isinstance(error, exc.DataError | exc.IntegrityError) or state.startswith(_ABOUT_THE_DATA):
                raise
            cause = str(error.orig).partition("\n")[0].rpartition("failed: ")[2]
            raise Unavailable(f"The database {self.name} cannot be used: {' '.join(cause.split())}.") from error

    def overwrite_deleted(self) -> None:
        """SQLite keeps old pages in its log. PostgreSQL frees what was deleted when it next vacuums."""
        if self._sqlite:
            with suppress(exc.DBAPIError), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        return sqlite.insert(table) if self._sqlite else postgresql.insert(table)

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> Connection:
        """While the server hangs, one thread waits for it and the others fail at once, or none would be left free."""
        if (hung := self._hung) and not self._probing.acquire(blocking=False):
            raise Unavailable(hung)
        try:
            connection = self._engine.connect()
        except (exc.TimeoutError, exc.OperationalError) as error:
            if isinstance(error, exc.OperationalError) and "timeout" not in str(error.orig):
                self._hung = None
                raise
            self._hung = fault = f"The database {self.name} cannot be used: it does not answer in time."
            raise Unavailable(fault) from error
        finally:
            if hung:
                self._probing.release()
        self._hung = None
        return connection

    def _opening(self, connection: Connection, writes: bool) -> str:
        if not self._sqlite:
            # A frozen worker must not hold its sessions' rows against the one that takes over.
            patience = "SET LOCAL idle_in_transaction_session_timeout = '20s'"
            return patience if writes else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        if writes and not connection.info.get("durable"):
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("PRAGMA synchronous = FULL")
            connection.info["durable"] = True
        # SQLite has no row locks, so a writer takes the whole file from the start.
        return "BEGIN IMMEDIATE" if writes else "BEGIN"

    def _migrate(self) -> None:
        with self.transaction() as connection:
            versioned = inspect(connection).has_table("alembic_version")
            if versioned and connection.scalar(text("SELECT version_num FROM alembic_version")) == REVISION:
                return
        from alembic import command, config, util

        with self.transaction(writes=True) as connection:
            if not self._sqlite:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "stallwatch.streams.store:migrations")
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise UserError(f"The database {self.name} is another program's, or a newer stallwatch's.") from None


def _parse(location: str) -> URL:
    try:
        url = make_url(location)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg", query={**_NETWORK, **url.query})
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    except (exc.ArgumentError, ValueError):
        pass
    raise UserError("The database must be given as postgresql://USER:PASSWORD@HOST:PORT/NAME or sqlite:///FILE.")
