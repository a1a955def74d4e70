"""A team's addresses and budgets."""

import json
from datetime import UTC, datetime

import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.settings import Settings
from stallwatch.streams.notify.reports import ReportSender
from stallwatch.streams.store.notifications import NotificationQueue
from stallwatch.streams.store.reports import list_reports
from tests.streams.test_budgets import alerts_in
from tests.streams.test_jobs import embedded  # noqa: F401
from tests.support.briefs import lacking_yaml
from tests.support.engine import events_in
from tests.support.live import Live
from tests.support.product import eventually
from tests.support.receiver import Receiver
from tests.support.teams import looping

RED = (("team", "red"),)
BLUE = (("team", "blue"),)
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def team(name, **budget):
    return {name: {"tags": {"team": name}, "budget": budget}}


def member(monitor, session, team=None, parent=None):
    return Live(monitor, session, parent).emit("session", tags={"team": team} if team else {})


def tagged(events, team):
    events[0]["tags"]["team"] = team
    return events


def test_watch_tells_each_team_of_its_own_sessions_and_the_fleets_address_of_all(start):
    with Receiver().up() as receiver:
        teams = {name: {"notify": [f"{receiver.url}/{name}"]} for name in ("red", "blue")}
        watch = start("watch", "--notify", f"{receiver.url}/all", STALLWATCH_TEAMS=json.dumps(teams))
        events = [*tagged(looping("r", "r", laps=0), "red"), *looping("sub", "sub", parent="r"), *looping("n", "n")]
        events += tagged(looping("b", "b"), "blue")
        watch.http.post("/v1/events", content="\n".join(map(json.dumps, events))).raise_for_status()
        eventually(lambda: len(receiver.arrivals) == 5)
    assert {(path, body["session"], body["team"]) for path, _, body in receiver.arrivals} == {
        *(("/all", *about) for about in (("sub", "red"), ("b", "blue"), ("n", None))),
        ("/red", "sub", "red"),
        ("/blue", "b", "blue"),
    }


@on_sqlite
def test_a_session_that_has_no_one_to_tell_gets_no_notification(open_monitor):
    monitor = open_monitor(pipeline={"team_destinations": {RED: ["shared"], BLUE: ["shared"]}})
    agents = [member(monitor, "r", "red"), member(monitor, "sub", parent="r"), member(monitor, "g", "green")]
    for agent in agents:
        agent.loops(6)
    assert [agent.trail[:1] == [("notify", "pending")] for agent in agents] == [True, True, False]
    assert [due.signal.session for due in NotificationQueue(monitor.journal.database, "shared").due(2**40, 9)] == [
        "r",
        "sub",
    ]


@on_sqlite
def test_a_teams_limit_on_a_session_replaces_the_general_one(open_monitor):
    monitor = open_monitor(budget={"usd": 3}, teams=team("red", usd=1) | team("blue", usd=9))
    agents = [member(monitor, name, name) for name in ("red", "blue", "green")]
    for agent in agents:
        agent.works(2, usd=1)
    assert monitor.paging() == ["red"]
    for agent in agents:
        member(monitor, f"{agent.session}-sub", parent=agent.session).works(2, usd=1)
    monitor.pass_time(1)
    assert sorted(monitor.paging()) == ["green", "red"]


def test_a_teams_daily_budget_stops_that_team_alone_and_is_its_to_see(open_monitor):
    monitor = open_monitor(
        control="enforce", teams=team("red", daily_usd=3), pipeline={"team_destinations": {RED: ["someone"]}}
    )
    member(monitor, "root", "red")
    ours = member(monitor, "sub", parent="root")
    theirs = member(monitor, "theirs", "blue")
    assert (theirs.works(8, usd=1), monitor.paging()) == (8, [])
    assert ours.works(15, usd=1) < 15 and theirs.works(3, usd=1) == 3
    [told] = monitor.notifications()
    assert told.session == "fleet-2026-01-05@red" and "the team red has used $" in told.why
    assert told.session in monitor.journal.within(RED).ids("", 9)
    assert monitor.journal.within(BLUE).ids("", 9) == ["theirs"]


