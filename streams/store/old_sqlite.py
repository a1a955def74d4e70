"""Support for the SQLite of long-lived systems, which Python takes from the system.

No statement may need more than `OLDEST`. That rules out RETURNING, DROP COLUMN, UPDATE FROM, NULLS LAST, FILTER on an
aggregate, generated columns and the JSON functions.
"""

import sqlite3
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.types import TypeEngine

from stallwatch.monitor.errors import UserError

OLDEST = (3, 26)  # RHEL 8's
_MANY_PARAMETERS_SINCE = (3, 32)  # until then, a statement could have 999


def check_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST:
        found = ".".join(map(str, sqlite3.sqlite_version_info))
        needed = ".".join(map(str, OLDEST))
        raise UserError(f"This Python has SQLite {found}, and stallwatch needs {needed} or later, or else PostgreSQL.")


def adapt(engine: Engine) -> None:
    if sqlite3.sqlite_version_info < _MANY_PARAMETERS_SINCE:
        engine.dialect.statement_compiler = _QuotingLists


class _QuotingLists(SQLiteCompiler):
    """A compiler that quotes the list of each IN into the statement, since there may be too few parameters for it."""

    def visit_bindparam(self, bindparam: Any, *arguments: Any, **options: Any) -> Any:
        if bindparam.expanding:
            options["literal_execute"] = True
        return super().visit_bindparam(bindparam, *arguments, **options)  # type: ignore[no-untyped-call]

    def render_literal_value(self, value: Any, type_: TypeEngine[Any]) -> str:
        # SQLAlchemy refuses text that looks like its own placeholders, and a session may have any id.
        if isinstance(value, str) and ("__[" in value or "%(" in value):
            return f"CAST(x'{value.encode().hex()}' AS TEXT)"
        return super().render_literal_value(value, type_)
