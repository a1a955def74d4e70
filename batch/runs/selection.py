"""Which sessions a command is about, written as `config=new*,since=7d`."""

import re
from collections.abc import Callable
from datetime import datetime
from fnmatch import fnmatchcase

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.record import Summary
from stallwatch.monitor.times import time_in

_FIELDS = ("config", "harness", "model", "task", "outcome", "session", "state")
_KEYS = (*_FIELDS, "since", "until")
_BETWEEN_TERMS = re.compile(r",\s*(?=[\w.-]+\s*=)")  # so a value may hold a comma


class Selection:
    """A test of sessions, all of whose terms must hold. Without any, it takes every session."""

    def __init__(self, text: str, now: datetime) -> None:
        self._tests = [_test(term, now) for term in _BETWEEN_TERMS.split(text)] if text.strip() else []

    def __call__(self, session: Summary) -> bool:
        return all(test(session) for test in self._tests)


def _test(term: str, now: datetime) -> Callable[[Summary], bool]:
    key, equals, value = (part.strip() for part in term.partition("="))
    if not equals or not (key in _KEYS or key.startswith("tag.")):
        raise UserError(f"`{term}` selects nothing: write KEY=VALUE, where KEY is {', '.join(_KEYS)} or tag.NAME.")
    if key in ("since", "until"):
        limit = time_in(value, now)
        if key == "since":
            return lambda session: session.started is not None and in_utc(session.started) >= limit
        return lambda session: session.started is not None and in_utc(session.started) < limit
    if key == "outcome" and value not in ("pass", "fail", "", "*", "?*"):
        raise UserError(f"`{term}` selects nothing: an outcome is pass, fail or empty.")

    def matches(session: Summary) -> bool:
        found = (getattr(session, key) if key in _FIELDS else session.tags.get(key.removeprefix("tag."))) or ""
        return found == value or fnmatchcase(found, value)

    return matches
