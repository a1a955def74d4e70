"""Uses a call as the context of its result, and a file's name as the context of what is written to it."""

from __future__ import annotations

from stallwatch.client.redact.exposure import Exposure, of_call, of_named_files
from stallwatch.client.redact.printed import describes
from stallwatch.client.redact.redactor import Redactor
from stallwatch.client.redact.scanning import word_set

TYPE_CHECKING = False  # importing `typing` would slow a hook call that spools
if TYPE_CHECKING:
    from typing import Any

REMEMBERED = 10_000  # calls that print secrets; no other is kept
_DEEPEST = 70  # the intake refuses what is nested further

_CONTENTS = word_set(
    "content contents text file_text old_string new_string oldString newString old_str new_str edits",
    "old_text new_text oldText newText diff streamContent fileText",
)
_ANSWERS = ("tool_response", "error", "output", "metadata")


class Calls:
    """Remembers which calls print secrets, since a result comes later, as an event of its own.

    >>> from stallwatch.client.redact import without_digests
    >>> calls = Calls(Redactor(b"key"))
    >>> _ = calls.redact({"type": "call", "session": "s", "call_id": "1", "args": {"command": "gh auth token"}})
    >>> without_digests(calls.redact({"type": "result", "session": "s", "call_id": "1", "output": "a1b2c3"})["output"])
    '[secret]'
    """

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._by_id: dict[tuple[str, str], Exposure] = {}
        self._batches: dict[tuple[str, str], _Batch] = {}

    def redact(self, event: dict[str, Any]) -> dict[str, Any]:
        """A standard event without the secrets that only its call reveals. Give it all events, in their order."""
        kind = event.get("type")
        if kind not in ("call", "result"):
            return event
        args = event.get("args")
        exposure = of_call(event.get("tool"), args)
        if exposure:
            event = event | {"args": _written(self._redactor, args)}
        if kind == "call":
            self._note_call(event, exposure)
            return event
        exposure |= self._recall(event)
        if exposure and isinstance(output := event.get("output"), str):
            return event | {"output": self._redactor.exposed(output, exposure)}
        return event

    def _note_call(self, call: dict[str, Any], exposure: Exposure) -> None:
        sender = _key(call, "origin")
        batch = self._batches.get(sender)
        if batch and batch.is_answered:
            self._batches.pop(sender, None)
            batch = None
        if exposure:
            _put(self._batches, sender, _Batch(exposure | batch.exposure if batch else exposure))
            if call.get("call_id"):
                _put(self._by_id, _key(call, "call_id"), exposure)
        elif self._by_id and call.get("args") and not str(call.get("origin")).startswith("otlp"):
            # Some agents use an id again. OTLP may only have left out what made the call a secret's.
            self._by_id.pop(_key(call, "call_id"), None)

    def _recall(self, result: dict[str, Any]) -> Exposure:
        batch = self._batches.get(_key(result, "origin"))
        if batch:
            batch.is_answered = True
        if result.get("call_id"):
            return self._by_id.get(_key(result, "call_id"), Exposure.NONE)
        return batch.exposure if batch and not result.get("args") else Exposure.NONE


class _Batch:
    """A sender's latest calls, made without a result between them. A result that names no call may answer any."""

    def __init__(self, exposure: Exposure) -> None:
        self.exposure = exposure
        self.is_answered = False


def _key(event: dict[str, Any], field: str) -> tuple[str, str]:
    return str(event.get("session"))[:256], str(event.get(field))[:256]


def _put(table: dict[tuple[str, str], Any], key: tuple[str, str], value: object) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > REMEMBERED:
        for oldest in list(table)[: REMEMBERED // 10]:  # a copy, since other threads use the table too
            table.pop(oldest, None)


def redact_by_context(redactor: Redactor, payload: Any) -> Any:
    """A JSON value without the secrets that a call or a path within it reveals. A hook's payload is such a value."""
    if isinstance(payload, list):
        return [redact_by_context(redactor, item) for item in payload]
    if not isinstance(payload, dict):
        return payload
    clean = {name: redact_by_context(redactor, item) for name, item in _written(redactor, payload).items()}
    tool = payload.get("tool_name")
    args = payload.get("tool_input") or payload.get("input")
    if isinstance(args, dict) and "callID" in args:  # OpenCode
        tool = args.get("tool")
        args = args.get("args")
    if exposure := of_call(tool, args):
        clean |= {name: _strings(redactor, clean[name], exposure) for name in _ANSWERS if name in clean}
    return clean


def _written(redactor: Redactor, args: Any) -> Any:
    if not isinstance(args, dict) or not (exposure := of_named_files(args)):
        return args
    return {name: _strings(redactor, item, exposure) if name in _CONTENTS else item for name, item in args.items()}


def _strings(redactor: Redactor, value: Any, exposure: Exposure, depth: int = _DEEPEST) -> Any:
    if isinstance(value, str):
        return redactor.exposed(value, exposure)
    if isinstance(value, list) and depth:
        return [_strings(redactor, item, exposure, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {
            key: item if describes(key) else _strings(redactor, item, exposure, depth - 1)
            for key, item in value.items()
        }
    return value
