"""Resumes mini-swe-agent from its trajectory. The model gets the logged messages, and the commands run again."""

import importlib.util
import json
import re
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from stallwatch.batch.attribution.protocol import Job, ReplayFailed, ReplayRequest, ReplayResult, TakenStep
from stallwatch.batch.attribution.runners.box import Box
from stallwatch.batch.attribution.runners.chat import Chat
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.mini_log import Json, mini_log
from stallwatch.batch.attribution.runners.mini_one import STOCK_PATTERN, Finished, MiniOne, RunOfMiniOne
from stallwatch.batch.attribution.runners.processes import LineServer, line_servers
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup, most_turns, other_harness
from stallwatch.batch.attribution.runners.stage import Stage
from stallwatch.batch.models import Endpoint
from stallwatch.batch.models.usage import tokens_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError

DRIVER = Path(__file__).with_name("mini_driver.py")
_QUIET = {
    "MSWEA_SILENT_STARTUP": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "5",
}
# A log is untrusted. Its other settings could name a class to import, or an address to send the user's key to.
_MODEL = "observation_template format_error_template action_regex set_cache_control multimodal_regex"
_SAMPLING = (
    "temperature top_p top_k max_tokens max_completion_tokens reasoning_effort thinking parallel_tool_calls stop"
)
_LIMITS = "step_limit cost_limit max_consecutive_format_errors"

_Agent = Callable[[Box, ReplayRequest, str | None, ReplayMeter], Awaitable[Finished]]


class MiniSweAgentRunner:
    """The built-in runner `mini-swe-agent`. For version 2, each job is a process of mini_driver.py."""

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        source = Path(trajectory.facts.get("source") or "")
        self._run, config = _read_log(trajectory)
        self._trajectory = trajectory
        self._stage = Stage(trajectory, setup, last=0)
        self._python = "" if isinstance(self._run, RunOfMiniOne) else _python(setup.harness)
        model = config.get("model") or {}
        agent = _only(config.get("agent"), _LIMITS)
        name = setup.model or model.get("model_name") or trajectory.facts.get("model") or ""
        endpoint = Endpoint.find(name, setup.model_url)
        self._endpoint = endpoint
        self._prices = setup.prices
        # Without a key litellm refuses to ask, even a server that needs none.
        self._access = {"api_base": endpoint.url, "api_key": endpoint.key or "none", "drop_params": True}
        self._access["max_retries"] = 0  # mini-swe-agent retries by itself, and then the meter sees each attempt
        self._shell = _shell(config, has_image=bool(setup.image))
        self._settings = {
            "model": _only(model, _MODEL) | {"model_name": endpoint.name, "cost_tracking": "ignore_errors"},
            "sampling": _only(model.get("model_kwargs"), _SAMPLING),
            "agent": agent | {"step_limit": agent.get("step_limit") or most_turns(trajectory)},
            "environment": _only(config.get("environment"), "env timeout"),
            "shell": self._shell,
            "in_text": "action_regex" in model,
        }
        self.identity = json.dumps(["mini-swe-agent", self._stage.identity, self._python, endpoint.url, self._settings])
        self.files = [source, DRIVER, *filter(Path.is_file, setup.mounts)]

    @staticmethod
    def check_log(trajectory: Trajectory) -> None:
        """Raises NotReplayable if the log alone rules replays out."""
        _read_log(trajectory)

    @asynccontextmanager
    async def jobs(self, count: int) -> AsyncIterator[Sequence[Job]]:
        async with self._stage.prepared():
            if isinstance(self._run, RunOfMiniOne):
                async with httpx.AsyncClient(limits=httpx.Limits(max_connections=None)) as client:
                    yield [partial(self._replay, partial(self._by_our_loop, self._run, client))] * count
            else:
                async with line_servers(count, [self._python, str(DRIVER)], _QUIET) as drivers:
                    yield [partial(self._replay, partial(self._by_driver, self._run, driver)) for driver in drivers]

    async def _replay(self, agent: _Agent, request: ReplayRequest) -> ReplayResult:
        forced = self._trajectory.originals.whole(request.action.args.get("command")) if request.action else None
        if request.action and not (request.action.tool.lower() == "bash" and isinstance(forced, str)):
            raise ReplayFailed("mini-swe-agent's one tool is `bash`, with a `command`")
        meter = ReplayMeter(self._endpoint, self._prices, request.bill)
        async with self._stage.fresh(0) as box:
            restored, steps, last_words = await agent(box, request, forced, meter)
            return await self._stage.answer(box, request.prefix, steps, last_words, restored)

    async def _by_our_loop(
        self,
        run: RunOfMiniOne,
        client: httpx.AsyncClient,
        box: Box,
        request: ReplayRequest,
        forced: str | None,
        meter: ReplayMeter,
    ) -> Finished:
        chat = Chat(client, self._endpoint, meter)
        return await MiniOne(run, box, self._shell, chat, most_turns(self._trajectory)).replay(request, forced)

    async def _by_driver(
        self,
        messages: list[Json],
        driver: LineServer,
        box: Box,
        request: ReplayRequest,
        forced: str | None,
        meter: ReplayMeter,
    ) -> Finished:
        # The events' commands are redacted and cut. One without an output was declined, and never ran.
        commands = [action["command"] for message in messages for action in _actions(message)]
        ran = zip(commands, self._trajectory.steps[: request.prefix], strict=False)
        job = {
            "restore": [None if step.output is None else command for command, step in ran],
            "messages": conversation(messages, request.prefix),
            "forced": forced,
            "seed": request.seed,
            "inside": box.inside(),
            "access": self._access,
        }
        done = await box.within_limits(self._metered(driver, self._settings | job, meter))
        if "failure" in done:
            raise ReplayFailed(done["failure"])
        steps = [TakenStep(tool="bash", args={"command": command}, output=said) for command, said in done["steps"]]
        return Finished(done["restored"], steps, done["last_words"])

    async def _metered(self, driver: LineServer, job: Json, meter: ReplayMeter) -> Json:
        """The driver tells of each model request before and after it, and waits for leave to go on."""
        message = await driver.ask(job)
        try:
            while True:
                limit = None
                if asking := message.get("asking"):
                    limit = meter.begin(self._endpoint.model, asking["size"], asking["limit"])
                elif answered := message.get("answered"):
                    meter.end(tokens_of("openai", answered["usage"]), answered["size"], answered["is_cut_off"])
                elif refused := message.get("refused"):
                    meter.refuse(refused["status"], refused["body"])
                else:
                    return message
                message = await driver.ask({"limit": limit})
        except BaseException:
            await driver.stop()  # it is in the middle of this replay
            raise


