"""An agent whose hooks go through the forwarder's code, in this process, where a busy machine can be given time."""

import json
import time
from contextlib import contextmanager
from datetime import datetime

import pytest

from stallwatch.client.background import Caller
from stallwatch.client.forwarder import Hook
from stallwatch.client.spool import Spool, drain
from tests.support.steered import Hooked


class Forwarded(Hooked):
    """Claude Code, with a person at its terminal."""

    def __init__(self, url, token, folder, session="hooked", **common):
        super().__init__(None, session, **common)
        self.connection = {"url": url, "token": token, "key": "k", "spool": str(folder / "spool")}
        self.spool = Spool(self.connection)

    def forward(self, text):
        return Hook(self.connection, "claude-code", text, {}, Caller()).run() or {}

    def send(self, hook, **fields):
        return self.forward(json.dumps(self.payload(hook, **fields)).encode())

    def is_prompted(self, text="Go on."):
        return self.send("UserPromptSubmit", prompt=text, source="user")

    def drain(self):
        drain(self.connection, 60)
        assert self.spool.backlog() == []


def is_stop(reply):
    """Claude Code runs the call unless it is denied as well."""
    return reply.get("continue") is False and reply["hookSpecificOutput"]["permissionDecision"] == "deny"


@contextmanager
def clock_behind(seconds):
    """The clock of the client's code alone."""

    class Wrong:
        monotonic, strftime, gmtime = time.monotonic, time.strftime, time.gmtime
        time_ns = staticmethod(lambda: time.time_ns() - seconds * 10**9)
        time = staticmethod(lambda: time.time() - seconds)

    class WrongDatetime:
        now = staticmethod(lambda zone: datetime.fromtimestamp(Wrong.time(), zone))

    with pytest.MonkeyPatch.context() as patch:
        for module in ("background", "transport"):
            patch.setattr(f"stallwatch.client.{module}.time", Wrong)
        patch.setattr("stallwatch.client.sdk.datetime", WrongDatetime)
        yield


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


CALL = '{"session_id": "hooked", "hook_event_name": "PreToolUse", "tool_use_id": "t", "tool_name": "Write", '
BAD_CALLS = {
    "too large to store": CALL
    + f'"tool_input": {json.dumps({str(n): "é " * 4000 for n in range(75)}, ensure_ascii=False)}}}',
    "large enough to be cut": CALL + f'"tool_input": {{"content": "{"x " * 500_000}"}}}}',
    "too deep to store": CALL + f'"tool_input": {nested(70)}}}',
    "too deep to decode": CALL + f'"tool_input": {nested(100_000)}}}',
    "cut off": CALL + '"tool_input": {"comm',
    "arguments of the wrong type": CALL + '"tool_input": 7}',
    "no tool": '{"session_id": "hooked", "hook_event_name": "PreToolUse"}',
    "a sub-agent's, with no tool": '{"session_id": "hooked", "agent_id": "a1", "hook_event_name": "PreToolUse"}',
}
