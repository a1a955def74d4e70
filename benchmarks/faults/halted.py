"""Agents that a person has paused or stopped, and that go on calling through the forwarder all the same."""

import time
from typing import NamedTuple

from stallwatch.client.spool import drain
from stallwatch.client.transport import agent_token
from tests.support.forwarding import Forwarded
from tests.support.product import TOKEN, eventually

BETWEEN_CALLS = 0.25  # seconds


class Attempt(NamedTuple):
    command: str
    began: float
    ended: float
    has_run: bool


class HaltedAgent:
    """It knows one gateway, and has a spool of its own."""

    def __init__(self, name, action, gateway, deployment):
        self.name = name
        self.gateway = gateway
        self.attempts = []
        self._hooks = Forwarded(gateway.url, agent_token(TOKEN), deployment.cli.home / name, name)
        self._hooks.is_prompted("Fix the build.")
        self.send_the_rest()
        eventually(lambda: (summary := deployment.journal.summary(name)) and summary.state == "running")
        gateway.http.post(f"/v1/sessions/{name}/control", json={"action": action}).raise_for_status()
        eventually(lambda: deployment.journal.record(name).signals)

    def run(self, stop):
        while not stop.wait(BETWEEN_CALLS):
            self.call()

    def call(self):
        command = f"cat part{len(self.attempts)}.py"
        began = time.monotonic()
        decision = self._hooks.before(command).get("hookSpecificOutput", {}).get("permissionDecision")
        self.attempts.append(Attempt(command, began, time.monotonic(), has_run=decision != "deny"))

    def send_the_rest(self):
        eventually(lambda: drain(self._hooks.connection, 60) or not self._hooks.spool.backlog(), 600)
