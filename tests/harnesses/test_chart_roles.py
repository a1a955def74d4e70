"""The chart's containers, started without Kubernetes on a real Kafka and PostgreSQL."""

import re
from contextlib import ExitStack

import httpx
import pytest

from tests.servers.programs import program
from tests.servers.server import Server
from tests.stack.chart import of_kind, pod_of, render
from tests.support.model_spans import LOOP_STEPS, export, litellm, run
from tests.support.product import COMMAND, TOKEN, eventually


class Pod(Server):
    """A container's arguments and variables, with its volumes in a folder, and all else read-only."""

    def __init__(self, folder, deployment, settings, secret):
        super().__init__(folder)
        [self.container] = pod_of(deployment)["containers"]
        self.name = self.container["name"]
        [self.port] = [port["containerPort"] for port in self.container["ports"] if port["name"] == "http"]
        self.address = f"127.0.0.1:{self.port}"
        self._volumes = {volume["name"]: volume for volume in pod_of(deployment)["volumes"]}
        self._settings = settings
        self._secret = secret

    def prepare(self):
        for mount in self.container["volumeMounts"]:
            (place := self._inside(mount["mountPath"])).mkdir(parents=True)
            if source := self._volumes[mount["name"]].get("configMap"):
                assert source["name"] == self._settings["metadata"]["name"]
                for name, text in self._settings["data"].items():
                    (place / name).write_text(text)

    def command(self):
        assert self.container["envFrom"] == [{"secretRef": {"name": "keys"}}]
        variables = self._secret | {"TMPDIR": self._inside("/tmp")}
        for each in self.container["env"]:
            key = each.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
            variables[each["name"]] = self._secret[key] if key else self._inside(each["value"])
        read_only = [program("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--bind", *[self._inside("/tmp")] * 2]
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return [*read_only, "env", "-i", *assignments, COMMAND, *self.container["args"]]

    def ready(self):
        return self.passes("startup")

    def passes(self, probe):
        return self.answers(self.container[f"{probe}Probe"]["httpGet"]["path"])

    def _inside(self, path):
        return self.folder / path.lstrip("/")


@pytest.mark.all_harnesses
@pytest.mark.timeout(900)
def test_the_roles_start_find_a_loop_and_outlast_the_broker(own_network, request, tmp_path):
    kafka = request.getfixturevalue("kafka")
    secret = {
        "STALLWATCH_TOKEN": TOKEN,
        "STALLWATCH_REDACTION_KEY": "key",
        "STALLWATCH_DATABASE": request.getfixturevalue("postgres").new_database(),
        "STALLWATCH_TEAMS": '{"payments": {"budget": {"usd": 1}}}',
    }
    objects = render(tmp_path, {"settings": {"kafka": kafka.address, "partitions": 2, "topic_prefix": "fleet-"}})
    [settings] = of_kind(objects, "ConfigMap")
    with ExitStack() as stack:
        pods = [stack.enter_context(Pod(tmp_path, each, settings, secret)) for each in of_kind(objects, "Deployment")]
        gateway, scheduler, worker = pods
        assert all(pod.passes(probe) for pod in pods for probe in ("liveness", "readiness"))
        assert all("stallwatch_part_up" in pod.get("/metrics").text for pod in pods)

        api = httpx.Client(base_url=f"http://{gateway.address}/v1", headers={"Authorization": f"Bearer {TOKEN}"})
        api.post("/traces", content=export([span for asked in run() for span in litellm(asked)]), timeout=60)
        [session] = eventually(lambda: [s for s in api.get("/sessions").json()["sessions"] if s["steps"] == LOOP_STEPS])
        alerts = api.get(f"/sessions/{session['session']}").json()["alerts"]
        assert sorted(alert["kind"] for alert in alerts) == ["budget", "stuck"]
        # The jobs wait for a session that has ended.
        api.post("/events", json={"v": 1, "id": "end", "session": session["session"], "type": "end"})
        eventually(
            lambda: re.search(r"job_runs_total.*post_mortems.* [1-9]", scheduler.get("/metrics").text), seconds=200
        )

        kafka.kill()
        eventually(lambda: not gateway.answers("/healthz") and not worker.passes("readiness"))
        assert gateway.passes("readiness") and all(pod.passes("liveness") for pod in pods)
    assert not any("Traceback" in pod.log.read_text() or "Read-only" in pod.log.read_text() for pod in pods)
