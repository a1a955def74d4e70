"""Harbor's jobs. Each trial is a folder:

result.json                  the task, the rewards and any exception, written when the trial ends
config.json                  written when it starts
exception.txt
verifier/reward.txt          or reward.json
agent/                       the logs, often the same run in several formats
steps/NAME/agent/            instead, in a multi-step trial

A multi-step trial has the reward that Harbor gave the whole. As a run, its steps, tokens and cost are added up, and its
scorecard is that of its longest part.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from statistics import fmean
from typing import Any

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from stallwatch.monitor import run_tags
from stallwatch.streams.logs.results.listing import ListedRun, read_as, saved_at

FULL_REWARD = 1 - 1e-9  # a weighted sum of full marks may fall short of 1 by rounding
Rewards = dict[str, FiniteFloat]


class _Verified(BaseModel):
    rewards: Rewards | None = None


class _Graded(BaseModel):
    verifier_result: _Verified | None = None
    exception_info: Any = None

    @property
    def reward(self) -> float | None:
        return _one_reward(self.verifier_result.rewards) if self.verifier_result else None


class _Model(BaseModel):
    name: str | None = None


class _Agent(BaseModel):
    name: str | None = None
    model_info: _Model | None = None


class _TrialResult(_Graded):
    task_name: str
    trial_name: str | None = None
    agent_info: _Agent | None = None
    started_at: datetime | None = None
    step_results: list[_Graded] | None = None
    reward_valid: bool | None = None
    """False where an exception, such as an outage of the model's API, voids the reward."""


class _Task(BaseModel):
    name: str | None = None
    path: str | None = None


class _TrialConfig(BaseModel):
    trial_name: str
    task: _Task


class _JobResult(BaseModel):
    n_total_trials: int


_RESULT = TypeAdapter(_TrialResult)
_CONFIG = TypeAdapter(_TrialConfig)
_JOB = TypeAdapter(_JobResult)
_REWARDS = TypeAdapter(Rewards)
_REWARD = TypeAdapter(FiniteFloat)


@dataclass(frozen=True)
class HarborTrial:
    """One attempt of an agent at a Harbor task."""

    folder: Path
    listing: ListedRun
    agent: str | None
    """As `harness/model`."""
    started: datetime | None

    def listing_of(self, log: Path) -> ListedRun:
        match log.relative_to(self.folder).parts:
            case ("steps", step, _, *_):
                return replace(self.listing, tags=self.listing.tags | {run_tags.TRIAL_STEP: step})
            case _:
                return self.listing


class Trials:
    """The Harbor trials to which some files belong."""

    def __init__(self, files: Iterable[Path], say: Callable[[str], None]) -> None:
        folders = {folder for file in files for folder in _possible_trials(file)}
        trials = (_read_trial(folder, say) for folder in sorted(folders))
        self._trials = {trial.folder: trial for trial in trials if trial}

    def __iter__(self) -> Iterator[HarborTrial]:
        return iter(self._trials.values())

    def around(self, path: Path) -> HarborTrial | None:
        return next((self._trials[folder] for folder in (path, *path.parents) if folder in self._trials), None)

    def is_result(self, file: Path) -> bool:
        if any(folder in self._trials for folder in _trials_described_by(file)):
            return True
        return file.name == "result.json" and read_as(_JOB, file) is not None


def _trials_described_by(file: Path) -> Iterator[Path]:
    if file.name in ("result.json", "config.json", "exception.txt"):
        yield file.parent
    elif file.name in ("reward.txt", "reward.json") and file.parent.name == "verifier":
        yield _trial_above(file.parent)


def _possible_trials(file: Path) -> Iterator[Path]:
    yield from _trials_described_by(file)
    yield from (_trial_above(folder) for folder in file.parents if folder.name == "agent")


def _trial_above(folder: Path) -> Path:
    """Of a folder `agent` or `verifier`."""
    owner = folder.parent
    return owner.parent.parent if owner.parent.name == "steps" else owner


def _read_trial(folder: Path, say: Callable[[str], None]) -> HarborTrial | None:
    file = folder / "result.json"
    result = read_as(_RESULT, file)
    if result and not result.model_fields_set & {"trial_name", "verifier_result", "exception_info"}:
        result = None  # another program's
    config = read_as(_CONFIG, folder / "config.json")
    written = _written_reward(folder / "verifier")
    if not result and not config and written is None:
        return None
    if not result and os.path.exists(file):
        say(f"{file}: not a result of Harbor's, so the trial is judged by its other files.")
    reward = _final_reward(result) if result else None
    if reward is None:
        reward = written
    if reward is None and os.path.exists(folder / "exception.txt"):
        reward = 0
    tags = {run_tags.TRIAL: str(folder)}
    outcome = None
    if reward is not None:
        tags[run_tags.REWARD] = f"{reward:g}"
        outcome = "pass" if reward >= FULL_REWARD else "fail"
    task = result.task_name if result else _task_of(folder, config)
    listing = ListedRun(task=task, outcome=outcome, tags=tags, version=saved_at(file))
    return HarborTrial(folder, listing, _agent_of(result), result.started_at if result else None)


def _final_reward(result: _TrialResult) -> float | None:
    """A trial that an exception left without a valid reward earns 0. None if it was never verified."""
    steps = result.step_results or []
    reward = result.reward
    if reward is None and any(step.reward is not None for step in steps):
        reward = fmean(step.reward or 0 for step in steps)
    crashed = any(part.exception_info is not None for part in (result, *steps))
    if crashed and (reward is None or result.reward_valid is False):
        return 0
    return reward


def _one_reward(rewards: Rewards | None) -> float | None:
    """The one that Harbor names `reward`, or else the lowest, so that a pass needs them all."""
    return rewards.get("reward", min(rewards.values())) if rewards else None


def _written_reward(verifier: Path) -> float | None:
    reward = _one_reward(read_as(_REWARDS, verifier / "reward.json"))
    return read_as(_REWARD, verifier / "reward.txt") if reward is None else reward


def _task_of(folder: Path, config: _TrialConfig | None) -> str:
    """The folder's name is the last resort, since it cuts the task's at 32 characters."""
    named = config and (config.task.name or PureWindowsPath(config.task.path or "").name)
    return named or folder.name.rpartition("__")[0] or folder.name


def _agent_of(result: _TrialResult | None) -> str | None:
    if not result or not result.agent_info:
        return None
    agent = result.agent_info
    model = agent.model_info.name if agent.model_info else None
    return "/".join(filter(None, (agent.name, model))) or None
