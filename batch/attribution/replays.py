"""Gets replays: from the cache where it can, else from the runner, in parallel and within the budget."""

import asyncio
import hashlib
import json
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from stallwatch.batch.attribution.budget import ReplayBudget
from stallwatch.batch.attribution.protocol import (
    Arm,
    Bill,
    Cache,
    Job,
    ReplayFailed,
    ReplayRequest,
    ReplayResult,
    Runner,
)
from stallwatch.batch.attribution.purse import Purse
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import digest, excerpt

HOPELESS = 20  # failures, before any success
KEPT_ACTIONS = 50
KEPT_CAVEATS = 5
FIRST_TIMEOUT = 1800.0  # seconds
LEAST_TIMEOUT = 10.0  # seconds
TIMEOUT_FACTOR = 10  # times the slowest replay so far
TIMED_ENOUGH = 3  # replays, from which on their times set the timeout
LIKELY_SHARE = 0.9  # of the replays that time or money seem to allow
_QUOTED = 300  # characters
_READ_WHOLE = 2**20  # bytes; a larger file is known by its size and time

Stop = Literal["replays", "time", "money", "failures"]
Draw = tuple[Arm, str]
"""An arm and a purpose. Replays for different purposes never share a seed."""


class Replay(BaseModel, frozen=True):
    """A finished replay, as it is cached. It has either an outcome or an error."""

    v: Literal[1] = 1
    outcome: float | None = None
    error: str | None = None
    actions: list[ToolCall] = []
    """The first ones after the prefix. Their outputs are not kept."""
    cost_usd: float | None = None
    seconds: float = 0
    diverged: list[int] = []
    difference: str | None = None
    named: int | None = None
    caveats: list[str] = []
    inputs: dict[str, str] = {}
    """The state of each file that the runner may have depended on."""


class Samples(dict[Arm, list[Replay]]):
    """The replays of each arm."""

    def outcomes(self, arm: Arm) -> list[float]:
        return [replay.outcome for replay in self.get(arm, ()) if replay.outcome is not None]

    def add(self, arm: Arm, replay: Replay) -> None:
        self.setdefault(arm, []).append(replay)


