"""A view of the journal, which holds only the sessions that have certain tags.

A query need not know of it. When its SQL is written, each table that it names is replaced by a sub-query of the rows
that the view holds. So joins, counts, sums and searches are all narrowed alike, and none can forget to be.

A view is closed by default:

- a table with a column `session` holds the rows of the view's sessions;
- the few tables in `_SHARED` are whole, since they tell of no session;
- every other table is empty;
- writes, and SQL that is given as text, are refused.

The API and the console are given one view for all requests. It takes its tags from `reader`, which the check of a
request's token sets. Where no token has been checked, it cannot be read at all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, TableClause, TextClause, and_, event, false, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.expression import SelectBase
from sqlalchemy.util import LRUCache

from stallwatch.monitor.teams import Binding
from stallwatch.streams.store import tables
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tags import marks_of, sessions_with

reader: ContextVar[Binding] = ContextVar("reader")
"""The tags of the token that the present request has shown."""

_SHARED = (tables.calibrations, tables.learner, tables.lessons)  # there is one calibration for all
_OPTION = "stallwatch_binding"


class OutsideTheView(Exception):
    """A statement that a view cannot narrow, which is a bug in stallwatch."""


class View(Database):
    """A database that holds only the sessions within a binding. It uses the connections of the whole one."""

    def __init__(self, whole: Database, binding: Callable[[], Binding]) -> None:
        """`whole` may be a view too, which this one narrows further."""
        self._whole = whole
        self._binding = binding

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    @property
    def whole(self) -> Database:
        return self._whole.whole

    @property
    def binding(self) -> Binding:
        wider = self._whole.binding if isinstance(self._whole, View) else ()
        return (*wider, *self._binding())

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        binding = self.binding
        with self.whole.transaction(writes) as connection:
            if binding:
                connection.execution_options(compiled_cache=_compiled_for(binding))
                event.listen(connection, "before_execute", partial(_bound, binding), retval=True)
                event.listen(connection, "before_cursor_execute", _refuse_plain_sql)
            yield connection


@lru_cache(maxsize=64)
def _compiled_for(binding: Binding) -> Any:
    """A statement's SQL depends on the binding, which is no part of SQLAlchemy's key for it."""
    return LRUCache(100)


def _bound(binding: Binding, _: Connection, statement: Any, many: Any, one: Any, _options: Any) -> tuple[Any, Any, Any]:
    if not isinstance(statement, SelectBase):
        raise OutsideTheView("A view can only be read.")
    assert hasattr(statement, "execution_options")
    return statement.execution_options(**{_OPTION: binding}), many, one


def _refuse_plain_sql(_: Connection, _cursor: Any, _sql: str, _values: Any, context: Any, _many: bool) -> None:
    if context.compiled is None:
        raise OutsideTheView("A view cannot narrow SQL that is given as text.")


def _binding_for(compiler: SQLCompiler) -> Binding:
    options = getattr(compiler.statement, "_execution_options", {})
    binding: Binding = options.get(_OPTION, ())
    return binding


@compiles(TextClause)
def _write_text(text: TextClause, compiler: SQLCompiler, **options: Any) -> str:
    if _binding_for(compiler):
        raise OutsideTheView("A view cannot narrow SQL that is given as text.")
    written: str = compiler.visit_textclause(text, **options)  # type: ignore[no-untyped-call]
    return written


@compiles(Table)
@compiles(TableClause)
def _write_table(table: TableClause, compiler: SQLCompiler, **options: Any) -> str:
    binding = _binding_for(compiler)
    if not binding or not options.get("asfrom") or options.get("is_narrowing") or table in _SHARED:
        written: str = compiler.visit_table(table, **options)  # type: ignore[no-untyped-call]
        return written
    if options.get("from_linter"):
        options["from_linter"].froms[table] = table.fullname
    held = select(table).where(_is_held(table, binding)).correlate(None)
    rows = compiler.process(held, asfrom=True, is_narrowing=True)
    alias = options.get("enclosing_alias")
    if alias is not None and alias.element is table:
        return f"({rows})"  # the alias adds its own name
    return f"({rows}) AS {compiler.preparer.quote(table.name)}"


def _is_held(table: TableClause, binding: Binding) -> ColumnElement[bool]:
    session = table.c.id if table is tables.sessions else table.c.get("session")
    if session is None:
        return false()
    is_held = and_(*(session.in_(sessions_with(name, value)) for name, value in binding))
    if table is tables.reports:
        return is_held | and_(*(table.c.audience.contains(mark) for mark in marks_of(binding)))
    return is_held
