"""OpenCode's SQLite database, as a container. The client reads its rows too, and has the code for that."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.logs.opencode import LastExchange, changes, sessions_in
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.bounds import loads
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.streams.logs.containers.sqlite import connected, database_holding, files_of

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
        return database_holding(path, _IS_OPENCODE, "opencode")

    def new_records(self) -> Iterator[Json]:
        try:
            with connected(self._path) as connection:
                for info in sessions_in(connection):
                    for record, last in changes(connection, info, self._last.get(info["id"], LastExchange()), loads):
                        yield record
                        self._last[info["id"]] = last
        except sqlite3.Error as error:
            raise UserError(f"the OpenCode database cannot be read ({error})") from None

    def files(self) -> list[Path]:
        return files_of(self._path)
