"""A stop holds through restarts, new settings, slow clocks and late logs, on one machine and through Kafka."""

import os
import signal
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from stallwatch.streams.store.journal import Journal
from tests.support.engine import events_in
from tests.support.live import OBEYS
from tests.support.product import eventually
from tests.support.steered import Hooked
from tests.support.transcript import Transcript


def actions(deployment, session):
    return [(one["action"], one["open"]) for one in deployment.front.record(session)["signals"]]


def writes(agent, name):
    """Whether the call was let through."""
    is_stopped = agent.before(f"echo a > {name}").get("continue") is False
    if not is_stopped:
        agent.send("PostToolUse", **agent._call, tool_response={"stdout": ""})
    return not is_stopped


def test_new_settings_reach_open_sessions(deployment):
    looper = Hooked(deployment.front.http.post, "looper")
    spender = Hooked(deployment.front.http.post, "spender")
    assert looper.steps(14) == {}
    assert all(writes(spender, f"note{number}") for number in range(28))
    eventually(lambda: deployment.front.record("looper")["steps"] == 14)

    deployment.engine.restart(STALLWATCH_CONTROL="enforce", STALLWATCH_BUDGET__STEPS=30)
    eventually(lambda: looper.step() == "stop")
    eventually(lambda: not writes(spender, uuid.uuid4().hex))
    assert actions(deployment, "spender") == [("nudge", False), ("stop", True)]

    deployment.engine.restart(STALLWATCH_CONTROL="observe")
    eventually(lambda: ("stop", True) not in actions(deployment, "looper") + actions(deployment, "spender"))
    assert looper.steps(3) == {}


def test_a_slow_clock_and_a_late_log(deployment):
    front = deployment.front
    numbers = iter(range(10**6))

    def tell(type, **fields):
        now = datetime.now(UTC) - timedelta(hours=1)
        return {"v": 1, "id": str(next(numbers)), "session": "slow", "time": now.isoformat(), "type": type, **fields}

    def lap_pages():
        front.post([tell("call", tool="bash", args={"command": "make"}), tell("result", output="No rule", exit_code=2)])
        time.sleep(0.2)
        return deployment.engine.metric('stallwatch_alerts_total{kind="stuck"}')

    front.post([tell("session", obeys=OBEYS)])
    eventually(lap_pages)
    assert front.http.post("/v1/sessions/slow/control", json={"action": "stop"}).is_success

    Hooked(front.http.post, "resumed").step("ls")
    yesterday = Transcript("resumed").user("Fix it.").loop(7).user("Leave that.").work(2)
    front.post(event.model_dump(mode="json", exclude_none=True) for event in events_in(yesterday.bytes()))
    eventually(lambda: front.record("resumed")["steps"] == 10)
    assert [alert["resolved_step"] for alert in front.record("resumed")["alerts"]] == [7]
    assert deployment.engine.metric('stallwatch_alerts_total{kind="stuck"}') == 1


def test_a_person_s_stop_holds_while_no_worker_runs(cluster):
    agent = Hooked(cluster.front.http.post)
    agent.step()
    eventually(lambda: cluster.front.record("hooked")["steps"])
    cluster.engine.kill()
    assert cluster.front.http.post("/v1/sessions/hooked/control", json={"action": "stop"}).json()["state"] == "pending"
    assert agent.step() == "stop"
    cluster.engine.start()
    eventually(lambda: cluster.front.record("hooked")["steps"] == 2)
    assert actions(cluster, "hooked") == [("stop", True)]


def test_a_monitor_that_wakes_ends_no_session(start, tmp_path):
    watch = start("watch", "--data", tmp_path, STALLWATCH_IDLE=7, STALLWATCH_SILENCE=6)
    agent = Hooked(watch.http.post)
    agent.send("UserPromptSubmit", prompt="Build it.")
    os.kill(watch.process.pid, signal.SIGSTOP)
    time.sleep(7.5)
    os.kill(watch.process.pid, signal.SIGCONT)
    agent.send("Stop")
    with closing((journal := Journal(tmp_path / "journal.db")).database):
        types = [event.type for event in journal.events("hooked") if event.origin == "monitor"]
    assert (types[0], watch.record("hooked")["alerts"]) == ("lapse", [])