def conversation(messages: Sequence[Json], steps: int) -> list[Json]:
    """The messages up to the result of a step. A reply with several calls loses those that come later."""
    kept: list[Json] = []
    results = 0  # still to come for the last reply
    for message in messages:
        is_result = "raw_output" in (message.get("extra") or {})
        is_opening = not (_actions(message) or message.get("extra")) and not any(map(_actions, kept))
        if message.get("role") == "exit" or not (steps or is_opening or (is_result and results)):
            break
        if is_result:
            results -= 1
        if actions := _actions(message)[:steps]:
            calls = {"tool_calls": message["tool_calls"][:steps]} if message.get("tool_calls") else {}
            message = message | calls | {"extra": {"actions": actions, "cost": message["extra"].get("cost")}}
            steps -= len(actions)
            results = len(actions)
        kept.append(message)
    return kept


def _actions(message: Json) -> list[Json]:
    return list((message.get("extra") or {}).get("actions") or [])


def _only(settings: Json | None, names: str) -> Json:
    return {name: value for name, value in (settings or {}).items() if name in names.split()}


def _shell(config: Json, has_image: bool) -> list[str]:
    """In an image it is a login shell, which is how SWE-bench's find their Python."""
    if "Local" in str(config.get("environment_type")):
        return ["/bin/sh", "-c"]
    is_login = has_image and (config.get("environment") or {}).get("interpreter") != ["bash", "-c"]
    return ["/bin/bash", "-lc" if is_login else "-c"]


def _read_log(trajectory: Trajectory) -> tuple[list[Json] | RunOfMiniOne, Json]:
    """The messages of version 2 or a run of version 1, with the settings."""
    source = Path(trajectory.facts.get("source") or "")
    if because := other_harness(trajectory, "mini-swe-agent"):
        raise NotReplayable(trajectory, because)
    if not source.is_file():
        raise NotReplayable(trajectory, "only its trajectory file holds the exact messages; give that file as PATH")
    if any(step.call.tool != "bash" for step in trajectory.steps):
        raise NotReplayable(trajectory, "it used tools that mini-swe-agent does not have")
    log = mini_log(source)
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        messages = log if isinstance(log, list) else log["messages"]
        config = {} if isinstance(log, list) else log["info"].get("config") or {}
        actions = sum(len(_actions(message)) for message in messages)
        if not actions:
            if (config.get("agent") or {}).get("action_regex", STOCK_PATTERN) != STOCK_PATTERN:
                raise NotReplayable(trajectory, "it is a run of version 1 with an `action_regex` of its own")
            return RunOfMiniOne.of(trajectory, messages, config), config
        if config and actions == len(trajectory.steps) and all("role" in message for message in messages):
            return messages, config
    raise NotReplayable(trajectory, f"{source} is not its trajectory as mini-swe-agent writes one for a chat API")


def _python(harness: Path | None) -> str:
    """The one that has mini-swe-agent, which often lives in an environment of its own."""
    if harness is None and importlib.util.find_spec("minisweagent"):
        return sys.executable
    program = shutil.which(harness or "mini")
    if not program:
        raise UserError("mini-swe-agent was not found: install it, or give its `mini` or its Python with --harness.")
    with open(program, "rb") as file:
        script = file.read(1000)
    # Installers write the path on the first line or, if it is long, into an `exec` on the second.
    named = re.match(rb"#!/bin/sh\n'''exec' ['\"]?(/[^'\"\n]*python[\d.]*)|#!(/\S*python[\d.]*)", script)
    return (named[1] or named[2]).decode() if named else str(Path(program).absolute())
