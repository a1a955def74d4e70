"""Any command that speaks the runner protocol. It is the user's own, and is not sandboxed.

It is started once for each job, and anew after a crash, a timeout or a line that is no JSON. An answer without
`cost_usd` is counted at the estimate.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from stallwatch.batch.attribution.protocol import Job, ReplayFailed, ReplayRequest, ReplayResult
from stallwatch.batch.attribution.runners.processes import LineServer, line_servers
from stallwatch.batch.models.errors import AccountError, account_fault
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.text import excerpt

# These differ from one terminal or login to the next, and would keep a crashed attribution from resuming.
_OF_THE_TERMINAL = re.compile(
    r"_|SHLVL|(?:OLD)?PWD|COLUMNS|LINES|DISPLAY|STY|WINDOW(?:ID)?|COLORTERM|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM"
    r"|(?:TERM|SSH_|TMUX|XDG_SESSION|DBUS_|ITERM_|KITTY_|WT_|VSCODE_|GNOME_TERMINAL|KONSOLE_|ALACRITTY_|WEZTERM_).*"
)


class CommandRunner:
    """A runner that asks the user's command for each replay, a line of JSON each way."""

    def __init__(self, trajectory: Trajectory, command: str) -> None:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise UserError(f"--runner: {str(error).lower()}.") from None
        if not words:
            raise UserError("--runner is empty.")
        self._session = trajectory.session
        self._command = command
        self._steps = [step.call.model_dump() | {"output": step.output or ""} for step in trajectory.steps]
        # What a command does also depends on its folder, its environment and the files that it names.
        variables = sorted(item for item in os.environ.items() if not _OF_THE_TERMINAL.fullmatch(item[0]))
        self.identity = json.dumps([command, os.getcwd(), variables])
        names = [shutil.which(words[0]) or "", *words, *(word.partition("=")[2] for word in words)]
        names += [value for _, value in variables]
        self.files = [Path(name) for name in map(_expanded, names) if os.path.isfile(name)]

    @asynccontextmanager
    async def jobs(self, count: int) -> AsyncIterator[Sequence[Job]]:
        async with line_servers(count, ["/bin/sh", "-c", self._command]) as servers:
            yield [partial(self._replay, server) for server in servers]

    async def _replay(self, server: LineServer, request: ReplayRequest) -> ReplayResult:
        asked: dict[str, object] = {
            "session": self._session,
            "prefix": self._steps[: request.prefix],
            "action": request.action.model_dump() if request.action else None,
            "seed": request.seed,
        }
        if request.bill.max_usd is not None:
            asked["max_usd"] = request.bill.max_usd
        try:
            answer = await server.ask(asked)
        except ReplayFailed as failure:
            said = excerpt(without_secrets(str(failure)), 300).rstrip(".")
            if fault := account_fault(said):
                raise AccountError(f"Stopped, because {fault}. The runner said: {said}.") from None
            raise
        try:
            return ReplayResult.model_validate({name: value for name, value in answer.items() if value is not None})
        except ValidationError as error:
            raise ReplayFailed(f"in the runner's answer, {first_cause(error)}") from None


def _expanded(name: str) -> str:
    return os.path.expanduser(os.path.expandvars(name))
