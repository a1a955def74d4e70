"""Runs Claude Code anew in the sandbox, and leads it through the prefix by playing the logged replies to it.

Its own `--resume` would add two turns to the conversation, and would restore no file.
"""

import json
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from stallwatch.batch.attribution.protocol import Job, ReplayFailed, ReplayRequest, ReplayResult, TakenStep
from stallwatch.batch.attribution.runners.box import Mount
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.processes import finish, last_line
from stallwatch.batch.attribution.runners.relay import Relay
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup, most_turns
from stallwatch.batch.attribution.runners.stage import Stage
from stallwatch.batch.models import Endpoint
from stallwatch.batch.runs.trajectory import LoggedStep, Trajectory
from stallwatch.batch.secrets import is_whole
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader, Problem

_PROGRAM = PurePath("/run/stallwatch/claude")
_RELAY = PurePath("/run/stallwatch/relay")
_VARIABLES = (
    f"ANTHROPIC_UNIX_SOCKET={_RELAY}/socket",
    "ANTHROPIC_BASE_URL=http://localhost",
    "ANTHROPIC_API_KEY=none",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
    "CLAUDE_CODE_MAX_RETRIES=4",
    "IS_SANDBOX=1",  # or it would not let root go without permission prompts
)


class ClaudeCodeRunner:
    """The built-in runner `claude-code`."""

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        _check(trajectory)
        self._trajectory = trajectory
        self._stage = Stage(trajectory, setup)
        self._prices = setup.prices
        program = shutil.which(setup.harness or "claude")
        if not program:
            raise UserError("Claude Code was not found: install it, or give its `claude` with --harness.")
        self._program = Path(program).resolve()
        model = (setup.model or trajectory.facts.get("model") or "").removeprefix("anthropic/")
        self._endpoint = Endpoint.find(f"anthropic/{model}", setup.model_url)
        self.identity = json.dumps(["claude-code", self._stage.identity, self._endpoint.name, self._endpoint.url])
        self.files = [self._program, *filter(Path.is_file, setup.mounts)]

    @asynccontextmanager
    async def jobs(self, count: int) -> AsyncIterator[Sequence[Job]]:
        async with self._stage.prepared():
            yield [self._replay] * count

    async def _replay(self, request: ReplayRequest) -> ReplayResult:
        turns = [list(turn) for _, turn in groupby(self._trajectory.steps[: request.prefix], lambda step: step.batch)]
        if request.action:
            turns.append([LoggedStep(request.action)])
        played = request.prefix + 1 if request.action else request.prefix
        meter = ReplayMeter(self._endpoint, self._prices, request.bill)
        with TemporaryDirectory() as folder, Relay(Path(folder, "socket"), self._endpoint, turns, meter) as relay:
            async with self._stage.fresh(Mount(self._program, _PROGRAM), Mount(Path(folder), _RELAY)) as box:
                _, output = await relay.serve_during(box.within_limits(finish([*box.inside(), *self._command()])))
                end, again = _read(output)
                if len(again) < played:
                    raise ReplayFailed(f"Claude Code stopped after {len(again)} steps, before the model's turn")
                restored = [step.output for step in again[: request.prefix]]
                steps = [TakenStep(**step.call.model_dump(), output=step.output) for step in again[request.prefix :]]
                answer = await self._stage.answer(box, restored, steps, end.get("result") or "")
        return answer.model_copy(update={"cost_usd": end.get("total_cost_usd")})

    def _command(self) -> list[str]:
        _, prompt = self._trajectory.prompts[0]
        options = [
            "--print",
            "--output-format=stream-json",
            "--verbose",
            "--permission-mode=bypassPermissions",
            f"--model={self._endpoint.model}",
            f"--max-turns={most_turns(self._trajectory)}",
            "--strict-mcp-config",
        ]
        return ["env", *_VARIABLES, str(_PROGRAM), *options, "--", prompt]


def _check(trajectory: Trajectory) -> None:
    if trajectory.facts.get("harness") != "claude-code":
        raise NotReplayable(
            trajectory, f"its harness is {trajectory.facts.get('harness') or 'unknown'}, and not Claude Code"
        )
    if trajectory.facts.get("continued") or not any(steps_before == 0 for steps_before, _ in trajectory.prompts):
        raise NotReplayable(trajectory, "its log lacks the beginning of the conversation")
    if len([text for steps, text in trajectory.prompts if steps < len(trajectory.steps)]) > 1:
        raise NotReplayable(trajectory, "a person spoke more than once, and a replay has no person")
    _, prompt = trajectory.prompts[0]
    if not is_whole(prompt):
        raise NotReplayable(trajectory, "its prompt held a secret or was very long, so it was not kept whole")
    for number, step in enumerate(trajectory.steps, 1):
        if step.call.meaning.operation == "spawn":
            raise NotReplayable(trajectory, f"step {number} started a sub-agent, whose work cannot be restored")
        if not is_whole(step.call.key):
            raise NotReplayable(
                trajectory, f"step {number}'s call held a secret or was very long, so it was not kept whole"
            )


def _read(output: bytes) -> tuple[dict[str, Any], list[LoggedStep]]:
    """Its closing record, and the steps of the main agent."""
    records = []
    for line in output.splitlines():
        with suppress(ValueError):  # warnings stand between the records
            record = json.loads(line)
            if isinstance(record, dict) and not record.get("parent_tool_use_id"):
                records.append(record)
    end = next((record for record in reversed(records) if record.get("type") == "result"), None)
    if end is None:
        raise ReplayFailed(f"Claude Code did not finish: {last_line(output)}")
    if end.get("is_error") and end.get("subtype") != "error_max_turns":
        raise ReplayFailed(f"Claude Code: {end.get('result') or end.get('subtype')}", end.get("total_cost_usd"))
    reader = LogReader("replay", Intake(b""))
    now = datetime.now(UTC)
    log = "".join(json.dumps(record) + "\n" for record in records).encode()
    items = [*reader.feed(log, now), *reader.finish(now)]
    return end, Trajectory.of(item for item in items if not isinstance(item, Problem)).steps
