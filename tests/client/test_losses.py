import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from stallwatch.client import cutting
from stallwatch.client import spool as module
from stallwatch.client.redact import Redactor
from stallwatch.client.spool import Spool, drain
from stallwatch.monitor.sources.hooks import hook_events
from tests.support.engine import NOW
from tests.support.receiver import http

ROUTE = "/v1/events"
AMPLE = 60


@pytest.fixture
def connection(monitor, tmp_path):
    return {"url": monitor.url, "token": "t", "key": "k", "spool": str(tmp_path / "spool")}


@pytest.fixture
def full(connection, monkeypatch):
    monkeypatch.setattr(module, "MAX_ENTRIES", 0)
    return Spool(connection)


def event(session, **fields):
    return json.dumps({"v": 1, "session": session, **fields}).encode()


def test_parallel_losses_are_counted_in_their_own_sessions(full, connection, monitor):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: full.deliver(ROUTE, event(f"s{number % 3}"), AMPLE), range(61)))
    monitor.up()
    drain(connection, AMPLE)
    counted = Counter()
    for arrival in monitor.arrivals:
        counted[arrival.body["session"]] += arrival.body["lost"]
    assert counted == {"s0": 21, "s1": 20, "s2": 20}
    assert (full.losses.total(), full.losses.unreported()) == (61, 0)


def test_a_gap_whose_answer_is_lost_is_sent_again_unchanged(full, connection, monitor):
    full.count_lost(ROUTE, [event("s", type="gap", lost=5)])
    monitor.up().answer = lambda arrival: []
    drain(connection, AMPLE)
    full.count_lost(ROUTE, [event("s")])
    monitor.answer = lambda arrival: http(200)
    drain(connection, AMPLE)
    first, again, later = (arrival.body for arrival in monitor.arrivals)
    assert first == again and first["id"] != later["id"]
    assert (first["lost"], later["lost"]) == (5, 1)


def test_what_a_slow_monitor_has_stored_is_not_counted(full, monitor):
    monitor.up().answer = lambda arrival: http(200) if len(monitor.arrivals) > 1 else []
    full.deliver(ROUTE, event("s"), AMPLE)
    assert (len(monitor.arrivals), full.losses.total()) == (2, 0)


@pytest.mark.parametrize(
    ("harness", "payload", "session", "parent"),
    [
        ("claude-code", {"session_id": "s"}, "s", None),
        ("claude-code", {"session_id": "s", "agent_id": "a", "agent_type": "Explore"}, "s:a", "s"),
        ("codex", {"session_id": "s", "agent_id": "a"}, "a", "s"),
        ("gemini-cli", {"session_id": "s"}, "s", None),
        ("opencode", {"input": {"sessionID": "s"}}, "s", None),
        ("opencode", {"event": {"properties": {"part": {"sessionID": "s"}}}}, "s", None),
        ("opencode", {"event": {"properties": {"info": {"id": "s"}}}}, "s", None),
    ],
)
def test_a_lost_payload_is_a_gap_of_its_own_agent(full, connection, monitor, harness, payload, session, parent):
    full.deliver(f"/v1/hooks/{harness}", json.dumps(payload).encode(), AMPLE)
    monitor.up()
    drain(connection, AMPLE)
    [gap] = [draft for draft in hook_events(harness, monitor.arrivals[0].body, NOW, "d") if draft["type"] == "gap"]
    assert (gap["session"], gap["parent"], gap["lost"]) == (session, parent, 1)


def test_a_cut_leaves_no_part_of_a_secret_and_knows_the_length():
    chance = random.Random(1)
    redact = Redactor(b"key").text
    secret = "ghp_" + "Qz7X" * 9
    for _ in range(200):
        text = " ".join(chance.choice([secret, "word " * chance.randrange(40)]) for _ in range(300))
        short = cutting.cut(text, chance.randrange(1, 2000), redact)
        assert "Qz7" not in short and "z7X" not in short
        assert cutting.full_length(short) == len(text)


def test_texts_that_differ_only_in_what_is_cut_stay_different():
    ends = "x" * 9000
    assert cutting.cut(f"{ends}a{ends}", 100, str) != cutting.cut(f"{ends}b{ends}", 100, str)
