"""Copilot CLI's tool results, which its log and its hooks tell alike."""

import re

from stallwatch.monitor.sources.readers.base import Json

_GUIDANCE = re.compile(r'\n\nTool "[^"\n]{1,200}" succeeded\. Additional guidance from postToolUse hooks:\n')
_EXIT = re.compile(r"\n?<(?:shellId: \S{1,100} completed|exited) with exit code (-?\d{1,10})>\Z")
_SHELL_ID = re.compile(r"(?<=shellId: )[\w-]{1,100}")
_LONGEST_TAIL = 400
_SHELL_TOOLS = ("bash", "powershell", "local_shell")
_HOOK_REFUSALS = ("Denied by preToolUse hook", "Permission denied by a PermissionRequest hook")
_STATUS_BY_CODE = {"denied": "blocked", "rejected": "declined", "aborted": "cancelled", "cancelled": "cancelled"}


def success(tool: str, text: str) -> Json:
    r"""To Copilot CLI, a command that exits with an error has succeeded. Each command gets a shell of a new number.

    >>> success("bash", "no rule\n<shellId: 7 completed with exit code 2>")
    {'output': 'no rule', 'exit_code': 2}
    """
    text = _GUIDANCE.split(text, maxsplit=1)[0]
    if not tool.endswith(_SHELL_TOOLS):
        return {"output": text, "status": "ok"}
    if ending := _EXIT.search(text, max(0, len(text) - _LONGEST_TAIL)):
        return {"output": text[: ending.start()], "exit_code": int(ending[1])}
    return {"output": _SHELL_ID.sub("…", text)}  # it still runs


def failure(text: str, code: str | None = None) -> Json:
    status = "blocked" if text.startswith(_HOOK_REFUSALS) else _STATUS_BY_CODE.get(code or "", "error")
    return {"output": text, "status": status}
