"""Runs a logged command again, and says whether it went as it did in the log."""

import os
import shlex
from dataclasses import dataclass
from typing import Literal

from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.plans import Rerun, has_terminal, keeps_its_folder
from stallwatch.batch.attribution.restoring.trees import read_text
from stallwatch.batch.attribution.runners.box import Box
from stallwatch.batch.recap.errors.error import not_installed
from stallwatch.batch.secrets import as_logged, without_secrets
from stallwatch.client.cutting import cut
from stallwatch.monitor import events
from stallwatch.monitor.steps.results import ParsedResult, parse_result
from stallwatch.monitor.text import digest

USUAL_SECONDS = 300  # for a command whose time the log does not give
SPARE_SECONDS = 30
SLOWER = 5  # times as long as in the log
UNFINISHED_SECONDS = 10  # for one that did not end in the log either, as a server
_KEPT = 7000  # characters at each end of an output
_NO_FOLDER = 125


@dataclass(frozen=True)
class Ran:
    """How a command went this time."""

    script: str
    """With all that it needs to be run once more."""
    fault: Literal["failed", "succeeded", "unfinished"] | None = None
    """What it did here and not in the log; or that the log does not show its end."""
    why: str = ""
    lacks_program: bool = False


class Shells:
    """The shells of a session's agents. Some keep their folder or their variables from one command to the next."""

    def __init__(self, box: Box, seconds: float | None) -> None:
        self._box = box
        self._seconds = seconds
        self._folders: dict[str, str] = {}

    def folder_of(self, call: Call) -> str:
        own = call.agent.facts.get("cwd") if call.is_by_helper else None
        return self._folders.get(call.agent.session) or (own if own and own.startswith("/") else str(self._box.cwd))

    async def run(self, call: Call, plan: Rerun) -> Ran:
        notes = f".shell-{digest(call.agent.session)}"
        # Python would take a cached module for current if its file had changed within a second.
        lines = ["export PYTHONDONTWRITEBYTECODE=1"]
        if has_terminal(call):
            lines.append(f". /tmp/{notes}.env 2>/dev/null; trap 'pwd >/tmp/{notes}; export -p >/tmp/{notes}.env' EXIT")
        elif keeps_its_folder(call):
            lines.append(f"trap '[ $? = 0 ] && pwd >/tmp/{notes}' EXIT")
        lines += [f"cd {shlex.quote(plan.cwd)} || exit {_NO_FOLDER}", plan.script]
        script = "\n".join(lines)
        is_finished = _is_finished(call)
        status, output = await self._box.run(script, self._box.top, self._limit(call, is_finished))
        self._note_folder(call, notes)
        if not is_finished or (status is None and not _has_status(call)):
            return Ran(script, "unfinished", "the log does not show how far it got")
        return _compared(call, plan, script, status, cut(output.decode(errors="replace"), _KEPT, str))

    def _limit(self, call: Call, is_finished: bool) -> float:
        began, ended = call.logged.time, call.ended
        took = ended - began if began and ended else 0
        if not is_finished:
            return max(UNFINISHED_SECONDS, min(took, self._seconds or USUAL_SECONDS))
        return self._seconds or (min(SPARE_SECONDS + SLOWER * took, 6 * USUAL_SECONDS) if took else USUAL_SECONDS)

    def _note_folder(self, call: Call, notes: str) -> None:
        file = self._box.scratch / notes
        folder = None if file.is_symlink() else (read_text(file) or "").removesuffix("\n")
        if folder and folder.startswith("/") and "\0" not in folder:
            # Claude Code goes back when a command has left the folder in which it was started.
            may_stay = has_terminal(call) or os.path.join(folder, "").startswith(os.path.join(self._box.cwd, ""))
            self._folders[call.agent.session] = folder if may_stay else ""


def _is_finished(call: Call) -> bool:
    result = call.logged.result
    if result is None or any(call.args.get(name) in (True, "true") for name in ("run_in_background", "is_background")):
        return False
    ends = f"{(result.output or '')[:200]}\n{(result.output or '')[-200:]}".lower()
    return not (result.status == "error" and "command timed out" in ends)


def _has_status(call: Call) -> bool:
    """Codex gives none for a command that is still running when it answers."""
    result = call.logged.result
    return result is not None and (result.status is not None or result.exit_code is not None)


def _compared(call: Call, plan: Rerun, script: str, status: int | None, output: str) -> Ran:
    """A pipe hides an exit status, and some logs have none. So the outputs are read too."""
    logged = call.logged.result
    assert logged
    if status is None:
        return Ran(script, "failed", "it did not end in time")
    then = parse_result(logged, plan.action)
    now = _parsed(call, plan, status, output)
    is_lacking = lacks_program(output) and not lacks_program(logged.output or "")
    has_other_status = then.status is not None and (then.status == "ok") != (status == 0)
    if is_lacking or (status != 0 if has_other_status else now.failure and not then.failure):
        said = f" ({now.headline})" if now.headline else ""
        return Ran(script, "failed", f"it failed in the sandbox{said}, and not so in the log", is_lacking)
    if has_other_status or (then.failure and not now.failure):
        return Ran(script, "succeeded", "it succeeded in the sandbox, and failed in the log")
    return Ran(script)


def _parsed(call: Call, plan: Rerun, status: int, output: str) -> ParsedResult:
    clean = without_secrets(as_logged(call.logged.call.tool, call.logged.call.args, output))
    return parse_result(events.Result.model_construct(output=clean, exit_code=status), plan.action)


def lacks_program(output: str) -> bool:
    return any(not_installed(line[:400]) for line in output[-2000:].splitlines())
