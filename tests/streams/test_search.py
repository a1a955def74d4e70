"""Searching, ordering and paging the sessions, through the API and on both databases."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, insert, select

from stallwatch.monitor.events import EVENT
from stallwatch.streams.store import listings, search, tables
from stallwatch.streams.store.backup import back_up, restore
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.retention import erase, forget
from stallwatch.streams.store.words import snippet, terms_in, words_of
from tests.support.engine import Agent
from tests.support.gateway import Gateway


class Api(Gateway):
    def tell(self, *agents):
        seen = {"seen": self.now}
        assert self.ingest([EVENT.validate_python(e.model_dump() | seen) for a in agents for e in a.events]) == []

    def listing(self, **query):
        response = self.http.get("/v1/sessions", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def ids(self, **query):
        return [summary["session"] for summary in self.listing(**query)["sessions"]]

    def pages(self, **query):
        ids, cursor = [], {}
        while True:
            page = self.listing(limit=2, **query, **cursor)
            ids += [summary["session"] for summary in page["sessions"]]
            if not page["next"]:
                return ids
            cursor = {"cursor": page["next"]}

    def match(self, q):
        [found] = self.listing(q=q)["sessions"]
        return found["match"] and tuple(found["match"].values())


@pytest.fixture
def api(location):
    with closing((api := Api(location)).journal.database):
        yield api


def story(name="story"):
    agent = Agent(name).emit("session", tags={"project": "shop"}).hears("Tune the harpsichord.").works(2)
    agent.says("It is tuned to kammerton.").hears("Now the clavichord.").run("make lute", "a printed secret")
    agent.fail("make viol", "noise\n" * 500 + "\x1b[31mKeyError: 'gamba'\x1b[0m\n" + "noise\n" * 500)
    return agent.read("src/strings/theorbo.py").emit("call", tool="Bash", args={"command": "sleep sackbut"})


def test_every_prompt_answer_command_path_and_error_is_found_with_its_step(api):
    api.tell(story(), Agent("other").hears("Nothing of the kind.").works(1))
    assert api.match("clavichord") == ("prompt", 2, "Now the clavichord.")
    assert api.match("KAMMERTON") == ("answer", 2, "It is tuned to kammerton.")
    assert api.match("lute") == ("call", 3, "make lute")
    assert api.match("strings/theorbo.py") == ("call", 5, "Read src/strings/theorbo.py")
    assert api.match("sackbut") == ("call", 6, "sleep sackbut")
    kind, step, text = api.match("keyerror")
    assert (kind, step) == ("error", 4) and "noise KeyError: 'gamba' noise" in text and len(text) < 250
    assert api.match("shop") is None
    assert api.ids(q="shop harpsichord gamba") == api.ids(q="harpsi") == ["story"]
    assert api.ids(q="harpsichord kind") == api.ids(q="secret") == api.ids(q="ha") == []


def test_whatever_is_typed_is_text(api):
    texts = ["foo_bar", "foo bar", "fooxbar", "100%", "a.py OR b.py", "NEAR(x y)", "c:* & !d", "say \"it's", "x\\y"]
    texts += ["&&", "GRÖSSE", "修复登录错误", "🔥", "w" * 3000, "--no-verify", "^start", "{col}:v"]
    api.tell(*(Agent(f"s{number}").hears(f"Before {text} after") for number, text in enumerate(texts)))
    for number, text in enumerate(texts):
        assert api.ids(q=f'"{text}"' if text == "foo bar" else text[:640]) == [f"s{number}"], text
    assert api.ids(q="größe") == ["s10"] and api.ids(q="登录") == ["s11"] and api.ids(q="%") == ["s3"]
    for text in ("foo_ OR fooxbar", "NOT foo", "fo*", "\0", '"" §', "'); --", '"after before"'):
        assert api.ids(q=text) == [], text
    assert len(api.ids(q=" ")) == len(texts)
    assert api.http.get("/v1/sessions", params={"q": "x" * 1001}).status_code == 400


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(max_size=30), st.text(max_size=30))
def test_a_text_has_every_term_that_is_taken_from_it(query, before):
    text = f"{before.replace('[', '')} {query} after"
    terms = terms_in(query)
    assert all(term.needle in words_of(text) for term in terms)
    assert not terms or "".join(snippet(text, terms))


def test_common_words_find_the_same_sessions_as_rare_ones_on_every_page(api, monkeypatch):
    words = {number: f"all {'even' if number % 2 == 0 else 'odd'} {'old' * (number < 3)}" for number in range(9)}
    api.tell(*(Agent(f"s{number}").hears(text).emit("usage", cost_usd=number) for number, text in words.items()))
    expected = {"all": range(9), "even all": range(0, 9, 2), "old even": (0, 2), "odd even": (), "eve": range(0, 9, 2)}
    monkeypatch.setattr(listings, "READ_FIRST", 1)
    for common in (1, 5, 5000):
        monkeypatch.setattr(search, "COMMON", common)
        for q, numbers in expected.items():
            assert api.pages(q=q, sort="cost") == [f"s{number}" for number in reversed(numbers)], (common, q)


def test_the_costliest_come_first_with_all_their_sub_agents(api):
    def spends(name, usd, parent=None):
        return Agent(name, parent).emit("usage", cost_usd=usd)

    family = [spends("top", 1), spends("child", 2, "top"), spends("grandchild", 4, "child")]
    api.tell(*family, spends("alone", 6.5), Agent("unknown").works(2), spends("free", 0), spends("own", 3, "own"))
    assert api.pages(sort="cost") == ["top", "alone", "child", "grandchild", "own", "free", "unknown"]
    costs = [summary["cost_with_sub_agents_usd"] for summary in api.listing(sort="cost")["sessions"]]
    assert costs == [7, 6.5, 6, 4, 3, 0, None]
    assert api.pages(sort="steps")[0] == "unknown"
    plain = api.listing()
    assert plain.keys() == {"sessions", "next"} and "match" not in plain["sessions"][0]


def test_a_period_is_one_of_starts_though_a_log_begins_undated(api):
    for day in (1, 2, 3):
        agent = Agent(f"day {day}").emit("session", harness="old").hears("Go.", time=f"2026-03-0{day}T12:00:00Z")
        assert api.ingest(agent.events) == []
    api.tell(Agent("now").hears("Go."))
    assert api.ids(since="2026-03-02", until="2026-03-03") == ["day 2"]
    assert api.ids(until="2026-03-01T14:00+01:00", q="go") == ["day 1"] and api.ids(since="1h") == ["now"]
    for wrong in ({"since": "yesterday"}, {"until": "0001-01-01T00:00+05:00"}, {"sort": "size"}):
        assert api.http.get("/v1/sessions", params=wrong).status_code == 400, wrong


def test_a_deleted_session_is_not_found_and_its_words_leave_the_file(api, location):
    api.tell(story("erased"), Agent("kept").hears("Tune the piano."))
    api.tell(Agent("expired").hears("Tune the zyxwither.").emit("end"))
    erase(api.journal.database, "erased")
    assert forget(api.journal.database, (datetime.now(UTC) + timedelta(days=1)).timestamp()) == 1
    api.tell(Agent("new").hears("Something else."))
    assert api.ids(q="tune") == ["kept"] and api.ids(q="harpsichord") == api.ids(q="zyxwither") == []
    if not str(location).startswith("postgres"):
        stored = b"".join(file.read_bytes() for file in location.parent.glob(f"{location.name}*"))
        assert b"piano" in stored and not any(word in stored for word in (b"rpsichord", b"yxwither", b"ammerton"))


def test_a_restored_journal_is_searched_and_takes_new_sessions(api, tmp_path):
    (source := Api(tmp_path / "source.db")).tell(story())
    back_up(source.journal.database, tmp_path / "backup.db", lambda rows: None)
    restore(tmp_path / "backup.db", api.journal.database, lambda rows: None)
    api.tell(Agent("later").hears("The clavichord again."))
    assert sorted(api.ids(q="clavichord")) == ["later", "story"]


def test_a_session_from_before_the_index_gets_the_same_passages_and_its_true_title(api):
    def passages(database: Database):
        columns = tables.passages.c["kind", "step", "event", "words"]
        with database.transaction() as connection:
            return sorted(connection.execute(select(*columns)))

    api.tell(story())
    as_stored = passages(api.journal.database)
    with api.journal.database.transaction(writes=True) as connection:
        connection.execute(delete(tables.passages))
        connection.execute(insert(tables.unindexed).values(session="story", began=0))
        connection.execute(tables.listings.update().values(title="/ide"))
    assert api.listing(q="clavichord")["unindexed"] == 0
    assert passages(api.journal.database) == as_stored
    assert api.journal.listings.headings(["story"])["story"].title == "Tune the harpsichord."
