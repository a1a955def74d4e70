"""An OpenClaw agent's SQLite database. Only its sessions and their entries are read: other tables hold credentials."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.intake import json_in
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.readers.log import MAX_RECORD
from stallwatch.streams.logs.containers.sqlite import connected, database_holding, files_of
from stallwatch.streams.logs.packing import ZstdError, unpacked

_IS_OPENCLAW = """
    SELECT count(*) = 3 FROM pragma_table_info('transcript_events') WHERE name IN ('session_id', 'seq', 'event_json')
"""
_LAST_ENTRIES = "SELECT session_id, max(seq), created_at FROM transcript_events GROUP BY session_id ORDER BY 3, 1"
_ENTRIES = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"
_HAS_WINDOWS = "SELECT count(*) FROM pragma_table_info('session_windows') WHERE name = 'spawned_by'"
# A key names a conversation, which gets a new session when it is reset.
_PARENT = """
    SELECT parent.session_id FROM session_windows AS child
    JOIN session_windows AS parent ON parent.session_key = child.spawned_by AND parent.created_at <= child.created_at
    WHERE child.session_id = ? ORDER BY parent.created_at DESC LIMIT 1
"""
MAX_DEPTH = 16  # of sub-agents


class _Bookmark(NamedTuple):
    """The last entry of a session that was read."""

    number: int
    created: int


class OpenClawDatabase:
    """The database, which is read as the lines of Pi's format. Each session's news follows its header."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bookmarks: dict[str, _Bookmark] = {}

    @staticmethod
    def holding(path: Path) -> Path | None:
        may_be_one = ".sqlite" in path.name or "openclaw" in path.name
        return database_holding(path, _IS_OPENCLAW, "openclaw-agent") if may_be_one else None

    def new_records(self) -> Iterator[Json]:
        try:
            with connected(self._path) as connection:
                connection.row_factory = sqlite3.Row
                for session, number, created in connection.execute(_LAST_ENTRIES).fetchall():
                    if self._bookmarks.get(session) != (number, created):
                        yield from self._news(connection, session)
        except sqlite3.Error as error:
            raise UserError(f"the OpenClaw database cannot be read ({error})") from None

    def files(self) -> list[Path]:
        return files_of(self._path)

    def _news(self, connection: sqlite3.Connection, session: str) -> Iterator[Json]:
        first = _entry(connection.execute(_ENTRIES, (session, 0)).fetchone())
        header = first if first.get("type") == "session" else {"type": "session", "cwd": None, "timestamp": None}
        ancestors = _ancestors(connection, session)
        parent = ancestors[0] if ancestors else None
        yield header | {"id": session, "spawnedBy": parent, "rootId": ancestors[-1] if len(ancestors) > 1 else None}
        for row in connection.execute(_ENTRIES, (session, self._resumes_at(connection, session))):
            entry = _entry(row)
            if entry.get("type") != "session":
                yield entry
            self._bookmarks[session] = _Bookmark(row["seq"], row["created_at"])

    def _resumes_at(self, connection: sqlite3.Connection, session: str) -> int:
        """At the start, if the session has been written anew."""
        known = self._bookmarks.get(session)
        row = connection.execute(_ENTRIES, (session, known.number)).fetchone() if known else None
        return row["seq"] + 1 if row and known == (row["seq"], row["created_at"]) else 0


def _ancestors(connection: sqlite3.Connection, session: str) -> list[str]:
    """The parent first."""
    line = [session]
    if connection.execute(_HAS_WINDOWS).fetchone()[0]:
        while len(line) < MAX_DEPTH and (row := connection.execute(_PARENT, line[-1:]).fetchone()):
            if row[0] in line:
                break
            line.append(row[0])
    return line[1:]


def _entry(row: sqlite3.Row) -> Json:
    """A damaged row goes on without its message, so that the reader reports it and reads the others."""
    try:
        text = row["event_json"]
        return {**json_in(unpacked(row["event_zstd"], MAX_RECORD) if text is None else text.encode())}
    except (UserError, ZstdError, TypeError, IndexError, AttributeError):
        return {"type": "message", "id": f"row-{row['seq']}"}
