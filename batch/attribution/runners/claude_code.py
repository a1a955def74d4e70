"""Resumes Claude Code in the sandbox, with its own `--resume`. It reaches the relay through a socket."""

import shutil
from pathlib import Path

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayResult
from stallwatch.batch.attribution.runners.box import OURS, Mount, scratch_folder
from stallwatch.batch.attribution.runners.conversations.claude_code import Transcript
from stallwatch.batch.attribution.runners.conversations.cutting import Json, as_lines, records_in
from stallwatch.batch.attribution.runners.processes import finish, last_line
from stallwatch.batch.attribution.runners.relay.anthropic import Messages
from stallwatch.batch.attribution.runners.relay.dialect import RESUMING_PROMPT
from stallwatch.batch.attribution.runners.relay.server import Script, SocketRelay
from stallwatch.batch.attribution.runners.resumed import ResumingRunner, steps_in
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError

_PROGRAM = OURS / "claude"
_RELAY = OURS / "relay"
_HOME = OURS / "home"
_TOOLS = "Agent,Bash,Edit,Monitor,NotebookEdit,Read,Skill,Task,Write"
_VARIABLES = (
    f"ANTHROPIC_UNIX_SOCKET={_RELAY}/socket",
    "ANTHROPIC_BASE_URL=http://localhost",
    "ANTHROPIC_API_KEY=none",
    f"CLAUDE_CONFIG_DIR={_HOME}",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
    "CLAUDE_CODE_MAX_RETRIES=4",
    "IS_SANDBOX=1",  # or it would not let root go without permission prompts
)


class ClaudeCodeRunner(ResumingRunner):
    """The built-in runner `claude-code`."""

    harness = "claude-code"
    api = "anthropic"
    dialect = Messages()

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        self._transcript = Transcript(trajectory)
        super().__init__(trajectory, setup, self._transcript)

    def _find_program(self) -> Path:
        program = shutil.which(self._setup.harness or "claude")
        if not program:
            raise UserError("Claude Code was not found: install it, or give its `claude` with --harness.")
        return Path(program).resolve()

    async def _resume(self, prefix: int, script: Script) -> ReplayResult:
        log = f"{self._transcript.session}.jsonl"
        with (
            scratch_folder() as home,
            scratch_folder() as folder,
            SocketRelay(folder / "socket", self._program, script) as relay,
        ):
            mounts = Mount(self._program, _PROGRAM), Mount(folder, _RELAY), Mount(home, _HOME, writable=True)
            async with self._stage.fresh(prefix, *mounts) as box:
                (home / log).write_bytes(as_lines(self._log_after(prefix)))
                command = [*box.inside(), *self._command(log)]
                _, output = await relay.serve_during(box.within_limits(finish(command)))
                # Warnings stand between the records.
                records = [
                    one for one in records_in(output.decode(errors="replace")) if not one.get("parent_tool_use_id")
                ]
                end = _ending(records, output)
                if not relay.was_asked:
                    raise ReplayFailed("Claude Code ended without asking the model")
                answer = await self._stage.answer(box, prefix, steps_in(records), end.get("result") or "")
        return answer.model_copy(update={"cost_usd": end.get("total_cost_usd")})

    def _command(self, log: str) -> list[str]:
        # The mode changes what the model is told, so it is not bypassed unless it was.
        mode = "bypassPermissions" if self._trajectory.facts.get("skips_permissions") else "default"
        options = [
            "--print",
            f"--resume={_HOME / log}",
            "--output-format=stream-json",
            "--verbose",
            f"--permission-mode={mode}",
            f"--allowedTools={_TOOLS}",
            f"--model={self._endpoint.model}",
            "--strict-mcp-config",
        ]
        if effort := self._transcript.effort:
            options.append(f"--effort={effort}")
        return ["env", *_VARIABLES, str(_PROGRAM), *options, "--", RESUMING_PROMPT]


def _ending(records: list[Json], output: bytes) -> Json:
    end = next((record for record in reversed(records) if record.get("type") == "result"), None)
    if end is None:
        raise ReplayFailed(f"Claude Code did not finish: {last_line(output)}")
    if end.get("is_error"):
        cause = end.get("result") or next(iter(end.get("errors") or ()), None) or end.get("subtype")
        raise ReplayFailed(f"Claude Code: {cause}", end.get("total_cost_usd"))
    return end
