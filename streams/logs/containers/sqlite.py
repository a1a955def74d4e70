"""Opens another program's SQLite database, without changing it or any file beside it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stallwatch.client.logs.sqlite import connect
from stallwatch.streams.store.in_use import InUse, database_using, no_new_connections

_MAGIC = b"SQLite format 3\0"
_COMPANION = re.compile(r"(?<=.)-(?:wal|shm)$")


def database_holding(path: Path, is_wanted: str, usual_name: str) -> Path | None:
    """The database that this file is, or is part of, if the query `is_wanted` gives true for it.

    One that is damaged is taken if its name begins with `usual_name`, so that reading it says what is wrong.
    """
    database = path.parent / _COMPANION.sub("", path.name)
    try:
        if not database.is_file():
            return None
        with no_new_connections():
            in_use = database_using(database)
            if in_use is None and not _is_sqlite(database):
                return None
        if in_use and in_use != database.resolve():  # a hard link, which has no write-ahead log beside it
            database = in_use
        with connected(database) as connection:
            is_ours = connection.execute(is_wanted).fetchone()[0]
    except OSError:
        return None
    except sqlite3.Error:
        is_ours = database.name.startswith(usual_name)
    return database if is_ours else None


def files_of(database: Path) -> list[Path]:
    database = database.resolve()
    return [database, Path(f"{database}-wal")]


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(InUse(path)), closing(connect(path)) as connection:
        yield connection
