"""What a driver's error means: an outage, bad data, or a fault in stallwatch's own SQL."""

import sqlite3

from sqlalchemy import exc

from stallwatch.streams.store.errors import Full, ReadOnly, SqlError, Unavailable, Unwritable

# By SQLite's primary result code. Any other is an SqlError.
_SQLITE: dict[int, type[Unavailable]] = {
    sqlite3.SQLITE_FULL: Full,
    sqlite3.SQLITE_IOERR: Full,  # also at a quota, or a limit on the size of files
    sqlite3.SQLITE_READONLY: ReadOnly,
    sqlite3.SQLITE_BUSY: Unavailable,
    sqlite3.SQLITE_CANTOPEN: Unavailable,
    sqlite3.SQLITE_CORRUPT: Unavailable,
    sqlite3.SQLITE_LOCKED: Unavailable,
    sqlite3.SQLITE_NOTADB: Unavailable,
    sqlite3.SQLITE_PERM: Unavailable,
    sqlite3.SQLITE_PROTOCOL: Unavailable,
}
# By SQLSTATE, or else by its class. Any other is an SqlError.
_POSTGRESQL: dict[str, type[Unavailable]] = {
    "53100": Full,
    "58030": Full,  # an I/O error
    "25006": ReadOnly,  # a standby, or default_transaction_read_only
    "42501": ReadOnly,  # a missing privilege
    "08": Unavailable,  # the connection; a pooler's own errors come in this class too
    "28": Unavailable,  # the login
    "3D": Unavailable,  # no such database
    "40": Unavailable,  # a deadlock, or a conflict with another transaction
    "53": Unavailable,  # memory or connections have run out
    "55": Unavailable,  # a lock was not to be had in time
    "57": Unavailable,  # a shutdown, or a cancelled statement
    "58": Unavailable,  # the server's system
    "XX": Unavailable,  # damaged data
}
# SQLSTATE classes that the same data would bring about again: a bad value, a broken constraint, a limit of the server.
_ABOUT_THE_DATA = ("22", "23", "54")


def is_about_the_data(error: exc.DBAPIError) -> bool:
    return isinstance(error, exc.DataError | exc.IntegrityError) or _sqlstate(error).startswith(_ABOUT_THE_DATA)


def translated(error: exc.DBAPIError, database: str, writes: bool) -> Unavailable | SqlError:
    """Our own error for the driver's, in one sentence."""
    first_line = str(error.orig).partition("\n")[0]
    cause = " ".join(first_line.rpartition("failed: ")[2].split()).rstrip(".")
    kind = _outage(error)
    if kind is None:
        return SqlError(f"The database {database} rejects a statement of stallwatch's: {cause}.")
    if writes and issubclass(kind, Unwritable):
        return kind(f"The database {database} cannot be written: {cause}.")
    return Unavailable(f"The database {database} cannot be used: {cause}.")


def _outage(error: exc.DBAPIError) -> type[Unavailable] | None:
    if isinstance(error.orig, sqlite3.Error):
        extended_code = getattr(error.orig, "sqlite_errorcode", 0)
        return _SQLITE.get(extended_code & 0xFF)
    state = _sqlstate(error)
    if error.connection_invalidated or (not state and isinstance(error, exc.OperationalError)):
        return Unavailable
    return _POSTGRESQL.get(state) or _POSTGRESQL.get(state[:2])


def _sqlstate(error: exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlstate", None) or ""
