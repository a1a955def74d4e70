"""A home-made agent that loops, as the real LiteLLM proxy and the real instrumentation libraries tell of it."""

import json
import os
import subprocess
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import pytest

from tests.servers.programs import installed
from tests.servers.server import Server
from tests.support.product import TOKEN, eventually

from .install import HARNESSES
from .model import Call, Model, Refusal

pytestmark = [pytest.mark.all_harnesses, pytest.mark.timeout(900), pytest.mark.usefixtures("own_network")]

FOLDER = HARNESSES / "model-gateway"
MODELS = {"chat": "gpt-4o", "responses": "gpt-4o", "messages": "claude-sonnet-4-5"}
PRICES = {"gpt-4o": (2.5, 1.25, 10), "claude-sonnet-4-5": (3, 0.3, 15)}  # a million of input, cached and output tokens
EVERY_WAY = [{"api": api, "stream": stream} for api, stream in product(MODELS, (False, True))]
V2 = {"LITELLM_OTEL_V2": "true", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only"}
# LiteLLM keeps its own keys in a database whose client it downloads, so the key's team comes from this hook.
KEYS = """
from litellm.proxy._types import UserAPIKeyAuth

async def check(request, api_key):
    return UserAPIKeyAuth(api_key=api_key, team_id="7", team_alias="payments")
"""


def bash(command):
    return Call("bash", {"command": command})


class Proxy(Server):
    def __init__(self, folder, model, variables):
        super().__init__(folder)
        self._model = model
        self._variables = variables | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    def prepare(self):
        providers = {"gpt-4o": ("openai", "/v1"), "claude-sonnet-4-5": ("anthropic", "")}
        models = [
            {
                "model_name": name,
                "litellm_params": {"model": f"{by}/{name}", "api_base": self._model.url + path, "api_key": "x"},
            }
            for name, (by, path) in providers.items()
        ]
        general = {"master_key": "sk-master-0123456789abcdef", "custom_auth": "keys.check"}
        settings = {"model_list": models, "litellm_settings": {"callbacks": ["otel"]}, "general_settings": general}
        (self.folder / "config.yaml").write_text(json.dumps(settings))
        (self.folder / "keys.py").write_text(KEYS)

    def command(self):
        variables = [f"{name}={value}" for name, value in self._variables.items()]
        options = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(self.port)]
        return ["env", "-i", *variables, FOLDER / "bin/litellm", *options]

    def ready(self):
        return self.answers("/health/liveliness")


class Setup(ExitStack):
    """`watch`, the scripted model and the agent. With the variables for one, there is a proxy between the last two."""

    def __init__(self, start, folder, libraries=(), proxy=None):
        super().__init__()
        self.watch = start("watch")
        self.model = self.enter_context(Model())
        self._seen = set()
        variables = {
            "HOME": str(folder),
            "PATH": os.defpath,
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.watch.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer {TOKEN}",
            "OTEL_BSP_SCHEDULE_DELAY": "200",
        }
        url = self.model.url
        if proxy is not None:
            url = f"http://{self.enter_context(Proxy(folder, self.model, variables | proxy)).address}"
        agent = [
            installed(FOLDER) / "bin/python",
            "-P",
            Path(__file__).with_name("home_made_agent.py"),
            url,
            "sk-agent",
        ]
        options = [f"--instrument={name}" for name in libraries]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._agent = self.enter_context(subprocess.Popen([*agent, *options], cwd=folder, env=variables, **pipes))

    def loops(self, api, laps=5, is_refused_once=False, **options):
        """Lets the agent loop, and gives the record of the one new session, once it has all steps and tokens."""
        self.model.tokens.clear()
        refusal = [Refusal(500, "Overloaded.")] * is_refused_once
        loop = [bash("echo 'No rule to make target' >&2; exit 2")] * laps
        self.model.play(bash("echo a"), [bash("echo b"), bash("echo c")], *refusal, *loop, "I give up.")
        # Runs of one prompt that keep failing alike would be taken for restarts of a job, which is another alert.
        prompt = f"Mend the build of {'abcdefghijklmnop'[len(self._seen)] * 3}."
        task = {"api": api, "model": MODELS[api], "prompt": prompt, **options}
        print(json.dumps(task), file=self._agent.stdin, flush=True)
        assert self._agent.stdout.readline() == "done\n"

        def whole_record():
            listed = self.watch.http.get("/v1/sessions").json()["sessions"]
            new = {session["session"] for session in listed} - self._seen
            assert len(new) == 1, (task, new)
            record = self.watch.record(*new)
            tokens = {kind: record["tokens"][kind] for kind in self.model.tokens}
            assert record["steps"] == 3 + laps and (is_refused_once or tokens == self.model.tokens), (task, record)
            assert record["state"] == "waiting", task
            return record

        record = eventually(whole_record)
        self._seen.add(record["session"])
        tokens = (record["tokens"][kind] for kind in ("input", "cache_read", "output"))
        cost = sum(count * price for count, price in zip(tokens, PRICES[MODELS[api]], strict=True)) / 1e6
        assert record["cost_usd"] == pytest.approx(cost), task
        assert [(alert["kind"], "No rule" in alert["why"]) for alert in record["alerts"]] == [("stuck", True)], task
        return record


def test_litellm_as_it_is_by_default(start, tmp_path):
    with Setup(start, tmp_path, proxy={"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}) as setup:
        assert setup.loops("chat")["tags"] == {"team": "payments"}
        setup.loops("chat", stream=True)
        setup.loops("chat", is_refused_once=True)
        setup.loops("messages")
        named = setup.loops("messages", stream=True, extra_headers={"x-litellm-session-id": "nightly-7"})
        assert (named["session"], named["tags"]) == ("nightly-7", {"team": "payments"})
        assert setup.watch.metric("stallwatch_events_rejected_total") == 0


def test_litellms_second_telemetry_over_grpc(start, tmp_path):
    with Setup(start, tmp_path, proxy=V2 | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}) as setup:
        for way in [*EVERY_WAY, {"api": "responses", "chained": True}, {"api": "chat", "is_refused_once": True}]:
            assert setup.loops(**way)["tags"] == {"team": "payments"}
        assert setup.loops("chat", extra_headers={"x-litellm-session-id": "nightly-7"})["session"] == "nightly-7"
        assert setup.watch.metric("stallwatch_events_rejected_total") == 0


@pytest.mark.parametrize("library", ["openinference", "openllmetry"])
def test_an_instrumented_client(start, tmp_path, library):
    with Setup(start, tmp_path, [library]) as setup:
        for way in [*EVERY_WAY, {"api": "chat", "traced": True}, {"api": "chat", "laps": 25}]:
            setup.loops(**way)
        assert setup.watch.metric("stallwatch_events_rejected_total") == 0


def test_two_libraries_and_the_proxy_tell_of_the_same_requests(start, tmp_path):
    proxy = V2 | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    with Setup(start, tmp_path, ["openinference", "openllmetry"], proxy) as setup:
        for api in MODELS:
            setup.loops(api)
