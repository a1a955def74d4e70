"""Writes many rows of a table in one statement.

SQLAlchemy's work on each row and statement would be most of a small transaction. PostgreSQL is sent the rows as one
JSON array instead, and SQLite takes them straight from its driver.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Table

Row = dict[str, Any]

_MOST_PARAMETERS = 10_000  # in one list; SQLite takes 32,766 in a statement, and PostgreSQL 65,535


def in_parts(values: Sequence[str]) -> Iterable[Sequence[str]]:
    """Divides a list that may be too long for one IN."""
    return (values[start : start + _MOST_PARAMETERS] for start in range(0, len(values), _MOST_PARAMETERS))


def insert(connection: Connection, table: Table, rows: Sequence[Row], on_conflict: str = "") -> int:
    """Gives the number of rows written. They must all have the same columns, and are written in their order."""
    if not rows:
        return 0
    names = _quoted(rows[0])
    values = f"VALUES ({', '.join(f':{name}' for name in rows[0])})"
    source = values if _is_sqlite(connection) else f"SELECT {names} FROM {_given(table)}"
    return _run(connection, f"INSERT INTO {table.name} ({names}) {source} {on_conflict}", rows)


def insert_new(connection: Connection, table: Table, rows: Sequence[Row]) -> int:
    """Inserts the rows whose key is not taken, and gives their number."""
    return insert(connection, table, rows, f"ON CONFLICT ({_quoted(_key(table))}) DO NOTHING")


def replace(
    connection: Connection, table: Table, rows: Sequence[Row], only: Iterable[str] = (), where: str = "true"
) -> None:
    """A row whose key is taken changes the old one, or `only` some of its columns. No two may have the same key."""
    if rows:
        key = _key(table)
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in only or rows[0] if name not in key)
        insert(connection, table, rows, f"ON CONFLICT ({_quoted(key)}) DO UPDATE SET {changes} WHERE {where}")


def update(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Changes rows that exist. Each given row has its key, and the columns to change."""
    if not rows:
        return
    if _is_sqlite(connection):
        prefix = ":"
        source = ""
    else:
        prefix = "given."
        source = f"FROM {_given(table)}"
    key = _key(table)
    changes = ", ".join(f'"{name}" = {prefix}{name}' for name in rows[0] if name not in key)
    same_key = " AND ".join(f"{table.name}.{name} = {prefix}{name}" for name in key)
    _run(connection, f"UPDATE {table.name} SET {changes} {source} WHERE {same_key}", rows)


def _run(connection: Connection, statement: str, rows: Sequence[Row]) -> int:
    given = list(rows) if _is_sqlite(connection) else {"rows": to_json(rows, inf_nan_mode="strings").decode()}
    return connection.exec_driver_sql(statement, given, {"preserve_rowcount": True}).rowcount


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _given(table: Table) -> str:
    return f"json_populate_recordset(NULL::{table.name}, %(rows)s::json) AS given"


def _key(table: Table) -> list[str]:
    return table.primary_key.columns.keys()


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
