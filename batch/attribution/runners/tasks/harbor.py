"""A Harbor task is a folder:

task.toml                    may name a published image
environment/Dockerfile       otherwise builds it
tests/test.sh                is copied to /tests once the agent has finished, and writes a reward to /logs/verifier

A trial's config.json says where its task is.
"""

import asyncio
import glob
import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import ClassVar

from pydantic import BaseModel

from stallwatch.batch.attribution.runners.box import Box, copy_files
from stallwatch.batch.attribution.runners.task import Task
from stallwatch.batch.attribution.runners.tasks.files import parsed, text_of, validated
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError

_TESTS = PurePath("/tests")
_REWARDS = PurePath("/logs/verifier")
_CACHE = "~/.cache/harbor/tasks"
_WORKDIR = re.compile(r"(?im)^[ \t]*(?:WORKDIR[ \t]+[\"']?([^\s\"']+)|FROM\b)")
_HOST_VARIABLE = re.compile(r"\$\{\w{1,200}(?::-([^}$]*))?\}")


class _Environment(BaseModel):
    docker_image: str | None = None
    workdir: str | None = None
    env: dict[str, str] = {}


class _Verifier(BaseModel):
    timeout_sec: float = 600
    env: dict[str, str] = {}


class _Config(BaseModel):
    environment: _Environment = _Environment()
    verifier: _Verifier = _Verifier()
    steps: list[object] | None = None


class _Source(BaseModel):
    path: str | None = None
    git_url: str | None = None
    name: str | None = None
    ref: str | None = None
    download_dir: str | None = None


class _Trial(BaseModel):
    trial_name: str
    task: _Source


@dataclass(frozen=True)
class HarborGrader:
    """Runs a task's tests as Harbor does. The outcome is the reward."""

    command: ClassVar[str] = "the task's tests/test.sh"
    tests: Path
    digest: str
    seconds: float
    variables: tuple[tuple[str, str], ...]

    async def grade(self, box: Box) -> tuple[float, int | None, bytes]:
        for folder in (_TESTS, _REWARDS):
            await asyncio.to_thread(box.empty, folder)
        await asyncio.to_thread(copy_files, self.tests, box.folder_at(_TESTS))
        words = ["env", *(f"{name}={value}" for name, value in self.variables), str(_TESTS / "test.sh")]
        script = f"chmod +x {_TESTS}/test.sh; {shlex.join(words)}"
        status, output = await box.run(script, seconds=self.seconds)
        _, reward = await box.run(f"cat {_REWARDS}/reward.json 2>/dev/null || cat {_REWARDS}/reward.txt", seconds=60)
        return _outcome(reward), status, output


def harbor_task(trajectory: Trajectory, given: Path | None) -> Task | None:
    """`given` is the task's folder, or the one that holds it."""
    source = Path(trajectory.facts.get("source") or "")
    name = PurePosixPath(trajectory.facts.get("task") or "").name
    if given:
        folders = [given.parent if given.name == "task.toml" else given, given / name, given / "tasks" / name]
    else:
        folders = [folder for agent in source.parents if agent.name == "agent" for folder in _of_trial(agent.parent)]
    found = next((folder for folder in folders if os.path.isfile(folder / "task.toml")), None)
    return _read(found.resolve()) if found else None


def _of_trial(trial: Path) -> Iterator[Path]:
    file = trial / "config.json"
    try:
        task = validated(_Trial, parsed(file), file).task
    except UserError:
        return  # it is no trial
    cache = Path(task.download_dir or _CACHE).expanduser()
    if task.path and not task.git_url:
        # A relative path starts where Harbor was run, which is usually above its jobs.
        yield from (folder / os.path.expanduser(task.path) for folder in trial.absolute().parents)
        return
    if task.name:
        version = task.ref.removeprefix("sha256:") if task.ref and task.ref.startswith("sha256:") else None
        package = f"{glob.escape(task.name.strip('/'))}/{glob.escape(version) if version else '*'}"
        patterns = [package, f"packages/{package}"]
    else:
        patterns = [f"*/{glob.escape(PurePosixPath(task.path or '-').name)}"]
    versions = {cache / name for one in patterns for name in glob.glob(one, root_dir=cache)}
    if len(versions) == 1:  # among several, only the user can tell
        yield from versions


def _read(folder: Path) -> Task:
    file = folder / "task.toml"
    config = validated(_Config, parsed(file), file)
    context = folder / "environment"
    if config.steps:
        raise UserError(f"{folder} is a task of several steps, whose earlier ones cannot be restored.")
    if any(context.glob("docker-compose.y*ml")):
        raise UserError(f"{folder} is a task with a compose file, and the sandbox is a single container.")
    tests = folder / "tests"
    grader = None
    if (tests / "test.sh").is_file():
        grader = HarborGrader(tests, _digest(tests), config.verifier.timeout_sec, _variables(config.verifier.env))
    dockerfile = context / "Dockerfile"
    is_built = dockerfile.is_file() and not config.environment.docker_image
    workdir = config.environment.workdir or (_workdir(text_of(dockerfile)) if dockerfile.is_file() else None)
    return Task(
        image=f"localhost/stallwatch-task:{_digest(context)}" if is_built else config.environment.docker_image,
        context=context if is_built else None,
        top=PurePath(workdir) if workdir and workdir.startswith("/") and workdir.strip("/") else None,
        grader=grader,
        folders=(_TESTS, _REWARDS),
        variables=_variables(config.environment.env),
    )


def _workdir(dockerfile: str) -> str | None:
    r"""That of its last stage, if it is spelled out.

    >>> _workdir("FROM a\nWORKDIR /build\nFROM b\nWORKDIR /app\nWORKDIR src\n")
    '/app/src'
    """
    folder = ""
    for name in _WORKDIR.findall(dockerfile):
        folder = name and os.path.join(folder, name)
    return folder if folder and "$" not in folder else None


def _variables(values: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """One that Harbor would take from the user's environment gets its default, or nothing."""
    return tuple((name, _HOST_VARIABLE.sub(r"\1", value)) for name, value in values.items())


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        whole.update(os.fsencode(file.relative_to(folder)))
        with file.open("rb") as content:
            whole.update(hashlib.file_digest(content, "sha256").digest())
    return whole.hexdigest()[:16]


def _outcome(written: bytes) -> float:
    """Of several rewards, the one named `reward` counts, or else the lowest. None at all is a failure.

    >>> [_outcome(text) for text in (b"1", b'{"reward": 0.5, "style": 0}', b'{"a": 1, "b": 0}', b"cat: not found")]
    [1.0, 0.5, 0.0, 0.0]
    """
    with suppress(ValueError, TypeError, RecursionError, OverflowError):
        reward = json.loads(written) if written.lstrip().startswith(b"{") else float(written)
        if isinstance(reward, dict):
            reward = reward["reward"] if "reward" in reward else min(reward.values())
        return min(1.0, max(0.0, float(reward)))
    return 0.0
