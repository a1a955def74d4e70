"""Reads OpenCode's SQLite database. Only `session`, `message` and `part` are read: other tables hold credentials."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from stallwatch.client.logs.files import PIECE_BYTES, Piece
from stallwatch.client.logs.sqlite import connect

_SESSIONS = "SELECT id, parent_id, directory, version, time_created FROM session ORDER BY time_created, id"
_MESSAGES = """
    SELECT time_created, id, data,
           (SELECT count(*) || ' ' || sum(time_updated) FROM part WHERE message_id = message.id)
    FROM message WHERE session_id = ? AND (time_created, id) >= (?, ?) ORDER BY time_created, id
"""
_PARTS = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"

Json = dict[str, Any]
Loads = Callable[[str], Any]


class _Message(NamedTuple):
    created: int
    id: str
    data: str
    parts_version: str | None


class LastExchange(NamedTuple):
    """Where a session's last exchange begins, and how it stood. What lies before it is final."""

    created: int = 0
    id: str = ""
    version: str = ""


class OpenCodeSession:
    """One session in the database, as a log with a line for each exchange."""

    def __init__(self, path: Path, session: str) -> None:
        self.path = path
        self._session = session

    def files(self) -> list[Path]:
        return [self.path, Path(f"{self.path}-wal")]

    def pieces(self, position: Any) -> Iterator[Piece]:
        last = LastExchange(*position or ())
        lines: list[bytes] = []
        size = 0
        try:
            with closing(connect(self.path)) as connection:
                for info in [info for info in sessions_in(connection) if info["id"] == self._session]:
                    for record, reached in changes(connection, info, last, json.loads):
                        last = reached
                        lines.append(json.dumps(record).encode())
                        size += len(lines[-1])
                        if size > PIECE_BYTES:
                            yield Piece(lines, last)
                            lines = []
                            size = 0
        except sqlite3.Error as error:
            raise OSError(f"the OpenCode database cannot be read ({error})") from None
        if lines:
            yield Piece(lines, last)


def sessions_in(connection: sqlite3.Connection) -> Iterator[Json]:
    """The `info` of each, as `opencode export` prints it, and its root."""
    roots: dict[str, str] = {}
    for id, parent, directory, version, created in connection.execute(_SESSIONS).fetchall():
        root = roots.get(parent, parent) or id
        roots[id] = root
        info = {"id": id, "directory": directory, "version": version, "time": {"created": created}}
        yield info | {"parentID": parent, "rootID": None if root in (id, parent) else root}


def changes(
    connection: sqlite3.Connection, info: Json, known: LastExchange, loads: Loads
) -> Iterator[tuple[Json, LastExchange]]:
    """Each exchange of a session that is new or has changed, in the shape that `opencode export` prints."""
    rows = [_Message(*row) for row in connection.execute(_MESSAGES, (info["id"], known.created, known.id))]
    if _version(rows) == known.version:
        return
    for exchange in _exchanges(rows, loads):
        version = _version(exchange)
        if version != known.version:
            first = exchange[0] if exchange else known
            messages = [_exported(connection, message, loads) for message in exchange]
            yield {"info": info, "messages": messages}, LastExchange(first.created, first.id, version)


def _version(messages: list[_Message]) -> str:
    return hashlib.blake2b(ascii(messages).encode(), digest_size=8).hexdigest()


def _exchanges(messages: list[_Message], loads: Loads) -> list[list[_Message]]:
    """Each reply with the prompts before it. The last also has those after it, which may have to wait for it."""
    exchanges: list[list[_Message]] = [[]]
    for message in messages:
        exchanges[-1].append(message)
        if _object(message.id, message.data, loads).get("role") == "assistant":
            exchanges.append([])
    if len(exchanges) > 1:
        waiting = exchanges.pop()
        exchanges[-1] += waiting
    return exchanges


def _exported(connection: sqlite3.Connection, message: _Message, loads: Loads) -> Json:
    parts = [_object(id, data, loads) for id, data in connection.execute(_PARTS, (message.id,))]
    return {"info": _object(message.id, message.data, loads), "parts": parts}


def _object(id: str, data: str, loads: Loads) -> Json:
    """A damaged row goes on without its fields, so that the reader reports it and reads the others."""
    try:
        return {**loads(data), "id": id}
    except (ValueError, TypeError, RecursionError):
        return {"id": id}
