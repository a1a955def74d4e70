"""A process that has a SQLite database open must not lose its locks by reading that database as a log."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from stallwatch.client.spool import Spool
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.containers import container_of
from stallwatch.streams.logs.containers.opencode_database import OpenCodeDatabase
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest
from stallwatch.streams.store.journal import Journal
from tests.support.opencode import OpenCodeSession
from tests.support.product import eventually
from tests.support.transcript import Transcript

SUFFIXES = ("", "-wal", "-shm")


def call(number):
    return {"v": 1, "id": str(number), "session": "s", "type": "call", "tool": "bash", "args": {"command": str(number)}}


def link_all(database, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, suffix in enumerate(SUFFIXES):
        os.link(f"{database}{suffix}", folder / f"hard-{number}.jsonl")
        (folder / f"soft-{number}.jsonl").symlink_to(f"{database}{suffix}")
    for suffix in ("", "-wal"):  # as a copy that was made while the database was in use
        os.link(f"{database}{suffix}", folder / f"pair.db{suffix}")


def is_locked(database):
    """Whether another process finds locks on the database and on its index."""
    probe = """if True:
        import fcntl, sys
        for name in (sys.argv[1], sys.argv[1] + "-shm"):
            try:
                fcntl.lockf(open(name, "r+b"), fcntl.LOCK_EX | fcntl.LOCK_NB)
                sys.exit(1)
            except OSError:
                pass
    """
    return subprocess.run([sys.executable, "-S", "-c", probe, database], check=False).returncode == 0


@pytest.mark.parametrize("layout", ["data folder inside", "same folder", "journal inside", "links inside"])
def test_acknowledged_calls_outlast_a_reader_and_a_kill(cli, start, tmp_path, layout):
    (logs := tmp_path / "logs").mkdir()
    place = {
        "data folder inside": ["--data", logs / "data"],
        "same folder": ["--data", logs],
        "journal inside": ["--database", f"sqlite:///{logs}/own.sqlite"],
        "links inside": ["--data", tmp_path / "data"],
    }[layout]
    watch = start("watch", logs, *place)
    watch.post([call(0)]).raise_for_status()
    if layout == "links inside":
        link_all(tmp_path / "data/journal.db", logs)
    for name in ("first", "last"):
        Transcript(name).run("ls").write(logs / f"{name}.jsonl")
        eventually(lambda name=name: watch.record(name))
    cli.ok("sessions", *place)
    for number in range(1, 7):
        watch.post([call(number)]).raise_for_status()
    watch.kill()
    assert cli.lines("show", "s", "--json", *place)[0]["steps"] == 7


def test_reading_logs_leaves_an_open_journal_locked(tmp_path):
    database = tmp_path / "logs/own.sqlite"
    database.parent.mkdir()
    with closing(Journal(database).database):
        link_all(database, tmp_path / "logs")
        Transcript("real").run("ls").write(tmp_path / "logs/real.jsonl")
        logs = Logs([database.parent, *database.parent.iterdir()], Intake(b"key"), Manifest(), print)
        assert {event.session for batch in logs.batches() for event in batch} == {"real"}
        assert is_locked(database)


def test_opencodes_database_stays_locked_while_it_is_read(tmp_path):
    database = tmp_path / "opencode.db"
    OpenCodeSession(database).user("Fix it.").database.close()
    keeper = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM part'); print(); input()"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-u", "-c", keeper, database], **pipes) as opencode:
        opencode.stdout.readline()
        records = OpenCodeDatabase(database).new_records()
        next(records)
        opencode.kill()
    link_all(database, tmp_path / "links")
    for file in (*tmp_path.glob("opencode*"), *tmp_path.glob("links/*")):
        assert container_of(file)[1].resolve() == database
    assert is_locked(database)


def test_our_own_files_are_no_logs_but_the_logs_beside_them_are(cli, start, tmp_path):
    data = tmp_path / "logs/data"
    spool = Spool({"url": "http://127.0.0.1:1", "token": "", "key": "k", "spool": data / "spool"})
    spool.prepare()
    for place in (Path(spool.folder, "1"), data / "connections/a.jsonl"):
        Transcript("ours").run("ls").write(place)
    (tmp_path / "logs/link.jsonl").symlink_to(data / "connections/a.jsonl")
    os.utime(Transcript("beside").run("ls").write(data / "beside.jsonl"), (1, 1))
    Transcript("namesake").run("ls").write(tmp_path / "logs/app/spool/a.jsonl")
    assert set(cli.scan(tmp_path / "logs")) == {"beside", "namesake"}
    watch = start("watch", tmp_path / "logs", "--data", data)
    eventually(lambda: watch.record("beside"))  # the oldest file is read last
    assert {row["session"] for row in watch.http.get("/v1/sessions").json()["sessions"]} == {"beside", "namesake"}
