"""What Claude Code's results and prompts mean. Its logs and its hooks carry the same texts, and so do Qoder's."""

import re
from typing import Any

from stallwatch.monitor.sources.readers.base import Json, text_of

QUESTIONS = ("AskUserQuestion", "ExitPlanMode")
"""Tools whose result is a person's answer."""
INTERRUPTED = "[Request interrupted by user"

# Prompts that no person wrote.
_HARNESS_TEXT = (
    "<system-reminder>",
    "<local-command-",
    "<bash-std",
    "<task-notification>",
    "<agent-notification>",
    "<ide_",
    "Stop hook feedback",
)
# Prompts from other agents, from tasks in the background and from hooks.
_MACHINE_TEXT = (
    "<task-notification>",
    "<agent-notification>",
    "<teammate-message",
    "<cross-session-message",
    "<scheduled-task",
    "Another Claude session sent a message",
    "Stop hook feedback",
)
_SUMMARY = "This session is being continued from a previous conversation"
# `is_error` is also set where the agent did nothing wrong.
_NOT_FAILURES = {
    "declined": re.compile(
        r"The user doesn't want to|\[Request interrupted by user|Permission for this tool use was denied"
    ),
    "cancelled": re.compile(r"Sibling tool call errored|Cancelled: parallel tool call"),
    "blocked": re.compile(r"Permission to use |PreToolUse:|Claude requested permissions to "),
}
# Newer versions also say why a tool did not run.
_DENIALS = {
    "user-rejected": "declined",
    "interrupted": "declined",
    "cancelled": "cancelled",
    "permission-rule": "blocked",
    "automode-blocked": "blocked",
}
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})(?:\n|$)")
_NO_OUTPUT = re.compile(r"\(\w+ completed with no output\)")
_SAVED_TO = re.compile(r" Full output saved to: .*")
_AGENT_TRAILER = re.compile(
    r"\nagentId: \w{1,64} \((?:for resuming|use SendMessage)[^\n]{0,300}(?:\n<usage>[^<]{0,300}</usage>)?\Z"
)


def prompt(text: str, injected: bool = False, summary: bool = False, author: str | None = None) -> Json:
    if text.startswith(INTERRUPTED):
        return {"type": "interruption"}
    if text.startswith("<command-name>/exit<"):
        return {"type": "end", "reason": "exit"}
    if summary or (injected and text.startswith(_SUMMARY)):
        return {"type": "message", "role": "summary", "text": text}
    role = "harness" if injected or text.startswith(_HARNESS_TEXT) else "user"
    return {
        "type": "message",
        "role": role,
        "text": text,
        "author": author_of(text, author if role == "user" else None),
    }


def author_of(text: str, stated: str | None) -> str | None:
    return "machine" if text.startswith(_MACHINE_TEXT) else stated


def result(call_id: str | None, content: Any, failed: bool, denial: str | None = None) -> Json:
    output = _unwrapped(text_of(content))
    event: Json = {"type": "result", "call_id": call_id, "output": output, "status": "ok"}
    if failed:
        event["status"] = _why_not_run(output) or _DENIALS.get(denial or "", "error")
        if exited := _EXIT_CODE.match(output):
            event |= {"exit_code": int(exited[1]), "output": output[exited.end() :]}
    return event


def reads_as_failure(text: str) -> bool:
    """For a source that has no `is_error`."""
    return bool(text.startswith("<tool_use_error>") or _EXIT_CODE.match(text) or _why_not_run(text))


def handed_back(detail: Any, root: str) -> Json:
    """What the structured result of a call that started a sub-agent adds: its session, and its own words."""
    if not isinstance(detail, dict) or not detail.get("agentId"):
        return {}
    words = {"output": text_of(detail["content"]).rstrip()} if detail.get("content") else {}
    return {"child": f"{root}:{detail['agentId']}", **words}


def without_reminders(output: str) -> str:
    """Takes off the reminders at its end, unless one is all that there is."""
    end = len(output.rstrip())
    while output.endswith("</system-reminder>", 0, end):
        start = output.rfind("<system-reminder>", 0, end)
        if start <= 0:
            break
        end = start
        while end and output[end - 1].isspace():
            end -= 1
    return output[:end]


def _why_not_run(output: str) -> str | None:
    return next((status for status, start in _NOT_FAILURES.items() if start.match(output)), None)


def _unwrapped(output: str) -> str:
    """Takes off what the harness put around a result, which would make equal results look different."""
    output = without_reminders(output)
    if _NO_OUTPUT.fullmatch(output):
        return ""
    if output.startswith("<persisted-output>"):
        return _SAVED_TO.sub("", output, count=1)
    return _AGENT_TRAILER.sub("", output).removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
