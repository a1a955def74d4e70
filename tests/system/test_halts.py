"""Halts through a real cluster. tests/streams/test_halts_first.py has each case on one machine."""

import os
import signal
import time
from contextlib import contextmanager

from stallwatch.client import forwarder, spool
from stallwatch.client.transport import agent_token
from tests.support.forwarding import BAD_CALLS, Forwarded, clock_behind, is_stop
from tests.support.product import TOKEN, eventually
from tests.support.transcript import LONG_AGO, stuck


@contextmanager
def frozen(server):
    os.killpg(server.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(server.process.pid, signal.SIGCONT)


def test_through_kafka_a_stop_holds_without_a_broker_or_a_worker_until_a_person_speaks(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(forwarder, "PATIENCE", 30)  # the test's machine may be busy
    monkeypatch.setattr(spool, "BACKLOG_SHARE", -1)  # as when the backlog is long
    monkeypatch.setattr(forwarder, "DRAINING", -1)
    agent = Forwarded(cluster.front.url, agent_token(TOKEN), tmp_path)

    with clock_behind(3600):
        agent.is_prompted("Fix the build.")
        agent.steps(6)
        agent.drain()
        eventually(lambda: cluster.engine.metric("stallwatch_session_alert") == 1)
        cluster.front.http.post("/v1/sessions/hooked/control", json={"action": "stop"}).raise_for_status()
        eventually(
            lambda: "stop" in [one["action"] for one in cluster.front.record("hooked")["signals"] if one["open"]]
        )

        with frozen(cluster.kafka):
            assert [is_stop(agent.before(command)) for command in ("first", "behind it")] == [True, True]
            assert len(agent.spool.backlog()) == 2
            assert is_stop(agent.forward(BAD_CALLS["too deep to store"].encode()))
        agent.drain()

        with frozen(cluster.engine):
            assert is_stop(agent.before("without a worker"))
            agent.is_prompted()
            assert agent.before("after the prompt") == {}
        agent.drain()

    eventually(lambda: cluster.front.record("hooked")["steps"] == 10)
    calls = [id for id in cluster.stored_ids("hooked") if id.endswith(".call")]
    assert calls == [f"hook:t{number}.call" for number in range(10)]
    assert not is_stop(agent.before("once it is analysed"))


def test_a_log_that_is_fresh_by_the_slow_clock_of_its_sender_pages(inline, start, tmp_path):
    watch = start("watch")
    for name, seconds in (("old", 0), ("fresh", int(time.time() - LONG_AGO.timestamp()) - 120)):
        with clock_behind(seconds):
            inline("send", stuck(name).loop(2).write(tmp_path / name), "--to", watch.url, STALLWATCH_TOKEN=TOKEN)
        assert watch.record(name)["alerts"]
        assert watch.metric("stallwatch_session_alert") == (name == "fresh")
