"""The tags by which sessions are found and told apart. A sub-agent inherits those that it lacks from its root."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, Select, delete, select

from stallwatch.monitor.teams import LONGEST_TAG, Binding
from stallwatch.monitor.text import digest
from stallwatch.streams.store import bulk
from stallwatch.streams.store.tables import session_tags, sessions

_KEPT = LONGEST_TAG + 1  # so that what was cut equals no binding


def marks_of(binding: Binding) -> list[str]:
    """A word for each tag, which LIKE finds whatever the tag's case and characters."""
    return [digest(name, value) for name, value in binding]


def sessions_with(name: str, value: str) -> Select[str]:
    tagged = session_tags.alias()
    return select(tagged.c.session).where(tagged.c.name == name, tagged.c.value == value)


def tags_of(connection: Connection, ids: Collection[str], only_own: bool = False) -> defaultdict[str, dict[str, str]]:
    by_session: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for some in bulk.in_parts(list(ids)):
        for row in connection.execute(select(session_tags).where(session_tags.c.session.in_(some))):
            if row.own or not only_own:
                by_session[row.session][row.name] = row.value
    return by_session


def save_tags(connection: Connection, by_session: Mapping[str, Mapping[str, str]]) -> set[str]:
    """Replaces the sessions' own tags. It renews what they and their sub-agents inherit, and gives those heirs."""
    if not by_session:
        return set()
    connection.execute(delete(session_tags).where(session_tags.c.session.in_(by_session)))
    rows = [
        {"session": session, "name": name[:_KEPT], "value": value[:_KEPT], "own": True}
        for session, tags in by_session.items()
        for name, value in tags.items()
    ]
    bulk.insert_new(connection, session_tags, rows)
    # A sub-agent that names only its parent has that for its root, so tags may have to be handed down several times.
    is_heir: ColumnElement[bool] = sessions.c.id.in_(by_session) | sessions.c.root.in_(by_session)
    handed_down: set[str] = set()
    while root_of := _roots(connection, select(sessions.c.id, sessions.c.root).where(is_heir)):
        _inherit(connection, root_of)
        is_heir = sessions.c.root.in_(root_of.keys() - handed_down)
        handed_down |= root_of.keys()
    return handed_down


def _roots(connection: Connection, members: Select[str, str]) -> dict[str, str]:
    return {id: root for id, root in connection.execute(members.where(sessions.c.root != sessions.c.id))}


def _inherit(connection: Connection, root_of: Mapping[str, str]) -> None:
    of_roots = tags_of(connection, set(root_of.values()))
    for some in bulk.in_parts(list(root_of)):
        connection.execute(delete(session_tags).where(session_tags.c.session.in_(some), ~session_tags.c.own))
    rows = [
        {"session": session, "name": name, "value": value, "own": False}
        for session, root in root_of.items()
        for name, value in of_roots[root].items()
    ]
    bulk.insert_new(connection, session_tags, rows)
