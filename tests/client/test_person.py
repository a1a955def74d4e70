"""What the forwarder does for the person at the harness: it sees their answer, and says when the monitor is down."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from stallwatch.client.outage import STALLED_AFTER, WARNING
from stallwatch.client.spool import Spool
from tests.client.test_hook import CALL, Forwarder
from tests.support.product import eventually
from tests.support.receiver import http

COMMAND = "cd / && sleep 61.5"
REQUEST = {"hook_event_name": "PermissionRequest", "session_id": "s", "tool_name": "Bash"}
PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Go."}


@pytest.fixture
def forwarder(tmp_path, monitor):
    """This process stands for the harness."""
    forwarder = Forwarder(tmp_path, monitor.url)
    yield forwarder
    for marker in markers(forwarder):
        marker.unlink(missing_ok=True)


def markers(forwarder):
    return list(Path(Spool(forwarder.connection).folder).glob("asked-*"))


def answers(monitor):
    return [arrival.body for arrival in monitor.arrivals if arrival.body["stallwatch"].get("answered")]


def test_the_start_of_the_command_is_the_answer_and_that_of_another_is_not(forwarder, monitor):
    monitor.up()
    forwarder(REQUEST | {"tool_input": {"command": COMMAND}})
    subprocess.run(["sleep", "1"], check=True)
    assert answers(monitor) == []
    with subprocess.Popen(["sh", "-c", COMMAND.replace("&& ", "&& exec ")]) as command:
        try:
            [answer] = eventually(lambda: answers(monitor), seconds=30)
        finally:
            command.kill()
    assert (answer["tool_input"], markers(forwarder)) == ({"command": COMMAND}, [])


def test_claude_code_s_status_shows_the_answer_for_any_tool(forwarder, monitor, tmp_path):
    monitor.up()
    status = tmp_path / f"sessions/{os.getpid()}.json"
    status.parent.mkdir()
    status.write_text('{"status": "busy"}')  # it has yet to show the prompt
    forwarder(REQUEST | {"tool_name": "WebFetch"}, CLAUDE_CONFIG_DIR=str(tmp_path))
    time.sleep(0.6)
    assert answers(monitor) == []

    def is_answered():
        for word in ("waiting", "busy"):
            status.write_text(f'{{"status": "{word}"}}')
            time.sleep(0.6)
        return answers(monitor)

    assert len(eventually(is_answered, seconds=30)) == 1


@pytest.mark.parametrize("hook", ["PostToolUse", "Stop"])
def test_the_watch_ends_with_the_call_or_the_turn(forwarder, monitor, hook):
    monitor.up()
    request = REQUEST | {"tool_input": {"command": COMMAND}}
    forwarder(request)
    forwarder(request | {"hook_event_name": hook, "agent_id": "another"})
    eventually(lambda: len(markers(forwarder)) == 1)
    forwarder(request | {"hook_event_name": hook})
    eventually(lambda: markers(forwarder) == [])


def test_a_session_is_told_once_that_the_monitor_is_gone_and_never_at_a_call(forwarder):
    assert [forwarder(CALL), forwarder(PROMPT), forwarder(PROMPT)] == [None, {"systemMessage": WARNING}, None]
    assert forwarder(PROMPT | {"session_id": "other"}) == {"systemMessage": WARNING}


def test_a_monitor_that_refuses_counts_as_down_only_after_a_while(forwarder, monitor):
    monitor.up().answer = lambda _: http(503)
    assert forwarder(PROMPT) is None
    [oldest] = eventually(Spool(forwarder.connection).backlog)
    os.utime(oldest, (0, time.time() - STALLED_AFTER - 1))
    assert forwarder(PROMPT) == {"systemMessage": WARNING}
