"""A plugin for a run on SQLite 3.26. conda-forge builds it with more parameters than the 999 of its makers."""

import sqlite3

from sqlalchemy import Engine, event


def pytest_configure():
    assert sqlite3.sqlite_version == "3.26.0", sqlite3.sqlite_version
    event.listen(Engine, "connect", limit_parameters)


def limit_parameters(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
