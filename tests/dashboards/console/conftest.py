import html
import re
from datetime import UTC, datetime

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from stallwatch.dashboards.console import add_console
from stallwatch.monitor.events import EVENT
from tests.support.engine import INTAKE
from tests.support.monitor import Monitor
from tests.support.product import TOKEN


class Console(Monitor):
    """The console in this process, at the real time."""

    def __init__(self, location):
        super().__init__(location)
        self.now = datetime.now(UTC)

        async def sink(batch):
            return self.ingest(batch)

        add_console(app := FastAPI(), TOKEN, INTAKE, sink, self.journal, lag=0)
        self.stranger = TestClient(app, follow_redirects=False)
        self.http = TestClient(app, headers={"Authorization": f"Bearer {TOKEN}"})

    def tell(self, *agents, at=None):
        """What was told before changes nothing."""
        seen = {"seen": at or self.now}
        assert self.ingest([EVENT.validate_python(e.model_dump() | seen) for a in agents for e in a.events]) == []

    def get(self, path, **query):
        response = self.http.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.text

    def listed(self, **filters):
        paths = re.findall(r'class="name" href="([^"]*)"', self.get("/", **filters))
        return [httpx.URL(html.unescape(path)).path.removeprefix("/sessions/") for path in paths]

    def words(self, path, **query):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.get(path, **query))).split())


@pytest.fixture
def console(location):
    yield (console := Console(location))
    console.journal.database.close()


@pytest.fixture
def embedded(tmp_path):
    """For what does not depend on the database."""
    return Console(tmp_path / "journal.db")
