"""A backup is a journal in one SQLite file, whichever database it came from and whichever it goes to."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, delete, func, select, update

from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.errors import TooOld
from stallwatch.streams.store.in_use import database_using
from stallwatch.streams.store.schema import FIRST_RELEASE
from stallwatch.streams.store.tables import checkpoints, lessons, metadata, sessions, tokens
from stallwatch.streams.store.text_index import index_copied

ROWS_AT_ONCE = 200

Progress = Callable[[int], None]
"""Is told how many rows are done."""


def back_up(database: Database, file: Path, progress: Progress) -> int:
    """Copies the journal to a new file, and gives the number of sessions.

    It reads one snapshot, so the monitor may run meanwhile. The file appears only when it is whole.
    """
    if os.path.lexists(file):
        raise UserError(f"{file} exists; a backup never replaces a file.")
    if not file.parent.is_dir():
        raise UserError(f"{file.parent}: no such folder.")
    with tempfile.TemporaryDirectory(prefix=".stallwatch-", dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        with closing(Database(draft)) as copy, copy.transaction(writes=True) as to, database.transaction() as source:
            copied = _copy(source, to, progress)
        draft.rename(file)
    return copied


def restore(file: Path, database: Database, progress: Progress) -> int:
    """Copies a backup into an empty journal, all of it or nothing, and gives the number of sessions.

    The tokens are suspended, since a backup cannot know which of them have been revoked since.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(_opened(file, Path(folder))) as backup,
        backup.transaction() as source,
        database.transaction(writes=True) as to,
    ):
        if any(to.execute(select(table).limit(1)).first() for table in (sessions, tokens, lessons)):
            raise UserError(f"{database.name} is not empty; restore into a new database or data folder.")
        copied = _copy(source, to, progress)
        to.execute(update(tokens).values(suspended=True))
        return copied


def _opened(file: Path, folder: Path) -> Database:
    """Opens a copy of the backup, since an older release's tables are brought up to date."""
    if database_using(file):  # copying it would cancel this process's locks on it
        raise UserError(f"{file} is a journal in use; `stallwatch backup` makes a file to restore from.")
    if Path(f"{file}-wal").exists():
        raise UserError(f"{file} is a journal in use, with a part in {file}-wal; `stallwatch backup` makes one file.")
    copy = Path(shutil.copyfile(file, folder / "backup.db"))
    try:
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("SELECT 1 FROM alembic_version, events, sessions LIMIT 1")
            if connection.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError
        return Database(copy)
    except sqlite3.DatabaseError:
        raise UserError(f"{file} is damaged, still packed, or not what `stallwatch backup` makes.") from None
    except TooOld:
        raise UserError(
            f"{file} is from before the first release. Restore it with {FIRST_RELEASE}, run that until "
            "its console lists every session, and make a new backup."
        ) from None
    except UserError:
        raise UserError(f"{file} is a newer stallwatch's backup.") from None


def _copy(source: Connection, to: Connection, progress: Progress) -> int:
    done = 0
    for table in metadata.sorted_tables:
        to.execute(delete(table))  # a new journal has a few rows of its own
        if table is checkpoints:
            continue
        for rows in source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)).partitions():
            to.execute(table.insert(), [row._asdict() for row in rows])
            done += len(rows)
            progress(done)
    index_copied(to)
    return to.scalar(select(func.count()).select_from(sessions)) or 0
