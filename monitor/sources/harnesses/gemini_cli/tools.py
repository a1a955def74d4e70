"""Gemini CLI's tool results, which its chat files and its hooks tell alike."""

import json
import re
from typing import Any

from stallwatch.monitor.sources.readers.base import Json

_SAVED_TO = re.compile(r"\AOutput too large\..*\n")
_UNTRUSTED = re.compile(r"<untrusted_context[^>\n]{0,200}>\n(.*)\n</untrusted_context>", re.DOTALL)
_SHELL_HEAD = re.compile(r"(?:Command: (?s:.*?)\n)?Output: ")
# Older versions write every line, with `(none)`. Newer ones leave out an exit code of 0.
_SHELL_TAIL = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (?:(?P<code>-?\d{1,10})|\(none\)))?"
    r"(?:\nSignal: (?:\(none\)|(?P<signal>\w+)))?(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\Z"
)
_LONGEST_TAIL = 1000
_NOT_FAILURES = {
    "declined": re.compile(r"\[Operation Cancelled\] (?:Reason: )?User (?:denied|did not allow)"),
    "cancelled": re.compile(r"\[Operation Cancelled\]"),
    "blocked": re.compile(r"Tool execution (?:blocked|denied by policy|for .{1,200} denied by policy)"),
}


def parts_text(parts: Any) -> str:
    """Text, a part or a list of either. Thoughts, calls and pictures are left out."""
    if isinstance(parts, list):
        return "\n".join(filter(None, map(parts_text, parts)))
    if isinstance(parts, dict):
        return "" if parts.get("thought") else parts_text(parts.get("text"))
    return "" if parts is None else str(parts)


def response_text(response: Json) -> str:
    """What a `functionResponse` tells the model."""
    answer = response.get("error") or response.get("output", response)
    return answer if isinstance(answer, str) else json.dumps(answer)


def result_of(tool: str, text: str, failed: bool) -> Json:
    r"""A result's fields. To Gemini CLI, a command that exits with an error has not `failed`.

    >>> result_of("run_shell_command", "Output: no rule\nExit Code: 2\nProcess Group PGID: 67", failed=False)
    {'output': 'no rule', 'exit_code': 2}
    """
    if text.endswith("</hook_context>"):
        text = text.partition("\n\n<hook_context>")[0]
    text = _SAVED_TO.sub("", text)
    if wrapped := _UNTRUSTED.fullmatch(text):
        text = wrapped[1]
    if failed:
        status = next((status for status, start in _NOT_FAILURES.items() if start.match(text)), "error")
        return {"output": text, "status": status}
    if tool != "run_shell_command":
        return {"output": text, "status": "ok"}
    return _shell_result(text)


def _shell_result(text: str) -> Json:
    head = _SHELL_HEAD.match(text)
    tail = head and _SHELL_TAIL.search(text, max(head.end(), len(text) - _LONGEST_TAIL))
    if not (head and tail):  # timed out, or moved to the background
        return {"output": text}
    output = text[head.end() : tail.start()]
    ending = {"status": "error"} if tail["signal"] else {"exit_code": int(tail["code"] or 0)}
    return {"output": "" if output == "(empty)" else output, **ending}
