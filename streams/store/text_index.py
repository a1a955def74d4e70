"""The database's own full-text index of the passages: FTS5 on SQLite, and a GIN index of a tsvector on PostgreSQL.

Both are given the words as words.py has split them, and keep no positions. They say which passages have all the words
of a term, and `contains` then checks that those stand together.
"""

import time
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Select, cast, func, literal_column, select
from sqlalchemy.dialects.postgresql import TSQUERY

from stallwatch.streams.store import bulk
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.passages import Passage
from stallwatch.streams.store.tables import passages
from stallwatch.streams.store.words import Term

PAGES_AT_ONCE = 500  # that one transaction of `purge` writes
PAUSE = 0.02  # seconds between two of those, for the other writers

_VECTOR = func.array_to_tsvector(func.string_to_array(func.btrim(passages.c.words), literal_column("' '")))
_IS_NEW = 'ON CONFLICT ("session", "key") DO NOTHING'
# In one statement, and not by a trigger: FTS5 writes a segment of its own for each statement.
_INDEX_THE_LAST = (
    "INSERT INTO passage_index (rowid, words) "
    "SELECT id, words FROM passages WHERE id > (SELECT max(id) FROM passages) - ? ORDER BY id"
)


def add_passages(connection: Connection, new: Iterable[Passage]) -> None:
    added = bulk.insert(connection, passages, [passage._asdict() for passage in new], _IS_NEW)
    if added and _is_sqlite(connection):
        connection.exec_driver_sql(_INDEX_THE_LAST, (added,))


def index_copied(connection: Connection) -> None:
    """For passages that were copied with their ids into an empty table."""
    if _is_sqlite(connection):
        connection.exec_driver_sql("INSERT INTO passage_index (passage_index) VALUES ('rebuild')")
    else:
        connection.execute(select(func.setval(func.pg_get_serial_sequence("passages", "id"), func.max(passages.c.id))))


def purge(database: Database) -> None:
    """FTS5 keeps deleted words until it merges their segments. This merges them all, a piece at a time."""
    pages = -PAGES_AT_ONCE  # a negative number begins such a merge
    while True:
        with database.transaction(writes=True) as connection:
            if not _is_sqlite(connection):
                return
            before = connection.scalars(select(func.total_changes())).one()
            connection.exec_driver_sql("INSERT INTO passage_index (passage_index, rank) VALUES ('merge', ?)", (pages,))
            if connection.scalars(select(func.total_changes())).one() - before < 2:
                return
        pages = PAGES_AT_ONCE
        time.sleep(PAUSE)


def has_words_of(connection: Connection, term: Term) -> ColumnElement[bool]:
    """The condition on a passage that the index answers. The term must have `indexed` words, which need no escapes."""
    if _is_sqlite(connection):
        return passages.c.id.in_(_rowids(term))
    query = " & ".join(f"'{word}'" for word in term.indexed) + (":*" if term.is_prefix else "")
    return _VECTOR.bool_op("@@")(cast(query, TSQUERY))


def count_up_to(connection: Connection, term: Term, most: int) -> int:
    """How many passages have the term's words, in a view or not. It is only for choosing how to search."""
    found = _rowids(term) if _is_sqlite(connection) else select(passages.c.id).where(has_words_of(connection, term))
    return connection.scalars(select(func.count()).select_from(found.limit(most).subquery())).one()


def contains(connection: Connection, term: Term) -> ColumnElement[bool]:
    position = func.instr if _is_sqlite(connection) else func.strpos
    return position(passages.c.words, term.needle) > 0


def _rowids(term: Term) -> Select[int]:
    query = " ".join(f'"{word}"' for word in term.indexed) + ("*" if term.is_prefix else "")
    return select(func.passage_index(query).table_valued("rowid").c.rowid)


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"
