"""Who may ask the model through a replay's relay, and what it passes on."""

import asyncio
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from stallwatch.batch.attribution.protocol import Bill
from stallwatch.batch.attribution.runners.codex import _refuse_unless_joined
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.relay.anthropic import Messages
from stallwatch.batch.attribution.runners.relay.responses import Responses
from stallwatch.batch.attribution.runners.relay.server import PortRelay, Script, SocketRelay
from stallwatch.monitor.errors import UserError
from tests.support.model_api import APIS, ModelApi, Refusal

MESSAGE = {"model": "claude-x", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello."}]}
TURN = {"model": "m", "input": [{"type": "reasoning"}], "tools": [{"type": "function", "name": "exec_command"}]}
ASKING = """
import socket, sys
with socket.socket(socket.AF_UNIX) as line:
    line.connect(sys.argv[1])
    print(line.recv(1))
"""


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setitem(APIS, "/v1/responses", "openai")
    with ModelApi() as api:
        yield api


def script(api, dialect, model, turns=5):
    endpoint = api.endpoint(model)
    return Script(dialect, endpoint, ReplayMeter(endpoint, {}, Bill()), None, turns)


def served(relay, work):
    with relay:
        return asyncio.run(relay.serve_during(asyncio.to_thread(work)))


def ask(relay, request, key=None):
    headers = {"authorization": f"Bearer {key or relay.key}"}
    return httpx.post(f"{relay.url}/responses", json=request, headers=headers, trust_env=False)


def test_the_socket_serves_the_harness_and_hangs_up_on_every_other_process(api, tmp_path):
    """This process plays the harness, and its child runs the very same program."""
    path = tmp_path / "socket"

    def work():
        with httpx.Client(transport=httpx.HTTPTransport(uds=str(path))) as harness:
            first = harness.post("http://localhost/v1/messages", json=MESSAGE)
            child = subprocess.run([sys.executable, "-ISc", ASKING, path], capture_output=True, timeout=50, check=True)
            return (
                first.status_code,
                child.stdout,
                harness.post("http://localhost/v1/messages", json=MESSAGE).status_code,
            )

    relay = SocketRelay(path, Path(sys.executable), script(api, Messages(), "claude-x"))
    assert served(relay, work) == (200, b"b''\n", 200)
    assert len(api.questions) == 2


def test_the_port_needs_its_key_and_passes_on_no_tool_that_goes_online(api):
    relay = PortRelay(script(api, Responses(), "m"), lambda: None)
    online = TURN | {"tools": [{"type": "web_search"}]}
    answers = served(relay, lambda: [ask(relay, TURN, "another"), ask(relay, online), ask(relay, TURN)])
    assert ([answer.status_code for answer in answers], len(api.questions)) == ([401, 403, 200], 1)


def test_a_codex_that_has_not_joined_the_sandbox_gets_no_reply(api, tmp_path):
    relay = PortRelay(script(api, Responses(), "m"), lambda: _refuse_unless_joined(tmp_path))
    with pytest.raises(UserError, match="cannot run its tools in another sandbox"):
        served(relay, lambda: ask(relay, TURN))
    assert api.questions == []


def test_reasoning_of_another_account_is_dropped_and_an_endless_agent_is_ended(api):
    api.play(Refusal(400, code="invalid_encrypted_content"))
    relay = PortRelay(script(api, Responses(), "m", turns=1), lambda: None)
    first, second = served(relay, lambda: [ask(relay, TURN), ask(relay, TURN)])
    assert (first.status_code, [question.body["input"] for question in api.questions]) == (200, [TURN["input"], []])
    assert "I stop here." in second.text
