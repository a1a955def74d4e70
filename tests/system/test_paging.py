"""From a looping agent to a webhook, through Prometheus and Alertmanager."""

import csv
import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files

import pytest
import yaml

from tests.servers import Alertmanager, Prometheus, program
from tests.support.product import eventually
from tests.support.transcript import healthy, stuck

RULES = files("stallwatch.dashboards") / "prometheus/rules.yml"


class ExportedPrometheus(Prometheus):
    """It scrapes as `dashboards export` has set it up."""

    def __init__(self, cli, folder, targets, **options):
        super().__init__(folder, targets, **options)
        out = folder / "exported"
        self.export = lambda: cli.ok("dashboards", "export", "--out", out, *(f"--target={t}" for t in targets))
        self.exported = out / "prometheus"

    def prepare(self):
        super().prepare()
        quick = json.loads((self.folder / "prometheus.yml").read_text())
        self.export()
        jobs = yaml.safe_load((self.exported / "prometheus.yml").read_text())["scrape_configs"]
        shutil.copy(self.exported / "token", self.folder / "token")
        (self.folder / "prometheus.yml").write_text(json.dumps(quick | {"scrape_configs": jobs}))


@pytest.fixture
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.alerts += json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.alerts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def as_of_now(log):
    """The same log, moved in time so that it has just been written."""
    records = [json.loads(line) for line in log.splitlines()]
    times = [datetime.fromisoformat(record["timestamp"]) for record in records]
    shift = datetime.now(UTC) - max(times)
    moved = (record | {"timestamp": (time + shift).isoformat()} for record, time in zip(records, times, strict=True))
    return "".join(json.dumps(record) + "\n" for record in moved)


@pytest.fixture(params=["made-up", "scenarios"])
def looping_and_healthy(request):
    if request.param == "made-up":
        return stuck().bytes(), healthy().bytes()
    folder = request.getfixturevalue("data") / "scenarios"
    with (folder / "expected.csv").open() as expected:
        names = {row["why"].partition(":")[0]: row["name"] for row in csv.DictReader(expected)}
    return [(folder / f"{names[kind]}.jsonl").read_bytes() for kind in ("same-failure", "tdd")]


def test_a_looping_session_pages_once_and_healthy_or_old_ones_never(
    cli, deployment, webhook, looping_and_healthy, tmp_path
):
    looping, fine = map(as_of_now, looping_and_healthy)
    [record] = cli.lines("scan", "--json", "-", input=looping)
    targets = {deployment.front.address, deployment.engine.address}
    with (
        Alertmanager(tmp_path, f"http://127.0.0.1:{webhook.server_port}/") as alertmanager,
        ExportedPrometheus(cli, tmp_path, targets, rules=RULES, alertmanager=alertmanager.address) as prometheus,
    ):
        for log in (fine, stuck("long-ago").bytes().decode(), looping):
            cli.ok("send", "-", "--to", deployment.front.url, input=log)
        [page] = eventually(lambda: webhook.alerts)
        assert (page["status"], page["labels"]["alertname"]) == ("firing", "StallwatchSessionStuck")
        assert record["session"] in page["annotations"]["summary"]
        assert page["annotations"]["description"] == record["alerts"][0]["why"]

        deployment.engine.kill()
        eventually(lambda: prometheus.query("up == 0"))
        deployment.engine.start()
        eventually(lambda: len(prometheus.query("min_over_time(up[5s]) == 1")) == len(targets))
        assert len(deployment.front.http.get("/v1/sessions").json()["sessions"]) == 3
        assert [alert["metric"]["session"] for alert in prometheus.query("ALERTS")] == [record["session"]]
        assert webhook.alerts == [page]


def promtool(*arguments, input=""):
    run = subprocess.run([program("promtool"), *arguments], input=input, capture_output=True, text=True, check=False)
    return run.returncode, run.stdout + run.stderr


def test_the_metrics_follow_prometheus_s_conventions(cli, start, tmp_path):
    watch = start("watch")
    cli.ok("send", stuck('a "quoted\\\n id', live=True).write(tmp_path / "log"), "--to", watch.url)
    assert watch.metric("stallwatch_session_alert") == 1
    assert promtool("check", "metrics", input=watch.get("/metrics").text) == (0, "")
    assert all(line.startswith(("#", "stallwatch_")) for line in watch.get("/metrics").text.splitlines())
