"""Takes the compose file's services through two incidents: `python -m tests.stack.drill [--faster N]`.

Twenty sessions get stuck together, and then a worker is killed. It prints what was measured, as JSON.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
from aiokafka import AIOKafkaProducer

from stallwatch.streams.store.census.tallies import HOLD
from tests.stack import queries
from tests.stack.compose import (
    PATH,
    PROVISIONED,
    ROOT,
    ComposeKafka,
    ComposePostgres,
    Service,
    lay_out,
    resolved_services,
)
from tests.support.isolation import ISOLATED
from tests.support.product import eventually
from tests.support.receiver import Receiver

PATIENCE = 600  # seconds
WAITS = re.compile(r"\b(for|keep_firing_for|\w*interval|group_wait): (\d+)([smh])\b")
NEED_HISTORY = ("_before", ":usual_ratio")  # recording rules that look three hours back
MAY_BE_ZERO = {
    "Labels waiting",
    "Targets drifting",
    "Parts failing",
    "Records waiting",
    "Lag by partition",
    "Jobs overdue",
}


class Drill:
    def __init__(self, folder, stack, faster):
        self.faster = faster
        self.receiver = stack.enter_context(Receiver()).up()
        self.services = resolved_services(
            folder,
            STALLWATCH_PAGE_WEBHOOK=f"{self.receiver.url}/page",
            STALLWATCH_TICKET_WEBHOOK=f"{self.receiver.url}/ticket",
            STALLWATCH_NOTIFY=stack.enter_context(Receiver()).up().url,
            STALLWATCH_BUDGET__DAILY_USD=100,
        )
        lay_out(folder, self.services)
        self.running = {}
        self._folder, self._stack = folder, stack
        token = self.services["gateway"]["environment"]["STALLWATCH_TOKEN"]
        self.api = httpx.Client(
            base_url="http://127.0.0.1:7447", headers={"Authorization": f"Bearer {token}"}, timeout=60
        )

    def start(self, name, **changes):
        self.running[name] = self._stack.enter_context(Service(self._folder, name, self.services[name] | changes))
        return self.running[name]

    def bring_up(self):
        self._stack.enter_context(ComposeKafka(self._folder, self.services["kafka"]))
        self._stack.enter_context(ComposePostgres(self._folder, self.services["postgres"]))
        assert self.start("provision").process.wait() == 0, self.running["provision"].output()
        for file in [*PROVISIONED.glob("prometheus/**/*.yml"), PROVISIONED / "alertmanager/alertmanager.yml"]:
            file.write_text(WAITS.sub(self._shorten, file.read_text()))
        roles = [name for name, service in self.services.items() if "build" in service and "healthcheck" in service]
        for name in [*roles, "alertmanager", "prometheus"]:
            self.start(name)
        self.prometheus = self.running["prometheus"]
        eventually(
            lambda: len(queries.values(self.prometheus, "count_over_time(up[1m]) > 1 and up == 1")) == len(roles)
        )

    def twenty_get_stuck(self):
        demo = self.start("demo", command=[*self.services["demo"]["command"], "--every=0"])
        [alert] = self.notified("StallwatchFleetThrashing", "firing")["alerts"]
        seconds = time.time() - self.sql("SELECT min(paged) FROM alerts").fetchone()[0]
        assert demo.process.wait() == 0, demo.output()
        eventually(lambda: len(self.stuck()) == 20)
        said = alert["annotations"]
        assert re.match(r"Most run demo \(\d+\)\. The commonest reason \(\d+\): \w", said["description"]), said
        assert 'id="StallwatchFleetThrashing"' in httpx.get(said["runbook_url"]).text
        assert self.stuck()[0] in self.api.get(said["console_url"]).text
        return seconds

    def bad_events_and_people(self):
        async def produce():
            async with AIOKafkaProducer(bootstrap_servers="127.0.0.1:9092") as producer:
                await producer.send_and_wait("events", b"no event")

        asyncio.run(produce())
        assert self.api.post("/v1/events", content="{}\n").status_code == 422
        assert self.api.post("/v1/events", headers={"Authorization": "Bearer wrong"}).status_code == 401
        for summary in self.sessions():
            verdict = {"session": summary["session"], "target": "stuck", "label": bool(summary["alert_count"])}
            self.api.post("/v1/labels", json=verdict).raise_for_status()

    def a_nudge(self):
        """As the runbooks have it, with `docker compose exec gateway`."""
        asker = {"v": 1, "id": "obeys", "session": self.stuck()[0], "type": "session", "obeys": ["nudge"]}
        self.api.post("/v1/events", json=asker).raise_for_status()
        nudge = self.running["gateway"].inside(["stallwatch", "nudge", asker["session"], "Install it."])
        eventually(lambda: subprocess.run(nudge, capture_output=True, check=False).returncode == 0)
        eventually(lambda: "Install it." in self.api.post("/v1/signals", json=asker).text)
        counted = 'stallwatch_signals_total{action="nudge", state="delivered"} > 0'
        eventually(lambda: queries.values(self.prometheus, counted))
        # The demo spends nothing, so the panels on spend need a request that is not made up.
        request = {"v": 1, "id": "real", "session": asker["session"], "type": "usage", "input": 2100, "cost_usd": 0.5}
        self.api.post("/v1/events", json=request).raise_for_status()
        eventually(lambda: queries.values(self.prometheus, "stallwatch_spend_tokens_total > 0"))

    def a_worker_dies(self):
        # A count that was not yet scraped would die with it.
        scraped = f'timestamp(up{{instance="worker-2:7452"}}) > {time.time()}'
        eventually(lambda: queries.values(self.prometheus, scraped))
        self.running["worker-2"].kill()
        killed = time.monotonic()
        [alert] = self.notified("StallwatchDown", "firing")["alerts"]
        assert alert["annotations"]["summary"] == "worker-2:7452 is down"
        return time.monotonic() - killed

    def both_are_mended(self):
        stuck, began = self.stuck(), time.monotonic()
        word = {"v": 1, "id": "word", "type": "message", "role": "user", "text": "Try another way."}
        self.api.post("/v1/events", content="\n".join(json.dumps(word | {"session": id}) for id in stuck))
        self.sql("UPDATE alerts SET paged = paged - %s", HOLD - HOLD / self.faster)  # the one wait that is in no file
        self.running["worker-2"].start()
        for name in ("StallwatchDown", "StallwatchFleetThrashing"):
            self.notified(name, "resolved")
        return time.monotonic() - began

    def check_what_was_sent(self):
        told = [(a.path, a.body["groupLabels"]["alertname"], a.body["status"]) for a in self.receiver.arrivals]
        expected = [
            (name, status)
            for name in ("StallwatchDown", "StallwatchFleetThrashing")
            for status in ("firing", "resolved")
        ]
        assert sorted(rest for path, *rest in told if path == "/page") == [*map(list, expected)], told
        tickets = {name for path, name, _ in told if path == "/ticket"}
        assert tickets - {"StallwatchEventsRefused"} == {"StallwatchDeadLetters"}, told

    def check_queries(self):
        highest = queries.highest(self.prometheus, PROVISIONED / "grafana/dashboards")
        assert not (empty := [panel for panel, values in highest.items() if None in values]), empty
        assert not (flat := {title for (_, title), values in highest.items() if not any(values)} - MAY_BE_ZERO), flat
        rules = queries.rules(self.prometheus)
        assert not (failed := [rule for rule in rules if rule["health"] != "ok"]), failed
        recorded = [r["name"] for r in rules if r["type"] == "recording" and not r["name"].endswith(NEED_HISTORY)]
        assert not (empty := [name for name in recorded if not queries.values(self.prometheus, name)]), empty
        links = {rule["annotations"]["console_url"] for rule in rules if rule["type"] == "alerting"}
        assert not (dead := [url for url in links if "{{" not in url and not self.api.get(url).is_success]), dead
        for query, expected in {
            "max(stallwatch_today_usd)": 0.5,
            'sum(config_kind:stallwatch_alerting_sessions:sum{kind="stuck"})': 20,
            "sum(config:stallwatch_sessions:sum)": 40,
            "sum(stallwatch_spend_tokens_total)": 2100,
            "sum(stallwatch_dead_letters_total)": 1,
        }.items():
            [series] = queries.values(self.prometheus, query).values()
            assert max(series) == expected, (query, max(series), expected)
        [lag] = queries.values(self.prometheus, ":stallwatch_consumer_lag_records:sum").values()
        assert lag[-1] == 0, lag
        return {"queries": sum(map(len, highest.values())), "rules": len(rules)}

    def check_the_demo_service(self):
        self.start("demo")
        eventually(lambda: len(self.sessions()) >= 44)
        for name, service in self.running.items():
            assert "Traceback" not in service.log.read_text(), f"{name}: {service.log.read_text()}"

    def notified(self, name, status):
        def arrived():
            bodies = (arrival.body for arrival in self.receiver.arrivals)
            return next((b for b in bodies if (b["groupLabels"]["alertname"], b["status"]) == (name, status)), None)

        return eventually(arrived, PATIENCE / self.faster + 60)

    def sessions(self):
        return self.api.get("/v1/sessions").json()["sessions"]

    def stuck(self):
        return [summary["session"] for summary in self.sessions() if "stuck" in summary["open_alerts"]]

    def sql(self, statement, *values):
        settings = self.services["gateway"]["environment"]
        with psycopg.connect(settings["STALLWATCH_DATABASE"], password=settings["PGPASSWORD"]) as connection:
            return connection.execute(statement, values)

    def _shorten(self, wait):
        seconds = int(wait[2]) * {"s": 1, "m": 60, "h": 3600}[wait[3]]
        return f"{wait[1]}: {seconds * 1000 // self.faster}ms"


def run(faster):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        drill = Drill(Path(folder), stack, faster)
        drill.bring_up()
        seconds = {"from the first stuck session to the page": drill.twenty_get_stuck()}
        drill.bad_events_and_people()
        drill.a_nudge()
        drill.notified("StallwatchDeadLetters", "firing")  # by now, a ticket for the sessions would have come too
        seconds["from the kill to the page"] = drill.a_worker_dies()
        seconds["from the mending until both are resolved"] = drill.both_are_mended()
        drill.check_what_was_sent()
        counts = drill.check_queries()
        drill.check_the_demo_service()
        return counts | {"seconds": {name: round(value) for name, value in seconds.items()}}


def isolated(faster):
    """The command that runs it."""
    return [*ISOLATED, sys.executable, "-c", f"import json, {__spec__.name} as d; print(json.dumps(d.run({faster})))"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faster", type=int, default=1, help="divides the waits of the rules and of Alertmanager")
    sys.exit(subprocess.run(isolated(parser.parse_args().faster), cwd=ROOT, env={"PATH": PATH}, check=False).returncode)
