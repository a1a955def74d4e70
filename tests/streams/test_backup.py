"""Backup, restore and deleting."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from stallwatch.batch.runs.stored import stored_runs
from stallwatch.dashboards.reports.group import group_page
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.backup import back_up, restore
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.reports import Draft, list_reports, save_reports
from stallwatch.streams.store.retention import erase
from stallwatch.streams.store.tables import metadata
from stallwatch.streams.store.tokens import enable, issue
from tests.support.engine import Agent, events_in
from tests.support.monitor import Monitor
from tests.support.transcript import healthy, stuck

HASHES = ("deletions", "deleted_marks")


def contents(database, but=()):
    with database.transaction() as connection:
        kept = {name: table for name, table in metadata.tables.items() if name not in but}
        return {name: sorted(map(repr, connection.execute(select(table)))) for name, table in kept.items()}


def quietly(rows):
    pass


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_is_one_moment_and_work_goes_on_from_it_in_either_database(monitor, target, postgres, tmp_path):
    events, database = events_in(stuck().bytes()), monitor.journal.database
    monitor.ingest(events[:-3])
    issue(database, "ci", ["send"])
    before = contents(database)
    file = tmp_path / "backup.db"
    assert back_up(database, file, lambda rows: monitor.ingest(events)) == 1
    assert contents(database) != before and file.stat().st_mode & 0o077 == 0

    place, saved = tmp_path / "new.db" if target == "sqlite" else postgres.new_database(), file.read_bytes()
    with closing(Database(place)) as new:
        assert restore(file, new, quietly) == 1
        enable(new, "ci")
        assert contents(new) == before and file.read_bytes() == saved
        with pytest.raises(UserError, match="is not empty"):
            restore(file, new, quietly)
    with closing((resumed := Monitor(place)).journal.database):
        resumed.ingest(events)
        assert resumed.agrees_with_scan(events)


def test_an_interrupted_backup_or_restore_leaves_nothing(monitor, tmp_path):
    def interrupt(rows):
        raise KeyboardInterrupt

    (source := Monitor(tmp_path / "source.db")).ingest(events_in(stuck().bytes()))
    (folder := tmp_path / "backups").mkdir()
    with pytest.raises(KeyboardInterrupt):
        back_up(source.journal.database, folder / "a.db", interrupt)
    assert list(folder.iterdir()) == []
    back_up(source.journal.database, folder / "a.db", quietly)
    before, lots = contents(monitor.journal.database), []
    with pytest.raises(KeyboardInterrupt):
        restore(folder / "a.db", monitor.journal.database, lambda n: lots.append(n) or len(lots) < 5 or interrupt(n))
    assert contents(monitor.journal.database) == before


def test_an_older_releases_backup_is_restored_and_any_other_file_is_named(tmp_path):
    (source := Monitor(tmp_path / "source.db")).ingest(events_in(stuck().bytes()))
    back_up(source.journal.database, file := tmp_path / "backup.db", quietly)
    whole, new = file.read_bytes(), Database(tmp_path / "new.db")
    with pytest.raises(UserError, match="never replaces"):
        back_up(source.journal.database, file, quietly)
    with pytest.raises(UserError, match="in use"):
        restore(tmp_path / "source.db", new, quietly)
    for content in (b"", b"\x1f\x8b packed", whole[: len(whole) // 2]):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(UserError, match="damaged, still packed, or not"):
            restore(tmp_path / "other", new, quietly)

    def change(script):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script)

    change("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(UserError, match="newer"):
        restore(file, new, quietly)
    change("UPDATE alembic_version SET version_num = '7'")
    with pytest.raises(UserError, match=r"before the first release\. Restore it with stallwatch 0\.1\.0"):
        restore(file, new, quietly)
    file.unlink()
    migrate_to(file, "8")
    change("INSERT INTO files VALUES ('a.jsonl', 'seen')")
    restore(file, new, quietly)
    assert contents(new)["files"] == ["('a.jsonl', 'seen')"]


def migrate_to(file, revision):
    from alembic import command, config
    from sqlalchemy import create_engine

    with (engine := create_engine(f"sqlite:///{file}")).begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "stallwatch.streams.store:migrations")
        command.upgrade(settings, revision)
    engine.dispose()


def test_deleting_leaves_no_word_of_a_session_and_all_of_the_others(monitor, location):
    journal, database = monitor.journal, monitor.journal.database

    def digest(session):
        page = group_page("Digest", list(stored_runs(journal, [session])), {})
        with database.transaction(writes=True) as connection:
            save_reports(database, connection, [Draft("digest", session, "Digest", {}, page)], 0)

    monitor.ingest(events_in(healthy().bytes()))
    digest("healthy-1")
    before = contents(database, but=HASHES)
    for agent in (None, "helper"):
        monitor.ingest(events_in(stuck("<a&b>", agent=agent).run("cat notes", "confidential " * 900).bytes()))
    digest("<a&b>")
    assert len(list_reports(database)) == 2
    assert erase(database, "<a&b>") == ["<a&b>", "<a&b>:helper"]
    assert contents(database, but=HASHES) == before and erase(database, "<a&b>") == []
    assert "a&b" not in repr(contents(database))
    if not isinstance(location, str):
        stored = b"".join(file.read_bytes() for file in location.parent.glob("journal.db*"))
        assert b"Explain the code" in stored and b"confidential" not in stored and b"yamlx" not in stored


def test_deleting_a_sub_agent_takes_those_below_it(monitor):
    for name, parent in (("top", None), ("a", "top"), ("b", "top"), ("a1", "a"), ("a2", "a1")):
        monitor.ingest(Agent(name, parent).emit("wait", root="top").events)
    assert erase(monitor.journal.database, "a") == ["a", "a1", "a2"]
    assert monitor.journal.ids("", 10) == ["b", "top"]
