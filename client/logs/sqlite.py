"""Opens a harness's SQLite database for reading."""

import sqlite3
from pathlib import Path


def connect(path: Path) -> sqlite3.Connection:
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
