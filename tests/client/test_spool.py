import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stallwatch.client import spool as module
from stallwatch.client.redact import Redactor
from stallwatch.client.spool import Spool, drain
from stallwatch.client.transport import agent_token
from tests.support.receiver import Receiver, http

ROUTE, AMPLE = "/v1/events", 60
SECRET = "ghp_" + "aB3d" * 9


@pytest.fixture
def connection(monitor, tmp_path):
    return {"url": monitor.url, "token": "t", "key": "k", "spool": str(tmp_path / "spool")}


@pytest.fixture
def spool(connection):
    return Spool(connection)


def line(number, **fields):
    return json.dumps({"n": number, **fields}).encode()


def test_the_backlog_goes_before_the_new_body(spool, monitor):
    assert [spool.deliver(ROUTE, line(n), AMPLE) for n in range(3)] == [None] * 3
    monitor.up().answer = lambda arrival: http(200, line(arrival.body["n"]))
    assert spool.deliver(ROUTE, line(3), AMPLE) == {"n": 3}
    assert monitor.bodies("n") == [0, 1, 2, 3]
    assert spool.backlog() == []


def test_a_body_waits_behind_a_backlog_that_there_is_no_time_for(spool, connection, monitor, monkeypatch):
    monkeypatch.setattr(module, "BACKLOG_SHARE", -1)
    spool.put(ROUTE, line(0))
    monitor.up()
    assert spool.deliver(ROUTE, line(1), AMPLE) is None
    assert monitor.arrivals == []
    drain(connection, AMPLE)
    assert monitor.bodies("n") == [0, 1]


def test_order_survives_a_clock_that_is_set_back(spool, connection, monitor, monkeypatch):
    spool.put(ROUTE, line(0))
    monkeypatch.setattr(module.time, "time_ns", lambda: 5)
    spool.put(ROUTE, line(1))
    monitor.up()
    drain(connection, AMPLE)
    assert monitor.bodies("n") == [0, 1]


@pytest.mark.parametrize("status", [301, 401, 403, 404, 429, 500, 503])
def test_nothing_is_dropped_while_the_monitor_is_unwell(spool, connection, monitor, status):
    monitor.up().answer = lambda arrival: http(status)
    spool.deliver(ROUTE, line(0), AMPLE)
    drain(connection, AMPLE)
    assert (len(spool.backlog()), spool.losses.total()) == (1, 0)


@pytest.mark.parametrize("status", [400, 404, 409, 413, 422, 500])
def test_an_entry_that_a_healthy_monitor_refuses_blocks_nothing(spool, connection, monitor, status):
    for number in range(3):
        spool.put(ROUTE, line(number))
    monitor.up().answer = lambda arrival: http(status if arrival.body == {"n": 1} else 200)
    drain(connection, AMPLE)
    assert monitor.bodies("n") == [0, 1, 2]
    assert (spool.backlog(), spool.losses.total()) == ([], 1)


def test_a_damaged_entry_blocks_nothing(spool, monitor):
    spool.put(ROUTE, line(0))
    Path(spool.backlog()[0]).write_bytes(b"\0" * 50)
    monitor.up()
    assert spool.deliver(ROUTE, line(1), AMPLE) == {}
    assert (monitor.bodies("n"), spool.losses.total()) == ([1], 1)


def test_secrets_are_replaced_as_the_monitor_would_and_ids_are_not(spool, connection, monitor):
    spool.put(ROUTE, line(0, id=SECRET, args={"password": "hunter2", SECRET: [f"é\n{SECRET}"]}))
    monitor.up()
    drain(connection, AMPLE)
    hidden, password = Redactor(b"k").text(SECRET), Redactor(b"k").field("password", "hunter2")
    assert monitor.arrivals[0].body == {"n": 0, "id": SECRET, "args": {"password": password, hidden: [f"é\n{hidden}"]}}


def test_only_the_owner_can_read_it(spool, connection):
    spool.put(ROUTE, line(0))
    top = Path(connection["spool"])
    assert {path.stat().st_mode & 0o777 for path in (top, *top.rglob("*"))} == {0o700, 0o600}


def test_an_entry_goes_with_its_writers_token_unless_that_is_refused(connection, monitor):
    for number, token in enumerate(["first", "revoked"]):
        Spool(connection | {"token": token}).put(ROUTE, line(number))
    assert not any(b"first" in Path(entry).read_bytes() for entry in Spool(connection).backlog())
    first, revoked = (f"Bearer {agent_token(token)}" for token in ("first", "revoked"))
    monitor.up().answer = lambda arrival: http(401 if arrival.authorization == revoked else 200)
    drain(connection, AMPLE)
    assert [arrival.authorization for arrival in monitor.arrivals] == [first, revoked, "Bearer t"]


def test_the_spool_of_the_first_release_is_sent(spool, connection, monitor):
    Path(spool.folder).mkdir(parents=True)
    head = json.dumps({"v": 1, "url": monitor.url, "route": ROUTE}).encode()
    Path(spool.folder, "01767600000000000000").write_bytes(head + b"\n" + line(0))
    Path(spool.folder, "lost").write_text("4")
    monitor.up()
    drain(connection, AMPLE)
    assert (monitor.bodies("n"), spool.backlog(), spool.losses.total()) == ([0], [], 4)


def test_parallel_writers_neither_lose_nor_overfill(connection, monitor, monkeypatch):
    monkeypatch.setattr(module, "MAX_ENTRIES", 50)
    with ThreadPoolExecutor(8) as pool:
        kept = list(pool.map(lambda n: Spool(connection).put(ROUTE, line(n)), range(80)))
        monitor.up()
        list(pool.map(drain, [connection] * 4, [AMPLE] * 4))
    assert set(monitor.bodies("n")) == {n for n in range(80) if kept[n]}
    assert sum(kept) == 50


def test_an_entry_goes_only_to_its_own_monitor(spool, connection):
    spool.put(ROUTE, line(0))
    with Receiver() as other:
        drain(connection | {"url": other.up().url}, AMPLE)
    assert (other.arrivals, len(spool.backlog())) == ([], 1)


@pytest.mark.parametrize("fault", [{"url": None}, {"spool": os.devnull}, {"spool": 3}, {}])
def test_draining_never_raises(spool, connection, fault):
    spool.put(ROUTE, line(0))
    drain(connection | fault, AMPLE)
    assert len(spool.backlog()) == 1
