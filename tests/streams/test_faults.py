"""An error in stallwatch or its SQL is no outage, loses no event, and is never passed over in silence."""

import asyncio
import logging
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from stallwatch.monitor.errors import UserError
from stallwatch.streams import health as health_module
from stallwatch.streams.faults import FaultFilter
from stallwatch.streams.health import Health
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.errors import ReadOnly, SqlError, Unavailable
from tests.support.engine import events_in
from tests.support.product import NO_JOBS, Role, only_sentence
from tests.support.steered import Hooked
from tests.support.transcript import healthy


def alter(location, statement):
    with closing(Database(location)) as database, database.transaction(writes=True) as connection:
        connection.execute(text(statement))


def test_a_rejected_statement_is_no_outage_and_no_event_is_refused_for_it(monitor, location):
    events = events_in(healthy().bytes())
    alter(location, "ALTER TABLE risks RENAME TO elsewhere")
    with pytest.raises(SqlError, match="risks"):
        monitor.ingest(events)
    alter(location, "ALTER TABLE elsewhere RENAME TO risks")
    assert monitor.ingest(events) == []
    assert monitor.agrees_with_scan(events)


def test_a_running_monitor_logs_and_counts_an_error_on_the_way_of_a_signal_and_goes_on(cli, tmp_path):
    store = tmp_path / "store/journal.db"
    with Role(cli, "watch", "--data", store.parent, **NO_JOBS) as watch:
        agent = Hooked(watch.http.post)
        agent.send("UserPromptSubmit", prompt="Fix the build.")
        watch.http.post("/v1/sessions/hooked/control", json={"action": "nudge", "text": "Hint."}).raise_for_status()
        alter(store, "ALTER TABLE signals RENAME COLUMN claimed TO taken")
        assert [agent.step(f"ls {number}") for number in range(2)] == [None, None]
        assert watch.output().count("Signals cannot be delivered") == 1
        assert "no such column: signals.claimed" in watch.output()
        assert watch.metric("stallwatch_internal_errors_total") == 4
        assert watch.metric("stallwatch_signal_checks_failed_total") == 4
        alter(store, "ALTER TABLE signals RENAME COLUMN taken TO claimed")
        assert agent.step("pwd") == "nudge"

        alter(store, "ALTER TABLE risks RENAME TO elsewhere")
        assert watch.http.get("/v1/sessions/hooked").status_code == 503  # the status after which senders try again
        assert watch.metric("stallwatch_internal_errors_total") > 4
        assert "no such table: risks" in only_sentence(cli("show", "hooked", "--data", store.parent))


def test_work_that_succeeds_does_not_hide_work_of_the_same_part_that_fails(monkeypatch, caplog):
    monkeypatch.setattr(health_module, "RETRY_AFTER", 0)
    caplog.set_level(logging.INFO)
    caplog.handler.addFilter(once_a_minute := FaultFilter())
    health = Health("journal")
    errors = [KeyError("bug"), KeyError("bug"), Unavailable("Gone."), Unavailable("Gone.")]
    seen = []

    async def write():
        await health.persist("journal", lambda: asyncio.sleep(0))
        seen.append(health.parts()["journal"])
        if errors:
            raise errors.pop()

    try:
        asyncio.run(health.persist("journal", write))
    finally:
        caplog.handler.removeFilter(once_a_minute)
    assert seen == [True, False, False, False, False]
    assert health.faults() == {}
    assert caplog.messages == [
        "Gone. Retrying.",
        "The journal has met an error in stallwatch. Retrying.",
        "The journal works again.",
    ]


def test_a_read_only_sqlite_is_found_out_without_any_traffic(tmp_path):
    with closing(Database(tmp_path / "journal.db")) as database:
        database.check_writable()
    with closing(Database(f"sqlite:///file:{tmp_path}/journal.db?mode=ro&uri=true")) as database:
        with pytest.raises(ReadOnly, match="cannot be written"):
            database.check_writable()
        assert not database.is_writable


def test_a_sqlite_that_is_too_old_is_refused_by_name_before_it_touches_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(UserError, match="has SQLite 3.22.0, and stallwatch needs 3.26"):
        Database(tmp_path / "journal.db")
    assert list(tmp_path.iterdir()) == []
