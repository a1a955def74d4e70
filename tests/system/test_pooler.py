"""The journal behind the real PgBouncer, in transaction mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from stallwatch.streams.store.database import Database
from tests.servers import PgBouncer
from tests.support.steered import Hooked

PATIENCE = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture(scope="module")
def pooler(tmp_path_factory, postgres):
    with PgBouncer(tmp_path_factory.mktemp("servers"), postgres) as server:
        yield server


def test_processes_that_start_together_migrate_once_and_every_hook_is_answered(cli, start, pooler, tmp_path):
    url = pooler.new_database()
    with ThreadPoolExecutor() as pool:
        starting = [pool.submit(start, "watch", "--database", url, "--control", "enforce") for _ in range(2)]
        monitors = [started.result() for started in starting]

    def work(number):
        agent = Hooked(monitors[number % 2].http.post, f"agent-{number}")  # it raises at any error's status
        agent.send("UserPromptSubmit", prompt="Fix the build.")
        return list(agent.steps(12).values())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [["nudge", "deny", "stop", "stop"]] * 4
    cli.ok("backup", tmp_path / "backup.db", "--database", url)  # reads through a cursor on the server
    assert not any("cannot be" in monitor.output() for monitor in monitors)


def test_a_transaction_has_its_protections_and_leaves_nothing_to_the_next_client(pooler):
    url = pooler.new_database()
    with closing(Database(url)) as database:
        for _ in range(10):  # psycopg would prepare a statement at its sixth use
            with database.transaction(writes=True) as connection:
                assert connection.exec_driver_sql(PATIENCE).scalar() == "20s"
            with database.transaction() as connection:
                assert connection.exec_driver_sql("SHOW transaction_isolation").scalar() == "repeatable read"
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as other:
        assert other.execute(PATIENCE).fetchone() == ("0",)
        assert other.execute("SELECT name FROM pg_prepared_statements").fetchall() == []
        own_locks = "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database()"
        assert other.execute(f"{own_locks} AND locktype = 'advisory'").fetchall() == []


def test_without_a_pooler_statements_are_still_prepared(postgres):
    with closing(Database(postgres.new_database())) as database, database.transaction() as connection:
        counts = [connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar() for _ in range(10)]
    assert counts[-1] > 0
