"""A journal that answers queries but takes no writes: on a real full disk, and read-only."""

import secrets

import psycopg
import pytest

from tests.servers import Postgres
from tests.servers.small_disk import SmallDisk
from tests.support.product import NO_JOBS, Role, eventually

AS_NOBODY = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]


class WatchOnDisk(Role):
    def __init__(self, cli, disk):
        super().__init__(cli, "watch", "--data", disk.folder, **NO_JOBS)
        self._disk = disk

    def command(self):
        return self._disk.around(super().command())


class PostgresWithDisk(Postgres):
    def __init__(self, folder, disk):
        super().__init__(folder)
        self._disk = disk

    def command(self):
        command = super().command()
        is_disguised = "unshare" in command  # whoever mounts is root in that namespace, and PostgreSQL refuses root
        return self._disk.around(command if is_disguised else [*AS_NOBODY, *command])


def post(watch, count=1):
    common = {"v": 1, "session": "s", "type": "message", "role": "user"}
    texts = (" ".join(str(secrets.randbelow(1000)) for _ in range(1500)) for _ in range(count))
    return watch.post([common | {"id": secrets.token_hex(4), "text": text} for text in texts]).status_code


def says_that_it_cannot_write(watch):
    health = watch.get("/healthz")
    assert (health.status_code, health.text) == (503, "The journal cannot be written.\n")
    assert watch.metric("stallwatch_journal_up") == 0
    assert "stallwatch_sessions{" in watch.get("/metrics").text  # what can still be read is still shown
    return True


def recovers_without_traffic(watch):
    eventually(lambda: watch.ready() and watch.metric("stallwatch_journal_up") == 1)
    assert post(watch, 20) == 200
    assert watch.metric("stallwatch_internal_errors_total") == 0
    return "The journal works again." in watch.output()


def test_sqlite_on_a_full_disk(cli, tmp_path):
    disk = SmallDisk(tmp_path / "disk", megabytes=8)
    with WatchOnDisk(cli, disk) as watch:
        assert post(watch) == 200
        disk.fill(watch)
        eventually(lambda: says_that_it_cannot_write(watch))  # before any write has failed
        assert post(watch, 100) == 503
        disk.free(watch)
        assert recovers_without_traffic(watch)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    disk = SmallDisk(folder / "disk", megabytes=24)
    with PostgresWithDisk(folder, disk) as postgres:
        yield postgres, disk


def test_postgresql_on_a_full_disk_and_then_read_only(start, server):
    postgres, disk = server
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with psycopg.connect(url.replace(name, "postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE TABLESPACE small LOCATION '{disk.folder}'")
        admin.execute(f"ALTER DATABASE {name} SET TABLESPACE small")
        watch = start("watch", "--database", url)
        disk.fill(postgres)
        assert post(watch, 100) == 503
        eventually(lambda: says_that_it_cannot_write(watch))
        assert "No space left on device" in watch.output()
        disk.free(postgres)
        assert recovers_without_traffic(watch)

        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        eventually(lambda: says_that_it_cannot_write(watch))
        assert post(watch) == 503
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")  # not for open connections
        assert recovers_without_traffic(watch)
