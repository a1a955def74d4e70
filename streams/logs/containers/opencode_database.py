"""OpenCode's SQLite database. Only `session`, `message` and `part` are read: other tables hold credentials."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.bounds import loads
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest
from stallwatch.streams.store.in_use import InUse, database_using, no_new_connections

_MAGIC = b"SQLite format 3\0"
_COMPANION = re.compile(r"(?<=.)-(?:wal|shm)$")
_IS_OPENCODE = """
    SELECT (SELECT count(*) FROM pragma_table_info('session') WHERE name IN ('parent_id', 'directory'))
         + (SELECT count(*) FROM pragma_table_info('part') WHERE name IN ('message_id', 'data')) = 4
"""
_SESSIONS = "SELECT id, parent_id, directory, version, time_created FROM session ORDER BY time_created, id"
_MESSAGES = """
    SELECT time_created, id, data,
           (SELECT count(*) || ' ' || sum(time_updated) FROM part WHERE message_id = message.id)
    FROM message WHERE session_id = ? AND (time_created, id) >= (?, ?) ORDER BY time_created, id
"""
_PARTS = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"


class _Message(NamedTuple):
    created: int
    id: str
    data: str
    parts_version: str | None


class _Bookmark(NamedTuple):
    """Where a session's last exchange begins, and how it stood. What lies before it is final."""

    created: int = 0
    id: str = ""
    version: str = ""


class OpenCodeDatabase:
    """The database, which is read a few messages at a time in the shape that `opencode export` prints."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bookmarks: dict[str, _Bookmark] = {}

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
                roots: dict[str, str] = {}
                for id, parent, directory, version, created in connection.execute(_SESSIONS).fetchall():
                    root = roots.get(parent, parent) or id
                    roots[id] = root
                    info = {"id": id, "directory": directory, "version": version, "time": {"created": created}}
                    info |= {"parentID": parent, "rootID": None if root in (id, parent) else root}
                    for messages in self._changes(connection, id):
                        yield {"info": info, "messages": messages}
        except sqlite3.Error as error:
            raise UserError(f"the OpenCode database cannot be read ({error})") from None

    def files(self) -> list[Path]:
        database = self._path.resolve()
        return [database, Path(f"{database}-wal")]

    def _changes(self, connection: sqlite3.Connection, session: str) -> Iterator[list[Json]]:
        known = self._bookmarks.get(session, _Bookmark())
        rows = [_Message(*row) for row in connection.execute(_MESSAGES, (session, known.created, known.id))]
        if digest(repr(rows)) == known.version:
            return
        for exchange in _exchanges(rows):
            version = digest(repr(exchange))
            if version != known.version:
                yield [_exported(connection, message) for message in exchange]
            first = exchange[0] if exchange else known
            self._bookmarks[session] = _Bookmark(first.created, first.id, version)


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(InUse(path)), closing(_connect(path)) as connection:
        yield connection


def _connect(path: Path) -> sqlite3.Connection:
    """A plain reader would create missing -wal and -shm files, or fail on read-only media."""
    path = path.resolve()
    has_log = Path(f"{path}-wal").exists()
    is_copy = has_log and not Path(f"{path}-shm").exists()
    if is_copy:
        mode = "mode=ro&vfs=unix-none"
    elif has_log:
        mode = "mode=ro"
    else:
        mode = "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, check_same_thread=False)
    if is_copy:  # keeps the log's index in memory; this VFS takes no locks, so no one is shut out
        connection.execute("PRAGMA locking_mode = exclusive")
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    return connection


def _exchanges(messages: list[_Message]) -> list[list[_Message]]:
    """Each reply with the prompts before it. The last also has those after it, which may have to wait for it."""
    exchanges: list[list[_Message]] = [[]]
    for message in messages:
        exchanges[-1].append(message)
        if _object(message.id, message.data).get("role") == "assistant":
            exchanges.append([])
    if len(exchanges) > 1:
        waiting = exchanges.pop()
        exchanges[-1] += waiting
    return exchanges


def _exported(connection: sqlite3.Connection, message: _Message) -> Json:
    parts = [_object(id, data) for id, data in connection.execute(_PARTS, (message.id,))]
    return {"info": _object(message.id, message.data), "parts": parts}


def _object(id: str, data: str) -> Json:
    """A damaged row goes on without its fields, so that the reader reports it and reads the others."""
    try:
        return {**loads(data), "id": id}
    except (ValueError, TypeError, RecursionError):
        return {"id": id}
