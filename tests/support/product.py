"""Runs the installed command as a user would: in its own process, with a scratch HOME and a clean environment."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.servers.server import Server

COMMAND = Path(sys.executable).with_name("stallwatch")
TOKEN = "test-token"


def eventually(check, seconds=60):
    """Waits until `check` neither fails an assertion nor returns something false, and gives what it returned."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            outcome = check()
            assert outcome, "the condition never held"
            return outcome
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def only_sentence(run):
    """What a failed command said, which must be one line."""
    assert run.returncode == 2
    assert len(run.stderr.splitlines()) == 1, run.stderr
    return run.stderr.strip()


class Cli:
    def __init__(self, home):
        self.home = home
        self.variables = {"HOME": str(home), "STALLWATCH_TOKEN": TOKEN}
        self.variables |= {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}

    def __call__(self, *arguments, input="", **variables):
        environment = {name: value for name, value in (self.variables | variables).items() if value is not None}
        command = [COMMAND, *map(str, arguments)]
        run = subprocess.run(
            command, env=environment, cwd=self.home, input=input, capture_output=True, encoding="utf-8", check=False
        )
        assert "Traceback" not in run.stderr, run.stderr
        return run

    def ok(self, *arguments, **options):
        run = self(*arguments, **options)
        assert run.returncode == 0, run.stderr
        return run.stdout

    def lines(self, *arguments, **options):
        return [json.loads(line) for line in self.ok(*arguments, **options).split("\n") if line]

    def scan(self, *paths):
        return {record["session"]: record for record in self.lines("scan", "--json", *paths)}


class Role(Server):
    """`watch`, `gateway` or `worker`. `kill` is kill -9."""

    def __init__(self, cli, *arguments, **variables):
        super().__init__(cli.home)
        self.name = arguments[0]
        self.url = f"http://{self.address}"
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, limits=httpx.Limits())
        self._arguments = [*map(str, arguments), "--port", str(self.port)]
        self._variables = [f"{name}={value}" for name, value in (cli.variables | variables).items() if value]

    def prepare(self):
        pass

    def command(self):
        return ["env", "-i", *self._variables, COMMAND, *self._arguments]

    def ready(self):
        return self.answers("/healthz")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        status = self.process.wait(30)
        self.kill()
        return status

    def post(self, events):
        body = events if isinstance(events, bytes) else "\n".join(map(json.dumps, events))
        return self.http.post("/v1/events", content=body)

    def record(self, session):
        response = self.http.get(f"/v1/sessions/{quote(session, safe='')}")
        assert response.status_code == 200, response.text
        return response.json()

    def reaches(self, records):
        """Waits until it holds just these records for their sessions."""

        def agrees():
            for session, record in records.items():
                assert self.record(session) == record
            return True

        eventually(agrees)

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))
