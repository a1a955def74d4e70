"""A view of the journal holds only the sessions that have its tags, whatever the query."""

import contextvars

import pytest
from sqlalchemy import column, delete, func, select, table, text, union

from stallwatch.monitor.teams import LONGEST_TAG
from stallwatch.streams.store import tables
from stallwatch.streams.store.retention import erase
from stallwatch.streams.store.tables import events, listings, sessions
from stallwatch.streams.store.tokens import issue
from stallwatch.streams.store.views import OutsideTheView
from tests.support.live import Live

RED = (("team", "red"),)


def begin(monitor, session, parent=None, **tags):
    return Live(monitor, session, parent).emit("session", tags=tags).calls("ls")


def held(monitor, **tags):
    return monitor.journal.within(tuple(tags.items())).ids("", 100)


def test_a_session_must_have_every_tag_to_the_letter(monitor):
    long = "x" * LONGEST_TAG
    for session, team in (("a", "red"), ("b", "Red"), ("c", "red "), ("d", "r_d"), ("e", long), ("f", long + "y")):
        begin(monitor, session, team=team, ci="yes" if session == "b" else "no")
    begin(monitor, "untagged")
    assert [held(monitor, team=team) for team in ("red", "r_d", "%", long)] == [["a"], ["d"], [], ["e"]]
    assert (held(monitor, team="Red", ci="yes"), held(monitor, team="red", ci="yes")) == (["b"], [])
    assert len(held(monitor)) == 7


def test_sub_agents_follow_their_root_whichever_comes_first_unless_they_have_the_tag(monitor):
    begin(monitor, "early", parent="root")
    begin(monitor, "earlys child", parent="early")
    root = begin(monitor, "root", team="red")
    begin(monitor, "late", parent="root")
    begin(monitor, "lent", parent="root", team="green")
    family = ["early", "earlys child", "late", "root"]
    assert (held(monitor, team="red"), held(monitor, team="green")) == (family, ["lent"])
    root.emit("session", tags={"team": "blue"})
    assert (held(monitor, team="red"), held(monitor, team="blue")) == ([], family)
    erase(monitor.journal.database, "root")
    assert not any(monitor.journal.tags(family).values())


def test_sessions_that_name_each_other_as_parent_do_not_hang_it(monitor):
    begin(monitor, "a", parent="b", team="red")
    begin(monitor, "b", parent="a")
    assert held(monitor, team="red") == ["a", "b"]


def test_every_table_and_every_form_of_query_is_narrowed(monitor):
    begin(monitor, "ours", team="red").loops(7)
    begin(monitor, "theirs", team="blue").loops(7)
    issue(monitor.journal.database, "someone", ["read"])
    other = listings.alias()
    inner = select(sessions.c.id).cte()
    queries = [
        select(other.c.session),
        select(other.c.session).join_from(listings, other, other.c.steps == listings.c.steps),
        select(select(func.max(sessions.c.id)).scalar_subquery()),
        select(inner.c.id),
        union(select(events.c.session), select(sessions.c.root)),
        select(table("listings", column("session")).c.session),
    ]
    for team, own in (("red", "ours"), ("blue", "theirs")):  # the second must not get the SQL of the first
        with monitor.journal.within((("team", team),)).database.transaction() as connection:
            assert [set(connection.scalars(query)) for query in queries] == [{own}] * len(queries)
    with monitor.journal.within(RED).database.transaction() as connection:
        rows = {name: connection.execute(select(each)).all() for name, each in tables.metadata.tables.items()}
    assert "theirs" not in repr(rows) and rows["alerts"] and not rows["tokens"]
    assert len(monitor.journal.ids("", 100)) == 2


@pytest.mark.parametrize(
    "use",
    [
        lambda connection: connection.execute(delete(sessions)),
        lambda connection: connection.execute(text("SELECT id FROM sessions")),
        lambda connection: connection.execute(select(text("id FROM sessions"))),
        lambda connection: connection.exec_driver_sql("SELECT id FROM sessions"),
    ],
)
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_what_cannot_be_narrowed_is_refused(monitor, use):
    with pytest.raises(OutsideTheView), monitor.journal.within(RED).database.transaction(writes=True) as connection:
        use(connection)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_route_that_checks_no_token_can_read_nothing(monitor):
    with pytest.raises(LookupError):
        contextvars.Context().run(monitor.journal.for_requests().ids, "", 1)
