"""Has Python use the oldest SQLite that stallwatch supports, in place of the system's."""

import sqlite3
from pathlib import Path

from .programs import OLD_SQLITE, installed


def preloading():
    """The variables for a process, or None if this Python has SQLite built in."""
    assert sqlite3.sqlite_version  # so the library is loaded
    mapped = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    current = next((path for path in mapped if Path(path).name.startswith("libsqlite3.so")), None)
    if current is None:
        return None
    # Python's module links to a few newer functions, which stallwatch never calls. The second library has those.
    return {"LD_PRELOAD": f"{installed(OLD_SQLITE) / 'lib/libsqlite3.so.0'} {current}"}
