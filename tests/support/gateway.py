"""The real routes and pipeline, in this process."""

import asyncio
from datetime import UTC, datetime

from fastapi import FastAPI
from fastapi.testclient import TestClient

from stallwatch.streams.api.gateway import add_api
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.tokens import agent_token
from tests.support.engine import INTAKE
from tests.support.monitor import Monitor
from tests.support.steered import Hooked

AS_AGENT = {"Authorization": f"Bearer {agent_token('full')}"}


class Gateway(Monitor):
    def __init__(self, location, **watching):
        super().__init__(location, datetime.now(UTC), **watching)
        self.takes_receipts = True
        add_api(app := FastAPI(), "full", INTAKE, self._sink, self.journal, self.metrics, lag=0)
        self.http = TestClient(app, headers={"Authorization": "Bearer full"})

    async def _sink(self, batch):
        if not self.takes_receipts and any(event.type == "receipt" for event in batch):
            raise Unavailable("Down.")
        return await asyncio.to_thread(self.ingest, batch)

    def agent(self, session="hooked", **common):
        agent = Hooked(lambda path, json: self.http.post(path, json=json, headers=AS_AGENT), session, **common)
        agent.send("UserPromptSubmit", prompt="Fix the build.")
        return agent

    def control(self, action, text=None, session="hooked", **more):
        return self.http.post(f"/v1/sessions/{session}/control", json={"action": action, "text": text, **more})

    def trail(self, session="hooked"):
        return [(signal.action, signal.state) for signal in self.journal.record(session).signals]
