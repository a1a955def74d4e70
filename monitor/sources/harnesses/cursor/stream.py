"""Reads what Cursor's command line prints with `--output-format stream-json`."""

import json
import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.readers.base import Json, api_error, first, message, text_of, workplace
from stallwatch.monitor.sources.readers.provider import arguments_of
from stallwatch.monitor.text import digest

REMEMBERED = 256  # calls that wait for a result
_ENDING = "ToolCall"
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHELL_ARGUMENTS = ("command", "workingDirectory", "timeout", "isBackground", "description")
_IDS = ("toolCallId", "conversationId", "requestId")  # among the arguments, where they would make each call differ
_STATUS_BY_OUTCOME = {"success": "ok", "rejected": "declined", "permissionDenied": "blocked"}


class CursorStream:
    """The lines of one run. Each call is told when it starts, and again with its result."""

    name: ClassVar[str] = "Cursor stream"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._position = ""
        self._model: str | None = None
        self._started: Recent[str, bool] = Recent(REMEMBERED)

    @staticmethod
    def recognises(record: Json) -> bool:
        """It begins like Claude Code's stream, which lists its tools."""
        if record.get("subtype") == "init":
            return record.get("apiKeySource") in ("env", "flag", "login") and "tools" not in record
        return record.get("type") == "tool_call" and {"session_id", "call_id", "tool_call"} <= record.keys()

    def read(self, record: Json) -> Iterator[Json]:
        translate = getattr(self, f"_on_{record.get('type')}", None)
        if translate is None:
            return
        envelope = {"v": 1, "origin": "stream", "session": record["session_id"], "time": record.get("timestamp_ms")}
        if not self._position:
            facts = {"harness": "cursor", "source": self._source, "headless": True}
            yield {"id": "stream", **envelope, "type": "session", **facts}
        # Lines have no ids, and a resumed session may go on in another file. So a position is all that led to it.
        self._position = digest(self._position, repr(record))
        for number, event in enumerate(translate(record)):
            yield {"id": f"{self._position}.{number}", **envelope, **event}

    def _on_system(self, record: Json) -> Iterator[Json]:
        if record.get("subtype") == "init":
            self._model = record.get("model")
            yield {"type": "session", "model": self._model, **workplace(record.get("cwd"))}

    def _on_user(self, record: Json) -> Iterator[Json]:
        yield message("user", text_of(record["message"]["content"]), author="machine")

    def _on_assistant(self, record: Json) -> Iterator[Json]:
        is_fragment = "timestamp_ms" in record and "model_call_id" not in record  # the whole text follows
        text = text_of(record["message"]["content"])
        if text.strip() and not is_fragment:
            yield message("agent", text, reply=record.get("model_call_id"))

    def _on_tool_call(self, record: Json) -> Iterator[Json]:
        id = record["call_id"]
        tool, body = _tool_in(record["tool_call"])
        is_completed = record["subtype"] == "completed"
        kind, outcome = _outcome_in(body) if is_completed else ("", {})
        # Only its result shows what an edit has replaced.
        if id not in self._started and (is_completed or tool != "edit"):
            self._started.swap(id, True)
            yield {"type": "call", "call_id": id, "reply": record.get("model_call_id"), **_call(tool, body, outcome)}
        if is_completed:
            self._started.pop(id, None)
            yield {"type": "result", "call_id": id, **_result(tool, kind, outcome)}

    def _on_result(self, record: Json) -> Iterator[Json]:
        if usage := record.get("usage"):
            yield {
                "type": "usage",
                "total": True,
                "model": self._model,
                "input": usage.get("inputTokens"),
                "output": usage.get("outputTokens"),
                "cache_read": usage.get("cacheReadTokens"),
                "cache_write": usage.get("cacheWriteTokens"),
            }
        if record.get("is_error"):
            yield api_error(first(record, "error", "result"))
        yield {"type": "end", "reason": record.get("subtype")}


def _tool_in(call: Json) -> tuple[str, Json]:
    """
    >>> _tool_in({"webSearchToolCall": {}})
    ('web_search', {})
    """
    if function := call.get("function"):
        return function["name"], {**function, "args": function.get("arguments")}
    [name, *_] = (name for name in call if name.endswith(_ENDING))
    return _CAPITAL.sub("_", name.removesuffix(_ENDING)).lower(), call[name]


def _outcome_in(body: Json) -> tuple[str, Json]:
    """A result has one object, whose key says how the call has ended."""
    result = body.get("result") or {}
    outcomes = ((kind, value) for kind, value in result.items() if isinstance(value, dict) and kind != "sandboxPolicy")
    return next(outcomes, ("", {}))


def _call(tool: str, body: Json, outcome: Json) -> Json:
    args = {name: value for name, value in arguments_of(body.get("args")).items() if name not in _IDS}
    match tool, outcome:
        case "shell", _:
            args = {name: args[name] for name in _SHELL_ARGUMENTS if args.get(name)}
        case "mcp", _:
            return {"tool": args.get("name") or args.get("toolName") or tool, "args": args.get("args") or {}}
        case "edit", {"afterFullFileContent": str(after)}:
            old, new = _replacement(outcome.get("beforeFullFileContent") or "", after)
            args = {"path": args.get("path") or outcome.get("path"), "old_string": old, "new_string": new}
    return {"tool": tool, "args": args}


def _replacement(before: str, after: str) -> tuple[str, str]:
    r"""The lines that differ, with as many around them as it takes to find them only once.

    >>> _replacement("a\nb\nc\n", "a\nx\nc\n")
    ('b\n', 'x\n')
    """
    old = before.splitlines(keepends=True)
    new = after.splitlines(keepends=True)
    head = len(commonprefix([old, new]))
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))
    context = 0
    while True:
        start = max(0, head - context)
        kept = max(0, tail - context)
        text = "".join(old[start : len(old) - kept])
        if text == before or (text and before.find(text) == before.rfind(text)):
            return text, "".join(new[start : len(new) - kept])
        context = 2 * context or 1


def _result(tool: str, kind: str, outcome: Json) -> Json:
    if not kind:
        return {}
    if tool == "shell" and kind in ("success", "failure"):
        output = outcome.get("interleavedOutput") or outcome.get("stdout", "") + outcome.get("stderr", "")
        if outcome.get("aborted"):
            return {"output": output, "status": "cancelled"}
        return {"output": output, "exit_code": outcome.get("exitCode") or int(kind == "failure")}
    if tool == "task" and kind == "success":
        outcome = {"content": (outcome.get("conversationSteps") or [])[-1:]}  # the sub-agent's answer
    shown = first(outcome, "content", "modelVisibleError", "errorMessage", "error", "reason", "message", "diffString")
    status = "error" if outcome.get("isError") else _STATUS_BY_OUTCOME.get(kind, "error")
    if shown is None:
        shown = outcome if status == "ok" else {kind: outcome}
    return {"output": _text(shown), "status": status}


def _text(value: object) -> str:
    match value:
        case str():
            return value
        case list():
            return "\n".join(map(_text, value))
        case {"text": inner} | {"assistantMessage": inner}:
            return _text(inner)
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
