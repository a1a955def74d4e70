"""What the runners share whose harness resumes a session from its own log.

If that log is gone, they resume from the stored events, which are redacted and lack the model's thinking. A replay can
start new sub-agents, but cannot give more work to those of its prefix.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from stallwatch.batch.attribution.aim import Aim
from stallwatch.batch.attribution.protocol import Job, ReplayRequest, ReplayResult, TakenStep
from stallwatch.batch.attribution.runners.conversations.cutting import Conversation, Json, as_lines
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.relay.dialect import Dialect
from stallwatch.batch.attribution.runners.relay.server import Script
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup, most_turns, other_harness
from stallwatch.batch.attribution.runners.stage import Stage
from stallwatch.batch.models import Endpoint
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader, Problem

_FROM_EVENTS = (
    "The harness's own log of this session is not here, so it was resumed from the stored events, which are redacted"
    " and cut, and lack the model's thinking and the harness's reminders."
)


class ResumingRunner(ABC):
    """Restores the files of a prefix, cuts the log there, and lets the harness finish the turn."""

    harness: ClassVar[str]
    api: ClassVar[str]
    dialect: ClassVar[Dialect]

    def __init__(self, trajectory: Trajectory, setup: Setup, conversation: Conversation) -> None:
        self.check_log(trajectory)
        aim = Aim.of(trajectory, turn=setup.turn, is_resumed=True)
        self._trajectory = trajectory
        self._setup = setup
        self._conversation = conversation
        self._last = aim.prefixes(trajectory)[-1]
        self._stage = Stage(trajectory, setup, self._last)
        self._program = self._find_program()
        model = (setup.model or trajectory.facts.get("model") or "").removeprefix(f"{self.api}/")
        self._endpoint = Endpoint.find(f"{self.api}/{model}", setup.model_url)
        way = [self.harness, "resumed", self._last, conversation.is_original]
        self.identity = json.dumps([*way, self._stage.identity, self._endpoint.name, self._endpoint.url])
        self.files = [self._program, *filter(Path.is_file, setup.mounts)]

    @classmethod
    def check_log(cls, trajectory: Trajectory) -> None:
        """Raises NotReplayable if the log alone rules replays out."""
        facts = trajectory.facts
        if because := other_harness(trajectory, cls.harness):
            raise NotReplayable(trajectory, because)
        if facts.get("parent"):
            raise NotReplayable(trajectory, f"it is a sub-agent, which is replayed as a step of {facts['parent']}")
        if not (facts.get("continued") or any(steps_before == 0 for steps_before, _ in trajectory.prompts)):
            raise NotReplayable(trajectory, "its log lacks the first prompt")

    @asynccontextmanager
    async def jobs(self, count: int) -> AsyncIterator[Sequence[Job]]:
        async with self._stage.prepared():
            yield [self._replay] * count

    async def _replay(self, request: ReplayRequest) -> ReplayResult:
        action = request.action
        forced = action and ToolCall(tool=action.tool, args=self._trajectory.originals.whole(action.args))
        meter = ReplayMeter(self._endpoint, self._setup.prices, request.bill)
        script = Script(self.dialect, self._endpoint, meter, forced, most_turns(self._trajectory))
        answer = await self._resume(request.prefix, script)
        if not self._conversation.is_original:
            answer.caveats.append(_FROM_EVENTS)
        return answer

    def _log_after(self, prefix: int) -> list[Json]:
        """Call it once the files are restored, since it dates the log."""
        return self._conversation.after(prefix, is_last=prefix == self._last)

    @abstractmethod
    def _find_program(self) -> Path: ...

    @abstractmethod
    async def _resume(self, prefix: int, script: Script) -> ReplayResult: ...


def steps_in(records: Sequence[Json]) -> list[TakenStep]:
    """Those that a harness has logged or printed."""
    reader = LogReader("replay", Intake(b""))
    now = datetime.now(UTC)
    events = [
        item for item in (*reader.feed(as_lines(records), now), *reader.finish(now)) if not isinstance(item, Problem)
    ]
    steps = Trajectory.of(events).steps if events else []
    return [TakenStep(**step.call.model_dump(), output=step.output) for step in steps]
