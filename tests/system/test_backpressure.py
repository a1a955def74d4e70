"""A full disk and a slow database."""

import gzip
import json
import os
import re
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from stallwatch.client.transport import WAIT
from stallwatch.streams.api.backpressure import MOST_HELD
from tests.support.product import Role, eventually
from tests.support.transcript import stuck

MIB = 2**20


def a_mebibyte(session):
    said = {"v": 1, "session": session, "type": "message", "role": "agent", "text": "- " * 5200}
    return "\n".join(json.dumps(said | {"id": str(number)}) for number in range(100)).encode()


def peak_memory(role):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{role.process.pid}/status").read_text())[1])


def is_pushed_back(answer):
    return (answer.status_code, answer.headers.get("Retry-After")) == (503, "2")


class OnASmallDisk(Role):
    def command(self):
        (self.folder / "disk").mkdir()
        mounting = 'mount -t tmpfs -o size=16m none disk && exec "$@"'
        return ["unshare", "--map-root-user", "--mount", "sh", "-c", mounting, "-", *super().command()]


def test_a_full_disk_refuses_events_until_there_is_room(cli, tmp_path):
    events = cli.lines("convert", stuck().write(tmp_path / "log"))
    with OnASmallDisk(cli, "watch", "--data", "disk") as watch:
        assert watch.post(events[:9]).is_success
        filler = Path(f"/proc/{watch.process.pid}/cwd/disk/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(16 * MIB))
        answer = watch.post(a_mebibyte("big"))
        assert is_pushed_back(answer) and "disk is full" in answer.text
        assert watch.record("stuck-1")["steps"]
        filler.unlink()
        assert watch.post(events[9:]).is_success and watch.post(a_mebibyte("big")).is_success
        watch.reaches(cli.scan(tmp_path / "log"))
    assert "Traceback" not in watch.output()


@pytest.mark.parametrize(("encoding", "pack"), [("identity", bytes), ("gzip", gzip.compress)], ids=["plain", "gzip"])
def test_while_the_database_hangs_senders_are_pushed_back_and_memory_is_bounded(start, tmp_path, encoding, pack):
    watch = start("watch", "--data", tmp_path)
    body, before = a_mebibyte("s"), peak_memory(watch)
    requests = [{"content": pack(body), "headers": {"Content-Encoding": encoding}}] * (12 * MOST_HELD // MIB)
    with closing(sqlite3.connect(tmp_path / "journal.db")) as other, ThreadPoolExecutor(200) as senders:
        other.execute("BEGIN IMMEDIATE")
        answers = list(senders.map(lambda request: watch.http.post("/v1/events", **request), requests))
    assert all(map(is_pushed_back, answers))
    assert peak_memory(watch) - before < 6 * MOST_HELD
    assert watch.post(body).is_success


def test_while_postgresql_hangs_the_gateway_takes_events_and_the_worker_leaves_them_in_kafka(cluster, postgres):
    with psycopg.connect(cluster.location) as connection:
        others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        frozen = [postgres.process.pid, *(pid for (pid,) in connection.execute(others))]
    before, asker = peak_memory(cluster.engine), {"v": 1, "id": "-", "session": "s", "type": "wait"}
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        with ThreadPoolExecutor(50) as agents:  # each leaves a thread of the gateway waiting for the database
            asking = agents.map(
                lambda _: cluster.front.http.post("/v1/signals", json=asker, headers={WAIT: "0.3"}), range(300)
            )
            assert [answer.json() for answer in asking] == [{}] * 300
        assert all(cluster.front.post(a_mebibyte(f"s{number}")).is_success for number in range(4))
        for _ in range(100):
            assert cluster.front.post(a_mebibyte("s0")).is_success
        assert peak_memory(cluster.engine) - before < 50 * MIB
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    eventually(lambda: all(len(cluster.stored_ids(f"s{number}")) == 100 for number in range(4)))
