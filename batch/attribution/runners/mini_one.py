"""Goes on with a run of mini-swe-agent 1, in which each reply holds one command in a fenced block.

Its loop is a few lines and no longer changes, and all its wording is in the trajectory. So it is run here, and that
version need not be installed beside the present one.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayRequest, TakenStep
from stallwatch.batch.attribution.runners.box import Box
from stallwatch.batch.attribution.runners.chat import Chat
from stallwatch.batch.attribution.runners.mini_log import Json
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.operations.programs import SUBMIT_MARKS
from stallwatch.monitor.sources.readers.base import text_of

STOCK_PATTERN = r"```bash\s*\n(.*?)\n```"
# It finds the same. A block that is never closed takes the rest, so the search is linear.
_FENCED = re.compile(r"```bash[^\S\n]*+\n(.*?)(\n```|\Z)", re.DOTALL)
_TEMPLATES = SandboxedEnvironment(undefined=jinja2.StrictUndefined)  # they come from the log


class _AgentSettings(BaseModel):
    """The earliest trajectories lack these. The defaults have the shape of the stock ones."""

    action_observation_template: str = (
        "<returncode>{{ output.returncode }}</returncode>\n<output>\n{{ output.output[:5000] }}"
        "{% if output.output | length > 10000 %}\n[…]\n{% endif %}{{ output.output[5000:][-5000:] }}</output>"
    )
    format_error_template: str = "Give exactly one command in a bash block. Your reply had {{ actions | length }}."
    timeout_template: str = "The command ran out of time, and was ended. Its output began:\n{{ output[:5000] }}"
    step_limit: int = 0
    cost_limit: float = 0


class _EnvironmentSettings(BaseModel):
    env: dict[str, object] = {}
    timeout: float = 60


class _ModelSettings(BaseModel):
    model_kwargs: Json = {}


class Settings(BaseModel):
    """Those of the run's settings that a replay follows. A log is untrusted, so none names code or an address."""

    agent: _AgentSettings = _AgentSettings()
    environment: _EnvironmentSettings = _EnvironmentSettings()
    model: _ModelSettings = _ModelSettings()


class Finished(NamedTuple):
    """What came of a replay in the sandbox."""

    restored: list[str | None]
    """What each step of the prefix gave this time."""
    steps: list[TakenStep]
    last_words: str


class _Ran(NamedTuple):
    output: str
    observation: str | None
    """What the model is told. None once it has submitted."""


@dataclass(frozen=True)
class RunOfMiniOne:
    """A trajectory, with each step's command and the end of its messages."""

    messages: list[Json]
    commands: list[str | None]
    """None for one that never ran."""
    ends: list[int]
    """For each prefix, the number of messages that the model had then."""
    settings: Settings
    cost_usd: float

    @classmethod
    def of(cls, trajectory: Trajectory, logged: Sequence[Json], config: Json) -> "RunOfMiniOne":
        """Raises ValueError or LookupError if these are not the messages of that trajectory."""
        messages = [{"role": message["role"], "content": text_of(message["content"])} for message in logged]
        settings = Settings.model_validate(config)
        replies = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        commands: list[str | None] = []
        ends = [replies[0]]
        for step in trajectory.steps:
            # The id of an event begins with the number of its message, from 1.
            ends.append(int(step.result.id.partition(".")[0]) if step.result else len(messages))
            reply = messages[ends[-1] - 2]
            if step.output is None:
                commands.append(None)
            elif reply["role"] == "assistant":
                commands.append(_commands(reply["content"])[0])
            else:
                raise ValueError
        return cls(messages, commands, ends, settings, trajectory.cost_usd or 0)

    def spent_before(self, prefix: int) -> float:
        """Each request pays for all before it, so late ones cost more."""
        return self.cost_usd * (prefix / max(1, len(self.commands))) ** 2


@dataclass
class MiniOne:
    """The agent of one replay."""

    run: RunOfMiniOne
    box: Box
    shell: Sequence[str]
    chat: Chat
    most_turns: int
    _steps: list[TakenStep] = field(default_factory=list)

    async def replay(self, request: ReplayRequest, forced: str | None) -> Finished:
        commands = self.run.commands[: request.prefix]
        restored = [None if command is None else await self._execute(command) for command in commands]
        messages = self.run.messages[: self.run.ends[request.prefix]]
        last = restored[-1] if restored else None
        if last and last.observation is None:
            submission = last.output
        else:
            submission = await self._go_on(messages, request, forced)
        said = [message["content"] for message in messages if message["role"] == "assistant"]
        return Finished([ran and ran.output for ran in restored], self._steps, "\n".join([*said[-1:], submission]))

    async def _go_on(self, messages: list[Json], request: ReplayRequest, forced: str | None) -> str:
        """Adds to the messages, and gives what the agent submits."""
        settings = self.run.settings
        money = (settings.agent.cost_limit or float("inf")) - self.run.spent_before(request.prefix)
        asked = sum(message["role"] == "assistant" for message in messages)
        for turn in range(asked, settings.agent.step_limit or self.most_turns):
            if forced is not None:
                reply = f"```bash\n{forced}\n```"
                commands = [forced]
                forced = None
            elif (request.bill.usd or 0) >= money:
                break
            else:
                sampling = settings.model.model_kwargs | {"seed": (request.seed + turn) % 2**31}
                reply = await self.chat.reply(messages, sampling)
                commands = _commands(reply)
            messages.append({"role": "assistant", "content": reply})
            if len(commands) != 1:
                messages.append(
                    {"role": "user", "content": self._render(settings.agent.format_error_template, actions=commands)}
                )
                continue
            ran = await self._execute(commands[0])
            self._steps.append(TakenStep(tool="bash", args={"command": commands[0]}, output=ran.output))
            if ran.observation is None:
                return ran.output
            messages.append({"role": "user", "content": ran.observation})
        return ""

    async def _execute(self, command: str) -> _Ran:
        settings = self.run.settings
        variables = [f"{name}={value}" for name, value in settings.environment.env.items()]
        wrapped = shlex.join(["exec", "env", "--", *variables, *self.shell, command])
        status, written = await self.box.run(wrapped, seconds=settings.environment.timeout)
        output = written.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")  # as Python reads text
        if status is None:
            observation = self._render(settings.agent.timeout_template, action={"action": command}, output=output)
            return _Ran(f"The command timed out.\n{output}", observation)
        first_line, _, rest = output.lstrip().partition("\n")
        if status == 0 and first_line.strip() in SUBMIT_MARKS:
            return _Ran(rest, None)
        result = {"output": output, "returncode": status, "action": command}
        return _Ran(output, self._render(settings.agent.action_observation_template, output=result))

    def _render(self, template: str, **variables: object) -> str:
        try:
            return _TEMPLATES.from_string(template).render(variables)
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise ReplayFailed(f"a template of the trajectory cannot be used: {error}") from None


def _commands(reply: str) -> list[str]:
    return [command.strip() for command, closing in _FENCED.findall(reply) if closing]