class Replayer:
    """The source of an attribution's replays, which depend on the seed and the runner, not on timing or the cache."""

    def __init__(
        self,
        trajectory: Trajectory,
        runner: Runner,
        budget: ReplayBudget,
        seed: int,
        cache: Cache | None,
        progress: Callable[[int], None],
    ) -> None:
        self.samples = Samples()
        self.used = 0
        self.cached = 0
        self.failed = 0
        self.purse = Purse(budget.usd, budget.jobs)
        self.stopped: Stop | None = None
        self._trajectory = trajectory
        self._runner = runner
        self._budget = budget
        self._seed = seed
        self._cache = cache
        self._progress = progress
        self._likely_costs = budget.costs(trajectory)
        self._finished = asyncio.Event()
        self._scope = _scope(trajectory, runner, seed)
        self._inputs = {str(file): _state(file) for file in runner.files}
        self._saved = cache.replays(trajectory.session, self._scope) if cache else {}
        self._drawn: Counter[Draw] = Counter()
        self._durations: list[float] = []
        self._running = 0
        self._has_answered = False
        self._began = time.monotonic()
        self._loop = asyncio.Runner()
        self._stack = AsyncExitStack()
        self._jobs: Sequence[Job] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._loop:
            self._loop.run(self._stack.aclose())

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def spent(self) -> float:
        """The share of the budget, in whichever of replays, time and money is furthest gone."""
        return max(self._shares().values())

    def affordable(self) -> int:
        """How many more replays are likely to fit. Time and money get a margin, since replays differ."""
        if self.stopped:
            return 0
        shares = self._shares()
        left = [float(self._budget.replays - self.used)]
        if shares["time"] > 0:
            left.append(_likely_left(self.used - self.cached, shares["time"]))
        if shares["money"] > 0:
            left.append(max(_likely_left(self.used, shares["money"]), self.purse.assured))
        return max(0, int(min(left)))

    def draw(self, draws: Iterable[Draw], until: float = 1, keep: int = 0) -> list[tuple[Draw, Replay]]:
        """In the order asked. None is begun once the share `until` of the budget is spent, or only `keep` are left."""
        waiting = deque(enumerate(draws))
        done: dict[int, tuple[Draw, Replay]] = {}
        self._loop.run(self._work_off(waiting, done, lambda: self._may_begin(until, keep)))
        replays = [done[place] for place in sorted(done)]
        for (arm, _), replay in replays:
            self.samples.add(arm, replay)
        return replays

    async def _work_off(
        self, waiting: deque[tuple[int, Draw]], done: dict[int, tuple[Draw, Replay]], may_begin: Callable[[], bool]
    ) -> None:
        async def work(job: Job) -> None:
            while waiting and may_begin():
                bill = self.purse.open()
                if bill is None:
                    self._finished.clear()
                    await self._finished.wait()
                    continue
                place, draw = waiting.popleft()
                done[place] = draw, await self._replay(job, draw, bill)
                self._finished.set()
                self._progress(self.used - self._running)

        self._jobs = self._jobs or await self._stack.enter_async_context(self._runner.jobs(self._budget.jobs))
        try:
            async with asyncio.TaskGroup() as group:
                for job in self._jobs:
                    group.create_task(work(job))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _shares(self) -> dict[Stop, float]:
        budget = self._budget
        return {
            "replays": self.used / budget.replays,
            "time": self.elapsed / budget.seconds if budget.seconds else 0,
            "money": self.purse.share,
        }

    def _may_begin(self, until: float, keep: int) -> bool:
        if self.failed >= HOPELESS and self.failed == self.used - self._running:
            self.stopped = "failures"
        elif self.used >= self._budget.replays:
            self.stopped = self.stopped or "replays"
        elif self._shares()["time"] >= 1:
            self.stopped = self.stopped or "time"
        elif self.purse.is_exhausted:
            self.stopped = self.stopped or "money"
        if keep and min(self._budget.replays - self.used, self.purse.assured) <= keep:
            return False
        return not self.stopped and (until >= 1 or self.spent < until)

    async def _replay(self, job: Job, draw: Draw, bill: Bill) -> Replay:
        (prefix, action), purpose = draw
        key = digest(purpose, str(prefix), action.key if action else "", str(self._drawn[draw]))
        self._drawn[draw] += 1
        self.used += 1
        if replay := self._from_cache(key):
            self.cached += 1
        else:
            seed = int(digest(key, str(self._seed), self._trajectory.session), 16) >> 33  # fits any language's integer
            self._running += 1
            replay = await self._from_runner(job, ReplayRequest(prefix, action, seed, bill))
            self._running -= 1
            # A failure is not kept: its cause, such as an outage, may be gone the next time.
            if self._cache and replay.error is None:
                self._cache.save_replay(self._trajectory.session, self._scope, key, replay.model_dump_json())
        if replay.error is None:
            self._durations.append(replay.seconds)
        else:
            self.failed += 1
        self.purse.close(bill, self._cost(replay, prefix), has_outcome=replay.error is None)
        return replay

    def _cost(self, replay: Replay, prefix: int) -> float | None:
        """Under a cap, a replay that does not tell its cost is not free, even if it failed."""
        if replay.cost_usd is not None or not self._budget.usd:
            return replay.cost_usd
        if self._likely_costs:
            return self._likely_costs[prefix]
        if replay.error is None:
            raise UserError("A budget in dollars needs `cost_usd` in the runner's answers, or a priced log.")
        return self.purse.mean or None

    def _from_cache(self, key: str) -> Replay | None:
        with suppress(KeyError, ValidationError):  # a newer stallwatch may have written it
            replay = Replay.model_validate_json(self._saved[key])
            if replay.inputs.items() <= self._inputs.items():
                return replay
        return None

    async def _from_runner(self, job: Job, request: ReplayRequest) -> Replay:
        began = time.monotonic()
        try:
            answer = await self._in_time(asyncio.ensure_future(job(request)), began)
        except ReplayFailed as failure:
            cost = failure.cost_usd if request.bill.usd is None else request.bill.usd
            return Replay(error=excerpt(without_secrets(str(failure)), _QUOTED), cost_usd=cost)
        taken = [ToolCall(tool=step.tool, args=without_secrets(step.args)) for step in answer.steps[:KEPT_ACTIONS]]
        if not self._has_answered:
            # A file that its first replay changes is the runner's output, such as its log, and no part of it.
            self._inputs = {file: state for file, state in self._inputs.items() if _state(Path(file)) == state}
            self._has_answered = True
        fields = answer.model_dump(exclude={"steps"})
        if request.bill.usd is not None:
            fields["cost_usd"] = request.bill.usd
        fields["difference"] = answer.difference and excerpt(without_secrets(answer.difference), _QUOTED)
        fields["caveats"] = [excerpt(without_secrets(caveat), _QUOTED) for caveat in answer.caveats[:KEPT_CAVEATS]]
        return Replay(**fields, actions=taken, seconds=time.monotonic() - began, inputs=self._inputs)

    async def _in_time(self, answer: asyncio.Future[ReplayResult], began: float) -> ReplayResult:
        """The timeout is looked at again every second, since the other jobs' replays change it."""
        try:
            while not answer.done():
                timeout = self._timeout()
                left = began + timeout - time.monotonic()
                if left <= 0:
                    raise ReplayFailed(f"no answer within {timeout:.3g} s; --timeout sets how long to wait")
                if self._budget.seconds and self.elapsed >= self._budget.seconds:
                    raise ReplayFailed("the budget of time ran out")
                await asyncio.wait([answer], timeout=min(left, 1))
            return answer.result()
        finally:
            if answer.cancel():
                await asyncio.wait([answer])

    def _timeout(self) -> float:
        if self._budget.timeout or len(self._durations) < TIMED_ENOUGH:
            return self._budget.timeout or FIRST_TIMEOUT
        return max(LEAST_TIMEOUT, TIMEOUT_FACTOR * max(self._durations))


def _likely_left(replays: int, share: float) -> float:
    """How many more fit in a limit of which these replays have taken that share."""
    return LIKELY_SHARE * max(1, replays) * (1 - share) / share


def _scope(trajectory: Trajectory, runner: Runner, seed: int) -> str:
    """The name under which replays are cached. The log's content is part of it, since two logs may bear one id."""
    steps = without_secrets([[step.call.tool, step.call.args, step.output] for step in trajectory.steps])
    whole = json.dumps([runner.identity, seed, steps, without_secrets([text for _, text in trajectory.prompts])])
    return hashlib.sha256(whole.encode()).hexdigest()


def _state(file: Path) -> str:
    try:
        status = file.stat()
        if status.st_size > _READ_WHOLE:
            return f"{status.st_mtime_ns} {status.st_size}"
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:
        return "unreadable"
