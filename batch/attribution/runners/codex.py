"""Resumes Codex with its own `exec resume`, split in two as it allows.

Its `exec-server` runs the tools in the replay's sandbox, which has no network. The harness itself runs in a second
sandbox, which reaches the relay and cannot write the files. Two named pipes join them.
"""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path, PurePath

from stallwatch.batch.attribution.protocol import ReplayFailed, ReplayResult
from stallwatch.batch.attribution.runners.box import OURS, Box, Mount, scratch_folder
from stallwatch.batch.attribution.runners.bubblewrap import bubblewrap, confined
from stallwatch.batch.attribution.runners.conversations.codex import PROVIDER, Rollout
from stallwatch.batch.attribution.runners.conversations.cutting import Json, as_lines, records_in
from stallwatch.batch.attribution.runners.processes import finish, last_line
from stallwatch.batch.attribution.runners.relay.dialect import RESUMING_PROMPT
from stallwatch.batch.attribution.runners.relay.responses import Responses
from stallwatch.batch.attribution.runners.relay.server import PortRelay, Script
from stallwatch.batch.attribution.runners.resumed import ResumingRunner, steps_in
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError

_PACKAGE = OURS / "codex"
_HOME = OURS / "home"  # Codex installs its `apply_patch` command there, but not under /tmp
_MANIFEST = "codex-package.json"
_CODE_MODE_HOST = "codex-code-mode-host"
_BINARIES_OF_NPM = ("node_modules/@openai/codex-*/vendor/*/*/codex", "../codex-*/vendor/*/*/codex", "vendor/*/*/codex")
_DID_NOT_START = (2, 125, 126, 127)  # exit statuses: of unknown arguments, the engine and the shell
_JOIN = f": > {_HOME}/joined; cat {_HOME}/answers & exec cat > {_HOME}/orders"
_ENVIRONMENTS = f"""
default = "sandbox"
include_local = false

[[environments]]
id = "sandbox"
program = "/bin/sh"
args = ["-c", "{_JOIN}"]
initialize_timeout_sec = 120
"""


class CodexRunner(ResumingRunner):
    """The built-in runner `codex`."""

    harness = "codex"
    api = "openai"
    dialect = Responses()

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        self._rollout = Rollout(trajectory)
        super().__init__(trajectory, setup, self._rollout)
        bubblewrap()  # the harness needs it even beside an image
        self._package = _package_of(self._program)
        [own] = (mount for mount in self._package if self._program.is_relative_to(mount.outside))
        self._codex = str(own.inside / self._program.relative_to(own.outside))

    def _find_program(self) -> Path:
        """The binary itself, where npm has put a script in front of it."""
        found = shutil.which(self._setup.harness or "codex")
        if not found:
            raise UserError("Codex was not found: install it, or give its `codex` with --harness.")
        program = Path(found).resolve()
        if program.suffix != ".js":
            return program
        for binary in (binary for pattern in _BINARIES_OF_NPM for binary in program.parents[1].glob(pattern)):
            return binary.resolve()
        raise UserError(f"{program} has no binary of Codex beside it; give one with --harness.")

    async def _resume(self, prefix: int, script: Script) -> ReplayResult:
        with scratch_folder() as home_of_tools:
            async with self._stage.fresh(prefix, *self._package, Mount(home_of_tools, _HOME, writable=True)) as box:
                home = box.folder_at(_HOME)  # no command sees it, but so the harness counts towards the box's limits
                records = self._log_after(prefix)
                with PortRelay(script, partial(_refuse_unless_joined, home)) as relay:
                    log = self._furnish(home, relay, records)
                    size = log.stat().st_size
                    async with self._tools(box, home):
                        status, output = await relay.serve_during(box.within_limits(finish(self._command(box, home))))
                if status or not relay.was_asked:
                    raise ReplayFailed(f"Codex did not finish: {_cause(output)}")
                steps = steps_in([records[0], *records_in(log.read_bytes()[size:].decode(errors="replace"))])
                return await self._stage.answer(box, prefix, steps, _last_words(output))

    def _furnish(self, home: Path, relay: PortRelay, records: list[Json]) -> Path:
        """Gives the log."""
        provider = {"name": PROVIDER, "base_url": relay.url, "experimental_bearer_token": relay.key}
        settings = {
            "model_reasoning_effort": self._rollout.effort,
            "model_provider": PROVIDER,
            **{f"model_providers.{PROVIDER}.{name}": value for name, value in provider.items()},
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "features.plugins": False,  # or it would fetch their catalogue
        }
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value is not None]
        (home / "config.toml").write_text("".join(lines))
        (home / "environments.toml").write_text(_ENVIRONMENTS)
        log = home / "sessions/2000/01/01" / f"rollout-2000-01-01T00-00-00-{self._rollout.session}.jsonl"
        log.parent.mkdir(parents=True)
        log.write_bytes(as_lines(records))
        return log

    @asynccontextmanager
    async def _tools(self, box: Box, home: Path) -> AsyncIterator[None]:
        pipes = [str(home / name) for name in ("orders", "answers")]
        for pipe in pipes:
            os.mkfifo(pipe)
        server = [*box.inside(), "env", f"CODEX_HOME={_HOME}", self._codex, "exec-server", "--listen", "stdio"]
        joining = 'exec > "$2" < "$1"; shift 2; exec "$@"'
        running = asyncio.ensure_future(finish(["/bin/sh", "-c", joining, "sh", *pipes, *server]))
        try:
            yield
            if running.done() and (ended := running.result())[0] in _DID_NOT_START:
                raise ReplayFailed(f"Codex's tools did not start: {last_line(ended[1])}")
        finally:
            running.cancel()
            await asyncio.wait([running])

    def _command(self, box: Box, home: Path) -> list[str]:
        own = [Mount(home, _HOME, writable=True), Mount(home / "tmp", PurePath("/tmp"), writable=True)]
        (home / "tmp").mkdir()
        above = [] if box.cwd.is_relative_to(box.top) else [Mount(home / "tmp", box.cwd, writable=True)]
        sandbox = confined([*self._package, *own, *above, Mount(box.files, box.top)], home, "--share-net")
        options = ["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        options += [f"--model={self._endpoint.model}"]
        codex = [self._codex, "exec", *options, "resume", self._rollout.session, RESUMING_PROMPT]
        return [*sandbox, "--setenv", "CODEX_HOME", str(_HOME), "--chdir", str(box.cwd), "--", *codex]


def _refuse_unless_joined(home: Path) -> None:
    """An older Codex ignores the setting, and would run the commands beside itself."""
    if not (home / "joined").exists():
        raise UserError("This Codex cannot run its tools in another sandbox, as replays need; update it.")


def _package_of(program: Path) -> list[Mount]:
    """The program, with the helpers that it looks for beside itself."""
    if (program.parents[1] / _MANIFEST).is_file():
        return [Mount(program.parents[1], _PACKAGE)]
    files = filter(Path.is_file, (program, program.with_name(_CODE_MODE_HOST)))
    return [Mount(file, _PACKAGE / file.name) for file in files]


def _last_words(output: bytes) -> str:
    items = [record.get("item") or {} for record in records_in(output.decode(errors="replace"))]
    return next((str(item.get("text")) for item in reversed(items) if item.get("type") == "agent_message"), "")


def _cause(output: bytes) -> str:
    match records_in(last_line(output)):
        case [{"error": {"message": str(message)}} | {"message": str(message)}]:
            return message
    return last_line(output)
