"""Actions to try in place of a logged one: the user's, those of replays that did well, and files left unopened."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import sqrt
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from stallwatch.batch.attribution.action_level import Mentions
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Samples
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.batch.secrets import is_whole
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.text import excerpt, json_text

FROM_EACH_SOURCE = 3
CLEAR_GAIN = 0.5  # a standard error
Source = Literal["user", "replay", "output", "oracle"]

_NUMBERED = re.compile(r"\s*(?:step[ =]?)?(-?\d{1,9})(?:\s*[=:,]\s*|\s+)(?:action=)?(.*)", re.DOTALL)
_TOOL_AND_ARGS = re.compile(r"([\w.-]+)[ :=]\s*(\{.*\})", re.DOTALL)


@dataclass(frozen=True)
class Alternative:
    """An action to force at a step, in place of the logged one."""

    step: int | None
    """None: wherever it helps most."""
    action: ToolCall
    source: Source = "user"
    rank: int = field(default=0, compare=False, repr=False)
    """Among those of its source, where 0 is the likeliest to help."""

    @property
    def arm(self) -> Arm:
        assert self.step is not None
        return Arm(self.step - 1, self.action)


def parse(text: str, trajectory: Trajectory) -> list[Alternative]:
    """What `--alternative` takes: [STEP=]COMMAND, [STEP=]JSON, or a file of JSON.

    >>> from stallwatch.batch.runs.trajectory import LoggedStep
    >>> trajectory = Trajectory("s", [LoggedStep(ToolCall(tool="exec_command", args={"cmd": "ls"}))])
    >>> parse("1=cat a.py", trajectory)
    [Alternative(step=1, action=ToolCall(tool='exec_command', args={'cmd': 'cat a.py'}), source='user')]
    """
    step = None
    rest = text.strip()
    if numbered := _NUMBERED.fullmatch(text):
        step = int(numbered[1])
        rest = numbered[2].strip()
    try:
        found = list(_read(rest, step, trajectory))
        for alternative in found:
            if alternative.step is not None and not 1 <= alternative.step <= len(trajectory.steps):
                raise ValueError(f"the session has steps 1 to {len(trajectory.steps)}")
    except ValueError as error:
        raise UserError(f"--alternative {excerpt(text, 60)}: {_cause_of(error)}.") from None
    return found


def _cause_of(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    return first_cause(error) if isinstance(error, ValidationError) else str(error)


def _read(text: str, step: int | None, trajectory: Trajectory) -> Iterator[Alternative]:
    if text.startswith("@") or (text.endswith((".json", ".jsonl")) and os.path.isfile(text)):
        content = json_text(Path(text.removeprefix("@")).read_bytes())
        documents = content.split("\n") if text.endswith(".jsonl") else [content]
        for document in documents:
            if document.strip():
                yield from _from_json(json.loads(document), step, trajectory)
    elif re.match(r"\{(?!\s+\w)|\[\s*\{", text):  # but not a shell's `{ a; b; }` or `[ -f a ]`
        yield from _from_json(json.loads(text), step, trajectory)
    elif not text or text.isdigit():
        raise ValueError("give the step and the action, as in 3='cat app.py'")
    else:
        yield Alternative(step, _from_words(text, trajectory))


def _from_words(text: str, trajectory: Trajectory) -> ToolCall:
    if call := _TOOL_AND_ARGS.fullmatch(text):
        with suppress(ValueError):  # then it is a command, such as `cat {a,b}`
            if args := json.loads(call[2]):
                return ToolCall(tool=call[1], args=args)
    return trajectory.shell(re.sub(rf"^(?i:bash|{re.escape(trajectory.shell('').tool)}):\s*", "", text))


def _from_json(value: Any, step: Any, trajectory: Trajectory) -> Iterator[Alternative]:
    if isinstance(value, list):
        for item in value:
            yield from _from_json(item, step, trajectory)
        return
    if isinstance(value, dict):
        step = value.get("step", step)
        if value and all(name.isdigit() for name in value):
            for number, action in value.items():
                yield from _from_json(action, int(number), trajectory)
            return
        if "action" in value:
            value = value["action"]
        elif "tool" not in value:
            value = value.get("command", value)
    if step is not None and type(step) is not int:
        raise ValueError("`step` must be a whole number")
    yield Alternative(step, trajectory.shell(value) if isinstance(value, str) else ToolCall.model_validate(value))


def unopened(trajectory: Trajectory, gold: Sequence[str]) -> list[Alternative]:
    """At each step, a look at each file that recent outputs had named, or that the real fix changed."""
    mentions = Mentions()
    found = []
    for number, step in enumerate(trajectory.steps, 1):
        mentions.begin(step)
        sources: dict[Source, Sequence[str]] = {"oracle": gold, "output": mentions.recent()}
        mentions.end(step)
        for source, paths in sources.items():
            looks = [trajectory.shell(f"cat {shlex.quote(path)}") for path in paths if path not in mentions.opened]
            found += [Alternative(number, look, source, rank) for rank, look in enumerate(looks[:FROM_EACH_SOURCE])]
    return found


def did_well(trajectory: Trajectory, samples: Samples, expected: Sequence[float]) -> list[ToolCall]:
    """Actions that the log lacks, and whose replays did clearly better than others from the same prefix."""
    gains: dict[ToolCall, list[float]] = defaultdict(list)
    for arm, replays in samples.items():
        for replay in replays:
            if arm.action is None and replay.outcome is not None:
                for action in dict.fromkeys(replay.actions):
                    gains[action].append(replay.outcome - expected[arm.prefix])
    logged = {step.call for step in trajectory.steps}
    scores = {action: sum(gain) / sqrt(len(gain)) for action, gain in gains.items() if action not in logged}
    clear = [action for action, score in scores.items() if score > CLEAR_GAIN and is_whole(action.key)]
    return sorted(clear, key=lambda action: -scores[action])[:FROM_EACH_SOURCE]
