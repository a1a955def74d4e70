"""A stop meets the prompts of people and of machines, as the real forwarder reports them."""

import asyncio
import json
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web

from stallwatch.client import ancestry, codex_daemon, forwarder
from stallwatch.client.background import Caller
from stallwatch.monitor.sources.replies import PROMPT_REFUSED
from tests.support.forwarding import Forwarded, is_stop
from tests.support.product import TOKEN, eventually

REFUSAL = {"decision": "block", "reason": PROMPT_REFUSED}


@pytest.fixture
def home(monkeypatch):
    """With a short path, since it holds a socket."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr("os.environ", {"HOME": folder})
        monkeypatch.setattr(forwarder, "PATIENCE", 4)  # the test's machine may be busy
        monkeypatch.setattr(ancestry, "_ancestors", lambda: iter(()))
        yield Path(folder)


@pytest.fixture
def daemon(home):
    """Stands in for Codex's daemon, and lists the turns that it is told to interrupt."""
    interrupted = []

    async def serve(request):
        connection = web.WebSocketResponse()
        await connection.prepare(request)
        methods = []
        async for frame in connection:
            message = frame.json()
            methods.append(message["method"])
            if methods == ["initialize", "initialized", "turn/interrupt"]:
                interrupted.append(message["params"])
            if "id" in message:
                for size in (200, 70_000):
                    await connection.send_json({"method": "warning", "params": {"message": "x" * size}})
                await connection.send_json({"id": message["id"], "result": {}})
        return connection

    async def start():
        runner = web.ServerRunner(web.Server(serve))
        await runner.setup()
        await web.UnixSite(runner, str(home / "socket")).start()
        return runner

    write(home / ".codex" / codex_daemon.SOCKET).unlink()
    (home / ".codex" / codex_daemon.SOCKET).symlink_to(home / "socket")
    loop = asyncio.new_event_loop()
    runner = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield interrupted
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


class ForwardedCodex(Forwarded):
    def forward(self, text):
        return forwarder.Hook(self.connection, "codex", text, {}, Caller()).run() or {}


def write(file, record=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(record) + "\n")
    return file


def stop(front, session):
    eventually(lambda: front.record(session)["obeys"])
    front.http.post(f"/v1/sessions/{session}/control", json={"action": "stop"}).raise_for_status()
    eventually(lambda: front.record(session)["signals"])


def test_only_a_person_gets_past_a_stop(deployment, home, daemon, monkeypatch):
    claude_code_is_prompted(deployment.front, home, monkeypatch)
    assert daemon == []
    codex_is_prompted(deployment.front, home, daemon)


def claude_code_is_prompted(front, home, monkeypatch):
    transcript = home / "transcript.jsonl"
    agent = Forwarded(front.url, TOKEN, home, "claude", transcript_path=str(transcript))
    agent.is_prompted("Fix the build.")
    stop(front, "claude")
    assert agent.send("Stop")["continue"] is False  # or another hook could keep it going
    agent.send("SessionEnd", reason="other")

    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "0")
    assert agent.send("UserPromptSubmit", prompt="From a script.") == REFUSAL

    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    fired = {"subtype": "scheduled_task_fire", "prompt": "From a schedule.", "timestamp": datetime.now(UTC).isoformat()}
    write(transcript, fired)
    assert agent.send("UserPromptSubmit", prompt="From a schedule.") == REFUSAL
    assert agent.send("UserPromptSubmit", prompt="<teammate-message>Are you there?</teammate-message>") == REFUSAL
    assert agent.send("UserPromptSubmit", prompt="From anyone.") == {}
    assert is_stop(agent.before("make"))
    eventually(lambda: front.record("claude")["steps"] == 1)
    assert front.record("claude")["signals"][0]["open"]

    monkeypatch.setenv("CLAUDE_PID", "7")
    write(home / ".claude/sessions/7.json", {"sessionId": "claude", "promptedAt": time.time() * 1000})
    assert agent.send("UserPromptSubmit", prompt="From a person.") == {}
    assert agent.before("make") == {}
    eventually(lambda: not front.record("claude")["signals"][0]["open"])


def codex_is_prompted(front, home, interrupted):
    rollout = home / "rollout.jsonl"
    agent = ForwardedCodex(front.url, TOKEN, home, "codex", transcript_path=str(rollout), turn_id="turn")

    def is_prompted_by(trigger):
        start = {"type": "task_started", "turn_id": "turn", "turn_attribution": {"turn_trigger": trigger}}
        write(rollout, {"payload": start})
        return agent.send("UserPromptSubmit", prompt=f"By {trigger}.")

    is_prompted_by("user")
    assert (agent.before("make"), interrupted) == ({}, [])
    stop(front, "codex")
    assert agent.before("make")["hookSpecificOutput"]["permissionDecision"] == "deny"
    for _ in range(2):  # a sub-agent may first end its turn by itself
        denial = agent.send("PreToolUse", **agent.call("ls"), agent_id="child", turn_id="its turn")
        write(rollout, denial)
    assert interrupted == [{"threadId": "codex", "turnId": "turn"}, {"threadId": "child", "turnId": "its turn"}]
    agent.send("Interrupt")
    eventually(lambda: front.record("codex")["signals"][0]["state"] == "obeyed")

    assert is_prompted_by("queue") == REFUSAL
    assert is_prompted_by("user") == {}
    assert (agent.before("make"), len(interrupted)) == ({}, 2)
