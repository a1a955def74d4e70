"""Qwen Code's tool results, which its chat files, printed output and hooks tell alike."""

import re

from stallwatch.monitor.events import MARK
from stallwatch.monitor.sources.readers.base import Json, without_nudge

_SHELL_HEAD = re.compile(r"(?:Command: (?s:.*?)\n)??Directory: .*\nOutput: ")
_DECLINED = re.compile(r"\[Operation Cancelled\] Reason: User did not allow")
_CANCELLED = re.compile(r"\[Operation Cancelled\]|Command was cancelled by user|Tool call cancelled")
_BLOCKED = re.compile(rf"{re.escape(MARK)}|Qwen Code requires permission to use")


def result_of(tool: str, text: str, failed: bool, error_type: str | None = None) -> Json:
    r"""A result's fields. Only newer versions say that a command which exits with an error has `failed`.

    >>> text = "Command: make\nDirectory: (root)\nOutput: no rule\nError: (none)\nExit Code: 2\nSignal: (none)"
    >>> result_of("run_shell_command", text, failed=False)
    {'output': 'no rule', 'exit_code': 2}
    """
    text = without_nudge(text)
    if tool == "run_shell_command" and (result := _shell_result(text)):
        return result
    if _DECLINED.match(text):
        return {"output": text, "status": "declined"}
    if _CANCELLED.match(text):
        return {"output": text, "status": "cancelled"}
    if failed and (error_type == "execution_denied" or _BLOCKED.match(text)):
        return {"output": text, "status": "blocked"}
    return {"output": text, "status": "error" if failed else "ok"}


def _shell_result(text: str) -> Json | None:
    """None for a command that timed out, or runs in the background."""
    head = _SHELL_HEAD.match(text)
    body, has_code, tail = text[head.end() :].rpartition("\nExit Code: ") if head else ("", "", "")
    if not has_code:
        return None
    output, _, error = body.rpartition("\nError: ")
    shown = "\n".join(part for part in (output, error) if part not in ("(empty)", "(none)"))
    code = re.match(r"-?\d{1,10}", tail)
    return {"output": shown, "exit_code": int(code[0])} if code else {"output": shown, "status": "error"}
