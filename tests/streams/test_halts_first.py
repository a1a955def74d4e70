"""A halted agent is refused whatever else is going on, and its events are still stored once and in order.

What an answer must not wait for is blocked until the test ends, so no test needs a stopwatch.
"""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
import uvicorn
from fastapi import FastAPI

from stallwatch.client import forwarder, holding, spool
from stallwatch.client.sdk import Session
from stallwatch.client.sdk import signals as sdk_signals
from stallwatch.client.transport import WAIT
from stallwatch.streams.api import afterwork, backpressure
from stallwatch.streams.api.backstop import Backstop
from stallwatch.streams.api.gateway import add_api
from stallwatch.streams.api.quotas import Quotas
from stallwatch.streams.service import address, listen
from stallwatch.streams.store import tokens
from stallwatch.streams.store.database import CONNECTIONS, Unavailable
from tests.support.engine import INTAKE
from tests.support.forwarding import BAD_CALLS, Forwarded, clock_behind, is_stop
from tests.support.monitor import Monitor
from tests.support.product import eventually
from tests.support.receiver import Receiver, http
from tests.support.steered import Hooked

AMPLE = 30  # seconds


class Served(Monitor):
    """The real routes on a port. Storing waits while the `gate` is closed, and fails while it `is_down`."""

    def __init__(self, folder, stack):
        super().__init__(folder / "journal.db", control="enforce")
        stack.callback(self.journal.database.close)
        self.folder = folder
        self.now = datetime.now(UTC)
        self.gate = threading.Event()
        self.gate.set()
        self.is_down = False
        self.queue = None
        """If it is a list, events are acknowledged and stay there, as in Kafka without a worker."""
        self.quotas = Quotas(self.journal.database, rate=1000)
        self.threads = ThreadPoolExecutor(4)
        self.token = tokens.issue(self.journal.database, "machine", ["send"])
        listener = listen("127.0.0.1", 0)
        self.url = address(listener)
        self.own = {"url": self.url, "token": tokens.agent_token("full"), "key": "k", "spool": str(folder / "own")}
        parts = (self._sink, self.journal, self.metrics, 0, self.quotas)
        add_api(app := FastAPI(), "full", INTAKE, *parts, backstop=Backstop(self.own))
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": "Bearer full"}, timeout=AMPLE)
        stack.enter_context(self.http)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))

        async def serve():
            asyncio.get_running_loop().set_default_executor(self.threads)
            await server.serve([listener])

        thread = threading.Thread(target=asyncio.run, args=[serve()])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(self.gate.set)

    async def _sink(self, batch):
        while not self.gate.is_set():
            await asyncio.sleep(0.01)
        if self.is_down:
            raise Unavailable("Down.")
        if self.queue is not None:
            self.queue += batch
            return []
        self.now = datetime.now(UTC)
        return await asyncio.to_thread(self.ingest, batch)

    def agent(self, session="hooked", **common):
        agent = Forwarded(self.url, self.token, self.folder, session, **common)
        agent.is_prompted("Fix the build.")
        return agent

    def control(self, action, text=None, session="hooked"):
        self.http.post(f"/v1/sessions/{session}/control", json={"action": action, "text": text}).raise_for_status()

    def stored(self, type, session="hooked"):
        return [event for event in self.journal.events(session) if event.type == type]

    def commands(self, session="hooked"):
        return [call.args["command"] for call in self.stored("call", session)]

    def trail(self):
        return [(signal.action, signal.state) for signal in self.journal.record("hooked").signals]

    # Each of these holds up the storing of events.

    @contextmanager
    def slow_analysis(self):
        self.gate.clear()
        yield
        self.gate.set()

    @contextmanager
    def outage(self):
        self.is_down = True
        yield
        self.is_down = False

    @contextmanager
    def write_lock(self):
        with closing(sqlite3.connect(self.folder / "journal.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def busy_threads(self):
        done = threading.Event()
        for _ in range(4):
            self.threads.submit(done.wait)
        try:
            yield
        finally:
            done.set()

    @contextmanager
    def busy_connections(self):
        with ExitStack() as stack:
            for _ in range(CONNECTIONS):
                stack.enter_context(self.journal.database.transaction())
            yield

    @contextmanager
    def rate_used_up(self):
        self.quotas.rates.charge("machine", 10**9)
        yield
        self.quotas.rates.charge("machine", -(10**9))

    @contextmanager
    def backpressure(self):
        """An upload that waits to be stored has taken all of the allowance."""
        with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool, self.slow_analysis():
            patch.setattr(backpressure, "MOST_HELD", 4 * backpressure.A_REQUEST)
            event = {"v": 1, "id": "1", "session": "upload", "type": "wait", "padding": " " * 2**16}
            pool.submit(self.http.post, "/v1/events", json=event)
            eventually(lambda: self.http.post("/v1/logs", content=b"{").status_code == 503)
            yield


HOLDUPS = [
    Served.slow_analysis,
    Served.outage,
    Served.write_lock,
    Served.busy_threads,
    Served.busy_connections,
    Served.rate_used_up,
    Served.backpressure,
]


@pytest.fixture
def served(tmp_path, monkeypatch):
    for module in (forwarder, holding, sdk_signals):
        monkeypatch.setattr(module, "PATIENCE", AMPLE)
    monkeypatch.setattr(tokens, "TRUSTED_FOR", 0)  # so that the token is looked up each time
    monkeypatch.setattr(afterwork, "RETRY_AFTER", 0.05)
    monkeypatch.setenv("STALLWATCH_DATA", str(tmp_path / "sdk"))
    with ExitStack() as stack:
        yield Served(tmp_path, stack)


@pytest.fixture
def backlog(monkeypatch):
    """Hooks find no time to send what waits in the spool, as when that is long."""
    monkeypatch.setattr(spool, "BACKLOG_SHARE", -1)
    monkeypatch.setattr(forwarder, "DRAINING", -1)


@pytest.mark.parametrize("holdup", HOLDUPS)
def test_a_stopped_agent_is_refused_while_nothing_can_be_stored_and_each_call_is_stored_once(served, backlog, holdup):
    agent = served.agent()
    served.control("stop")
    with holdup(served):
        assert [is_stop(agent.before(command)) for command in ("first", "second")] == [True, True]
        assert (served_calls(served), len(agent.spool.backlog())) == (0, 2)
    agent.drain()
    assert served.commands() == ["first", "second"]
    blocked = [receipt.call_id for receipt in served.stored("receipt") if receipt.state == "blocked"]
    assert blocked == ["t0", "t1"]


def served_calls(served):
    return served.journal.database.reserved.submit(lambda: len(served.commands())).result()


@pytest.mark.parametrize("holdup", [Served.slow_analysis, Served.outage, Served.rate_used_up])
def test_the_gateway_keeps_the_call_of_a_hook_that_has_no_forwarder(served, holdup):
    served.agent()
    served.control("stop")
    agent = Hooked(None)
    with holdup(served):
        payload = agent.payload("PreToolUse", **agent.call("ls"))
        reply = served.http.post("/v1/hooks/claude-code", json=payload, headers=bearer(served.token))
        assert reply.status_code == 202 and is_stop(reply.json())
        assert set(reply.json()) == {"continue", "stopReason", "hookSpecificOutput"}
    eventually(lambda: "blocked" in [receipt.state for receipt in served.stored("receipt")])
    assert served.commands() == ["ls"]


@pytest.mark.parametrize("has_died", [True, False])
def test_that_call_is_on_disk_before_the_answer_and_counts_once(served, monkeypatch, has_died):
    served.agent()
    served.control("stop")
    monkeypatch.setattr("stallwatch.streams.api.backstop.WITHIN", AMPLE)
    if has_died:  # then nothing that it holds in memory is stored
        monkeypatch.setattr("stallwatch.streams.api.steering._store_after_all", lambda *_: asyncio.sleep(0))
    payload = Hooked(None).payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    with served.outage():
        assert served.http.post("/v1/hooks/claude-code", json=payload, headers=bearer(served.token)).status_code == 202
        assert len(spool.Spool(served.own).backlog()) == 1
    if not has_died:
        eventually(served.commands)
    spool.drain(served.own, AMPLE)
    assert served.commands() == ["ls"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_client_that_cannot_keep_its_payload_hears_of_a_refusal_unless_it_is_halted(served):
    agent = Hooked(None)
    with served.outage():
        payload = agent.payload("PreToolUse", **agent.call())
        assert served.http.post("/v1/hooks/claude-code", json=payload, headers={WAIT: "1"}).status_code == 503


def test_an_agent_that_is_not_halted_goes_on_while_storing_is_slow_and_still_gets_a_nudge(served, backlog, monkeypatch):
    agent = served.agent()
    served.control("nudge", "Hint.")
    monkeypatch.setattr("stallwatch.streams.api.question.USUAL_WAIT", 1)
    with served.slow_analysis():
        assert agent.before("first") == {}
        assert not any(sample.value for sample in served.metrics.refused.collect()[0].samples)
        assert eventually(lambda: "Hint." in str(agent.before("again")))
    agent.drain()
    eventually(lambda: served.trail() == [("nudge", "delivered")])
    assert "Hint." not in str(agent.before("last"))
    assert served.commands().count("first") == 1


def test_a_nudge_that_cannot_be_claimed_in_time_waits_for_the_next_hook(served, backlog, monkeypatch):
    agent = served.agent()
    served.control("nudge", "Hint.")
    with served.outage():
        agent.is_prompted("Make a backlog.")
    with monkeypatch.context() as patch, served.write_lock():
        patch.setattr("stallwatch.streams.api.question.USUAL_WAIT", 0.5)
        assert agent.before() == {}
    assert eventually(lambda: "Hint." in str(agent.before()))


def test_with_a_backlog_a_pause_holds_and_no_call_overtakes(served, backlog, monkeypatch):
    monkeypatch.setattr(forwarder, "SHORT_TIMEOUT", 600)
    agent = served.agent()
    with served.outage():
        agent.before("spooled")
    served.control("pause")
    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr(holding, "PATIENCE", 1)
        monkeypatch.setattr(holding, "ROUND", 1)
        held = pool.submit(agent.before, "held")
        eventually(lambda: served.trail() == [("pause", "obeyed")])
        assert (held.done(), served.commands()) == (False, [])
        served.control("resume")
        assert held.result(AMPLE) == {}
    agent.drain()
    assert served.commands() == ["spooled", "held"]


def test_with_a_full_spool_a_stopped_agent_is_refused_and_its_call_is_counted_as_lost(served, backlog, monkeypatch):
    monkeypatch.setattr(spool, "MAX_ENTRIES", 1)
    agent = served.agent()
    served.control("stop")
    with served.rate_used_up():
        assert [is_stop(agent.before(command)) for command in ("kept", "lost")] == [True, True]
    assert is_stop(agent.before("after the gap"))
    agent.drain()
    assert (served.commands(), served.journal.record("hooked").lost_events) == (["kept", "after the gap"], 1)


def test_another_sessions_refused_entry_keeps_no_one_from_being_stopped(served, monkeypatch):
    agent = served.agent()
    served.control("stop")
    monkeypatch.setattr(served.quotas.sessions, "_most", 0)
    served.agent("one too many")
    assert len(agent.spool.backlog()) == 1
    assert [is_stop(agent.before()) for _ in range(2)] == [True, True]


def test_a_stopped_agents_call_is_refused_whatever_is_wrong_with_it(served, monkeypatch):
    monkeypatch.setattr(afterwork, "RETRY_FOR", 0)
    agent = served.agent()
    served.control("stop")
    for name, text in BAD_CALLS.items():
        assert is_stop(agent.forward(text.encode())), name
        agent.drain()
        assert is_stop(served.http.post("/v1/hooks/claude-code", content=text).raise_for_status().json()), name
    served.control("resume")
    assert served.http.post("/v1/hooks/claude-code", content=BAD_CALLS["no tool"]).status_code == 400


@pytest.mark.parametrize("status", [413, 429, 502])
def test_after_a_proxys_refusal_the_forwarder_asks_by_the_ids_alone(served, tmp_path, status):
    with Receiver() as proxy:
        stop = b'{"continue": false}'
        proxy.up().answer = lambda arrival: http(status) if "tool_input" in arrival.body else http(200, stop)
        assert Forwarded(proxy.url, "t", tmp_path).before() == {"continue": False}


def test_another_token_hears_nothing_of_a_stop(served):
    agent = served.agent()
    served.control("stop")
    other = bearer(tokens.issue(served.journal.database, "other", ["send"]))
    payload = agent.payload("PreToolUse", **agent.call())
    for route in ("hooks", "signals"):
        assert served.http.post(f"/v1/{route}/claude-code", json=payload, headers=other).status_code == 409


@contextmanager
def in_the_spool(served, agent):
    with served.outage():
        agent.is_prompted("Use the key ghp_" + "A1b2C3d4" * 5)
    assert not any(b"A1b2" in file.read_bytes() for file in Path(agent.spool.folder).iterdir())
    yield
    agent.drain()


@contextmanager
def in_kafka(served, agent):
    served.queue = []
    agent.is_prompted()
    yield
    events, served.queue = served.queue, None
    served.ingest(events)


@contextmanager
def behind_a_rebuild(served, agent):
    served.pipeline.forget()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stallwatch.streams.pipeline.transaction.REPLAYED_AT_ONCE", 0)
        patch.setattr(served.pipeline, "_use", "service")  # which leaves a long rebuild for later
        agent.is_prompted()
        yield
        assert ("stop", True) in [(signal.action, signal.open) for signal in served.journal.record("hooked").signals]
    served.pipeline.tick()


@pytest.mark.parametrize("on_its_way", [in_the_spool, in_kafka, behind_a_rebuild])
def test_a_prompt_lifts_its_stop_while_it_is_on_its_way(served, backlog, on_its_way):
    agent, other = served.agent(), served.agent("other")
    for session in ("hooked", "other"):
        served.control("stop", session=session)
    with on_its_way(served, agent):
        agent.send("Notification", notification_type="of no interest")
        agent.send("UserPromptSubmit", prompt="<task-notification>A command has ended.</task-notification>")
        assert (agent.before("ls"), agent.before("pwd"), is_stop(other.before())) == ({}, {}, True)
    assert agent.before("id") == {}
    assert not list(Path(agent.spool.folder).glob("prompt-*"))


def test_a_prompt_on_its_way_does_not_lift_a_later_stop(served, backlog):
    agent = served.agent()
    with served.outage():
        agent.is_prompted()
    served.control("stop")
    assert is_stop(agent.before())


def sdk_session(served):
    session = Session("own", to=served.url, token=served.token, cwd=served.folder)
    assert session.signal() is None
    eventually(lambda: (record := served.journal.record("own")) and record.obeys)
    return session


def action_for(session, command="ls"):
    signal = session.step("bash", {"command": command}).signal()
    return signal and signal.action


@pytest.mark.parametrize("holdup", [Served.slow_analysis, Served.outage, Served.rate_used_up])
def test_the_sdk_is_stopped_while_its_events_wait(served, holdup):
    session = sdk_session(served)
    served.control("stop", session="own")
    with holdup(served):
        assert [action_for(session, "first"), action_for(session, "second"), session.signal().action] == ["stop"] * 3
        assert served.commands("own") == []
    session.end()
    eventually(lambda: served.commands("own") == ["first", "second"])


def test_the_sdk_is_stopped_before_a_call_that_cannot_be_stored(served):
    session = sdk_session(served)
    served.control("stop", session="own")
    assert session.step("", {"n": 1}, call_id="c" * 300).signal().action == "stop"
    assert session.step("bash", {"number": 10**5000}).signal().action == "stop"
    session.end()


def test_a_prompt_through_the_sdk_lifts_its_stop_while_it_waits(served):
    session = sdk_session(served)
    served.control("stop", session="own")
    with served.outage():
        session.message("user", "[stallwatch] Our own words, which an adapter reports as a prompt.")
        assert action_for(session) == "stop"
        session.message("user", "Go on.", author="person")
        assert (action_for(session), action_for(session.subagent())) == (None, None)
    session.end()
    eventually(lambda: served.stored("end", "own"))


@pytest.mark.parametrize("seconds", [330, 1000, 3600, -3600])
def test_an_agent_with_a_wrong_clock_pages_and_is_steered_at_once(served, seconds):
    with clock_behind(seconds):
        agent = served.agent()
        assert list(agent.steps(6).values()) == ["nudge"]
        served.pass_time(0)
        assert (served.paging(), served.journal.record("hooked").state) == (["hooked"], "running")
        served.control("stop")
        assert is_stop(agent.before())
    call = served.stored("call")[0]
    assert call.happened - call.time.timestamp() == pytest.approx(seconds, abs=AMPLE)


def test_the_sdk_with_a_slow_clock_pages_at_once(served):
    with clock_behind(3600):
        session = sdk_session(served)
        for _ in range(6):
            session.step("bash", {"command": "make"}).result("no rule", exit_code=2)
        assert eventually(session.signal).action == "nudge"
        assert served.paging() == ["own"]
        session.end()


@pytest.mark.parametrize("seconds", [3600, 0, -3600])
def test_a_spooled_event_keeps_its_age_whatever_the_clock(served, backlog, seconds):
    agent = served.agent()
    with clock_behind(seconds + 1000), served.outage():  # so it was a thousand seconds ago
        agent.steps(6)
    with clock_behind(seconds):
        agent.drain()
    assert served.stored("call")[0].seen.timestamp() == pytest.approx(time.time() - 1000, abs=AMPLE)
    assert (served.journal.record("hooked").open_alerts, served.paging(), served.trail()) == (["stuck"], [], [])


def test_an_older_forwarder_that_waits_for_its_reply_is_live(served):
    agent = Hooked(None)
    stated = datetime.fromtimestamp(time.time() - 3600, UTC).isoformat()
    for headers in ({WAIT: "4"}, {}):
        payload = agent.payload("PreToolUse", **agent.call(), stallwatch={"id": "1", "time": stated})
        served.http.post("/v1/hooks/claude-code", json=payload, headers=headers).raise_for_status()
    ages = [time.time() - call.happened for call in served.stored("call")]
    assert ages == pytest.approx([0, 3600], abs=AMPLE)


@pytest.mark.parametrize("clock", ["nan", "inf", "-1", "1e300", "soon", "0", "221845392000", "221813000000"])
def test_no_clock_that_a_sender_tells_spoils_its_events(served, clock):
    event = {"v": 1, "id": "1", "session": "s", "type": "wait", "time": "2026-01-05T09:00:00Z"}
    served.http.post("/v1/events", json=event, headers={"Stallwatch-Clock": clock}).raise_for_status()
    assert 0 <= served.stored("wait", "s")[0].happened <= time.time()
