"""What was deleted stays deleted, whichever way it comes again, and an agent that goes on is still watched."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from stallwatch.streams.store.backup import back_up, restore
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.retention import erase, forget
from tests.support.engine import INTAKE, events_in
from tests.support.monitor import Monitor
from tests.support.transcript import stuck


def now():
    return datetime.now(UTC)


def told(session, drafts, **common):
    """As they arrive at this moment."""
    return [INTAKE.admit({"v": 1, "session": session, **common, **draft}, now()) for draft in drafts]


def laps(numbers, prefix="", call_ids="call-"):
    for number in numbers:
        call_id = call_ids and f"{call_ids}{number}"
        call = {"type": "call", "tool": "Bash", "args": {"command": "make"}}
        yield {"id": f"{prefix}c{number}", "call_id": call_id} | call
        yield {"id": f"{prefix}r{number}", "call_id": call_id, "type": "result", "output": "no rule", "exit_code": 2}


@pytest.fixture
def live(monitor):
    monitor.now = now()
    return monitor


def stored(monitor):
    return monitor.journal.ids("", 10)


def test_a_log_that_is_read_again_brings_back_neither_its_session_nor_an_unseen_sub_agent(live):
    log, sub_agents = stuck(live=True).bytes(), stuck(agent="a1", live=True).bytes()
    live.ingest(events_in(log, now()))
    erase(live.journal.database, "stuck-1")
    assert live.ingest(events_in(log, now()) + events_in(sub_agents, now())) == []
    assert (stored(live), live.paging()) == ([], [])


def test_a_log_that_grows_is_watched_from_its_new_lines_alone(live):
    log = stuck(live=True)
    live.ingest(events_in(log.bytes(), now()))
    erase(live.journal.database, "stuck-1")
    live.ingest(events_in(log.work(2).bytes(), now()))
    record = live.journal.record("stuck-1")
    assert (record.steps, record.alerts, record.harness, live.paging()) == (2, [], "claude-code", [])
    assert not any("yamlx" in event.encode() for event in live.journal.events("stuck-1"))
    live.ingest(events_in(log.loop().bytes(), now()))
    assert live.paging() == ["stuck-1"]


@pytest.mark.parametrize("origin", ["log", "sdk"])
@pytest.mark.parametrize("call_ids", ["call-", None])
def test_without_times_the_ids_tell_old_from_new_even_in_the_same_loop(live, origin, call_ids):
    def send(count):
        live.ingest(told("s", laps(range(count), call_ids=call_ids), origin=origin))

    send(5)
    erase(live.journal.database, "s")
    send(5)
    assert stored(live) == []
    send(7)
    assert (live.journal.record("s").steps, live.paging()) == (2, [])
    erase(live.journal.database, "s")
    send(11)
    assert (live.journal.record("s").steps, live.paging()) == (4, ["s"])


@pytest.mark.parametrize(
    ("origin", "ahead", "call_ids"),
    [("log", -1, None), ("otlp-logs", 60, "call-"), ("log", None, "call-"), ("log", None, "item-")],
    ids=["with times", "with a clock that is ahead", "without times", "without times or shared ids"],
)
def test_another_sources_account_of_the_same_steps_stays_out(live, origin, ahead, call_ids):
    live.ingest(told("s", laps(range(5), "hook:"), origin="hook", time=now()))
    when = ahead and now() + timedelta(seconds=ahead)
    erase(live.journal.database, "s")
    drafts = list(laps(range(5), "other:", call_ids))
    if origin == "log":
        drafts.insert(0, {"id": "said", "type": "message", "role": "agent", "text": "Words that no hook told."})
    live.ingest(told("s", drafts, origin=origin, time=when))
    assert stored(live) == []


def test_closing_the_agent_or_a_late_result_is_no_new_work(live):
    live.ingest(told("s", laps(range(2))))
    erase(live.journal.database, "s")
    late = [{"type": "result", "output": "late"}, {"type": "wait", "closing": "Bye."}, {"type": "end"}]
    late.append({"type": "usage", "cost_usd": 0.5})
    live.ingest(told("s", [draft | {"id": draft["type"]} for draft in late]))
    assert stored(live) == []


def test_retention_holds_against_the_old_log_but_not_against_work_that_was_yet_unread(monitor):
    monitor.ingest(old := events_in(stuck().bytes()))
    monitor.pass_time(86400)
    unread = told("stuck-1", laps([0]), origin="log", time=now())
    assert forget(monitor.journal.database, before=time.time() - 3600) == 1
    monitor.ingest(old)
    assert stored(monitor) == []
    monitor.ingest(old + unread)
    assert monitor.journal.record("stuck-1").steps == 1


def test_another_worker_does_not_go_on_from_the_state_in_its_memory(open_monitor):
    first, second = open_monitor(), open_monitor()
    first.ingest(told("s", [*laps(range(3)), {"id": "w", "type": "wait"}]))
    erase(first.journal.database, "s")
    second.ingest(told("s", laps(range(3, 6))))
    first.ingest(told("s", laps([6])))
    assert first.journal.record("s").steps == 4
    first.pipeline.forget()
    first.ingest(told("s", [{"id": "w2", "type": "wait"}]))
    assert first.journal.record("s").steps == 4


def test_of_runs_with_one_session_id_a_deleted_one_stays_away_and_the_others_do_not(live):
    def send(*runs):
        for run in runs:
            live.ingest(told("s", laps(range(2), f"{run}."), origin="log", run=run))
        return len(stored(live))

    assert send("a", "b") == 2
    erase(live.journal.database, "s")
    assert send("c", "a", "b") == 2
    for session in stored(live):
        erase(live.journal.database, session)
    assert send("b", "c", "a") == 0


def test_runs_that_an_earlier_release_merged_stay_away_though_more_is_now_read_of_them(live):
    def turn(run, *parts):
        drafts = {"said": {"type": "message", "role": "agent", "text": "Hm."}, "call": {"type": "call", "tool": "ls"}}
        return [drafts[part] | {"id": f"{run}.1.{part}"} for part in parts]

    live.ingest(told("s", turn("a", "said") + turn("b", "said"), origin="log"))
    erase(live.journal.database, "s")
    for run in "ab":
        live.ingest(told("s", turn(run, "said", "call"), origin="log", run=run))
    assert stored(live) == []


def test_a_backup_has_the_deletions(live, tmp_path):
    live.ingest(told("s", laps(range(5))))
    erase(live.journal.database, "s")
    back_up(live.journal.database, tmp_path / "backup.db", lambda rows: None)
    with closing(Database(tmp_path / "new.db")) as new:
        restore(tmp_path / "backup.db", new, lambda rows: None)
    with closing((restored := Monitor(tmp_path / "new.db")).journal.database):
        restored.ingest(told("s", laps(range(5))))
        assert stored(restored) == []


def test_an_agent_that_goes_on_can_still_be_stopped(open_gateway):
    gateway = open_gateway()
    agent = gateway.agent()
    agent.steps(2)
    gateway.ingest(told("own", [{"id": "start", "type": "session", "obeys": ["stop"]}]))
    for session in ("hooked", "own"):
        assert gateway.http.delete(f"/v1/sessions/{session}").status_code == 200
    agent.step()
    gateway.ingest(told("own", laps([0])))
    assert gateway.journal.record("hooked").tags == {"project": "shop"}
    assert [gateway.control("stop", session=session).status_code for session in ("hooked", "own")] == [200, 200]
    assert agent.step() == "stop"