def test_scan_and_usage_go_by_team_as_the_store_does(inline, open_monitor, location):
    events = [*tagged(looping("r", "r", 2), "red"), *looping("sub", "sub", 3, parent="r"), *looping("n", "n", 1)]
    (inline.folder / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    store = ["--database", location] if isinstance(location, str) else []
    open_monitor().ingest(events_in((inline.folder / "log.jsonl").read_bytes(), now=datetime.now(UTC)))
    for source in (["log.jsonl"], store):
        lines = map(json.loads, inline("usage", *source, "--by", "team", "--json").stdout.splitlines())
        totals = [(line["tags"], line["cost_usd"]) for line in lines if line["day"] is None]
        assert totals == [({"team": "red"}, 1.25), ({"team": None}, 0.25)]
        assert "$1.25" in inline("usage", *source, "--tag", "team=red").stdout.splitlines()[-1]
        assert "(none)" in inline("usage", *source, "--by", "team").stdout
    budgets = json.dumps({"red": {"budget": {"daily_usd": 1, "usd": 1}}, "blue": {"budget": {"daily_usd": 0.1}}})
    records = [*map(json.loads, inline("scan", "log.jsonl", "--json", STALLWATCH_TEAMS=budgets).stdout.splitlines())]
    over = {(session.rpartition("@")[2], pattern) for session, _, pattern in alerts_in(records) if "usd" in pattern}
    assert over == {("red", "daily_usd"), ("r", "usd")}


def test_each_team_gets_the_brief_of_its_own_sessions(embedded):  # noqa: F811
    agents = [lacking_yaml(f"{name}-session").emit("session", tags={"team": name}) for name in ("red", "blue")]
    assert embedded.pipeline.ingest([event for agent in agents for event in agent.events]) == []
    teams = {"red": RED, "blue": BLUE, "idle": (("team", "idle"),)}
    with Receiver().up() as receiver:
        shared = f"{receiver.url}/shared"
        addresses = {"red": [f"{receiver.url}/red", shared], "blue": [shared], "idle": [f"{receiver.url}/idle"]}
        for _ in range(2):
            embedded.run("digest", ReportSender([f"{receiver.url}/all"], "", addresses), teams=teams)
    sent = [(path, body["team"]) for path, _, body in receiver.arrivals]
    assert sent == [("/all", None), ("/red", "red"), ("/shared", "red"), ("/shared", "blue")]
    [report] = list_reports(embedded.journal.within(RED).database)
    assert (report.id, report.summary["sessions"]) == (receiver.arrivals[1].body["id"], 1)
    assert list_reports(embedded.journal.within((*RED, ("ci", "yes"))).database) == []


def test_no_one_gets_a_brief_of_the_demo(embedded):  # noqa: F811
    assert embedded.pipeline.ingest(lacking_yaml("demo-1").emit("session", tags={"demo": "true"}).events) == []
    assert embedded.run("digest").reports == []


def test_the_addresses_stay_out_of_the_journal_and_a_variable_adds_to_the_file(tmp_path, monkeypatch):
    (file := tmp_path / "config.toml").write_text("[teams.red]\nbudget = {usd = 5}\n[teams.ci]\ntags = {ci = 'yes'}\n")
    monkeypatch.setenv("STALLWATCH_TEAMS__RED__NOTIFY", "https://hooks.example/secret desktop")
    monkeypatch.setenv("STALLWATCH_TEAMS__RED__BUDGET__DAILY_USD", "50")
    settings = Settings.load(file, {})
    red = settings.teams["red"]
    assert (red.binding, len(red.notify), red.budget.usd, red.budget.daily_usd) == (RED, 2, 5, 50)
    assert "secret" not in settings.engine_config().model_dump_json()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[teams.red]\ntags = {}", "needs a tag"),
        ("[teams.red]\nnotfy = []", "teams.red.notfy"),
        ("[teams.'a b']", "teams.a b"),
        ("[teams.red]\ntags = {ci = 'yes'}\nticket_webhook = 'http://x'", "only the tag `team`"),
    ],
)
def test_a_wrong_team_is_named(tmp_path, text, cause):
    (file := tmp_path / "config.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        Settings.load(file, {})
