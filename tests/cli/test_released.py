"""What each release wrote must open, whole, in every later one. Add a folder for a release, and never change one.

A folder holds the `events.jsonl` that `convert` wrote, the `journal.db.gz` of a monitor that had them, with labels,
signals, replays and reports, a `model.json` of fingerprints, and in `answers.json` what some commands printed.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.product import eventually

RELEASES = sorted((Path(__file__).parents[1] / "released").iterdir())

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def within(old, new):
    """Records may gain fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.fixture
def store(cli, release):
    (cli.home / "journal.db").write_bytes(gzip.decompress((release / "journal.db.gz").read_bytes()))
    cli.variables["STALLWATCH_DATA"] = str(cli.home)
    return cli.home / "journal.db"


def check_answers(cli, release, *flags):
    for command, old in json.loads((release / "answers.json").read_text()).items():
        assert within(old, cli.lines(*command.split(), "--json", *flags)) == old, command


def test_its_store_gives_the_same_answers(cli, release, store):
    check_answers(cli, release)


def test_its_store_restores_into_postgresql(cli, release, store, postgres):
    cli.ok("restore", store, "--database", database := postgres.new_database())
    check_answers(cli, release, "--database", database)


def test_its_sessions_go_on(cli, release, store, start):
    watch = start("watch")
    before = watch.record("open")
    laps = [{"type": "call", "tool": "bash", "args": {"command": "ls"}}, {"type": "result", "output": "a.py"}]
    found = watch.http.get("/v1/sessions", params={"q": before["alerts"][0]["why"].split("`")[1]}).json()
    assert "open" in [summary["session"] for summary in found["sessions"]] and found["unindexed"] == 0
    watch.post([{"v": 1, "id": f"later-{n}", "session": "open", **draft} for n, draft in enumerate(laps)])
    after = eventually(lambda: (record := watch.record("open"))["steps"] == before["steps"] + 1 and record)
    assert [alert["id"] for alert in after["alerts"]] == [alert["id"] for alert in before["alerts"]] != []
    assert watch.http.get("/sessions/open").is_success


def test_its_events_and_its_model_are_read(cli, release, store):
    events = release / "events.jsonl"
    with closing(sqlite3.connect(store)) as journal:
        sessions = {id for (id,) in journal.execute("SELECT id FROM sessions")}
    old = [json.loads(line) for line in events.read_text().splitlines()]
    assert within(old, cli.lines("convert", events)) == old
    guesses = cli.lines("fingerprint", "identify", events, "--model", release / "model.json", "--json")
    assert {guess["session"] for guess in guesses} == {event["session"] for event in old} <= sessions


def test_its_sessions_are_in_the_brief_and_its_digests_open(cli, release, store):
    digest = "monday", "digest", 1.0, None, "Digest", '{"text": "3 runs.", "sessions": 3}', "<h1>Digest</h1>"
    with closing(sqlite3.connect(store)) as journal, journal:
        journal.execute("INSERT INTO reports VALUES (?, ?, ?, ?, ?, ?, ?)", digest)
    [brief] = cli.lines("brief", "--since", "2000-01-01", "--json")
    assert "open" in [line["session"] for line in brief["sessions"]]
    assert cli.ok("reports", "monday", "--out", "-") == "<h1>Digest</h1>\n"
    assert "3 runs." in cli.ok("reports", "--kind", "digest")
