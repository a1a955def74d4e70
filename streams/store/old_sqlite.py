"""Support for the SQLite of long-lived systems, which Python takes from the system.

No statement may need more than `OLDEST`. That rules out RETURNING, DROP COLUMN, UPDATE FROM, NULLS LAST, FILTER on an
aggregate, generated columns and the JSON functions.
"""

import sqlite3
from typing import Any

from sqlalchemy import BindParameter
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from stallwatch.monitor.errors import UserError

OLDEST = (3, 26)  # RHEL 8's
_MANY_PARAMETERS_SINCE = (3, 32)  # until then, a statement could have 999


def check_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST:
        found = ".".join(map(str, sqlite3.sqlite_version_info))
        needed = ".".join(map(str, OLDEST))
        raise UserError(f"This Python has SQLite {found}, and stallwatch needs {needed} or later, or else PostgreSQL.")


@compiles(BindParameter, "sqlite")
def _compile_parameter(parameter: BindParameter[Any], compiler: SQLCompiler, **options: Any) -> str:
    """Has SQLAlchemy quote the list of each IN into the statement, where there are too few parameters for it."""
    if parameter.expanding and sqlite3.sqlite_version_info < _MANY_PARAMETERS_SINCE:
        options["literal_execute"] = True
    return str(compiler.visit_bindparam(parameter, **options))  # type: ignore[no-untyped-call]
