"""OpenCode's SQLite database, as a container. The client reads its rows too, and has the code for that."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stallwatch.client.logs.opencode import LastExchange, changes, connect, sessions_in
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.bounds import loads
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.streams.store.in_use import InUse, database_using, no_new_connections

_MAGIC = b"SQLite format 3\0"
_COMPANION = re.compile(r"(?<=.)-(?:wal|shm)$")
_IS_OPENCODE = """
    SELECT (SELECT count(*) FROM pragma_table_info('session') WHERE name IN ('parent_id', 'directory'))
         + (SELECT count(*) FROM pragma_table_info('part') WHERE name IN ('message_id', 'data')) = 4
"""


class OpenCodeDatabase:
    """The database, which is read a few messages at a time in the shape that `opencode export` prints."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last: dict[str, LastExchange] = {}

    @staticmethod
    def holding(path: Path) -> Path | None:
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
            with _connected(database) as connection:
                is_ours = connection.execute(_IS_OPENCODE).fetchone()[0]
        except OSError:
            return None
        except sqlite3.Error:
            is_ours = database.name.startswith("opencode")  # so that reading it says what is wrong
        return database if is_ours else None

    def new_records(self) -> Iterator[Json]:
        try:
            with _connected(self._path) as connection:
                for info in sessions_in(connection):
                    for record, last in changes(connection, info, self._last.get(info["id"], LastExchange()), loads):
                        yield record
                        self._last[info["id"]] = last
        except sqlite3.Error as error:
            raise UserError(f"the OpenCode database cannot be read ({error})") from None

    def files(self) -> list[Path]:
        database = self._path.resolve()
        return [database, Path(f"{database}-wal")]


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(InUse(path)), closing(connect(path)) as connection:
        yield connection
