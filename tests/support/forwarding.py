"""An agent whose hooks go through the forwarder's code, in this process, where a busy machine can be given time."""

import json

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
        return self.send("UserPromptSubmit", prompt=text)

    def drain(self):
        drain(self.connection, 60)
        assert self.spool.backlog() == []


def is_stop(reply):
    """Claude Code runs the call unless it is denied as well."""
    return reply.get("continue") is False and reply["hookSpecificOutput"]["permissionDecision"] == "deny"
