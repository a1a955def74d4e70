"""Replaces the secrets in the lines of a log, without knowing its format.

Most secrets show in the text itself. Others are known only by the call that printed them, such as `cat .env`, and its
result may come many lines later. Every format has a call as an object with a name and arguments, and ties the result
to it by an id. So the ids of such calls are remembered, and what stands beside one of them is taken for its result.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from stallwatch.client import cutting
from stallwatch.client.redact import Redactor, named_fields, named_items, redact_by_context
from stallwatch.client.redact.exposure import Exposure, of_call
from stallwatch.client.redact.printed import describes
from stallwatch.client.transport import json_object

REMEMBERED = 1000  # calls that print secrets
KEPT_AT_EACH_END = 32_000  # characters of a text, in a line that is too long to be sent whole

DAMAGED = b"damaged"  # the monitor reports it as it would the line itself

_TOOL_NAMES = ("name", "tool", "toolName", "tool_name")
_ARGUMENTS = ("input", "arguments", "args", "action", "parameters")
_RESULT = re.compile(
    r"(?i)(?:output|content|contents|text|result|response|std(?:out|err)|error|preview|display|diff|patch|metadata"
    r"|details|original_?file|(?:old|new)_?string)$"
)
# What tells about a result, and is needed to read it.
_STRUCTURE = re.compile(r"(?i)role|tool|tool_?name|cmd|cwd|workdir|time(?:stamp)?|model|source|subtype")
_ID = re.compile(r"(?:^|_)(?:id|uuid)$|[a-z](?:Id|ID|Uuid)$")
_RESULTS_BESIDE = ("toolUseResult", "tool_use_result")  # Claude Code's, which lie outside the object with the id
_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[\s\ufeff]*")


class LineRedactor:
    """The redactor of one log. Give it all lines, in their order."""

    def __init__(self, key: str, exposing_calls: dict[str, int]) -> None:
        """It keeps `exposing_calls` up to date, which is all that it remembers."""
        self._redactor = Redactor(key.encode(errors="replace"))
        self._calls = exposing_calls
        self._is_long = False
        self._found_in_record = Exposure.NONE

    def redacted(self, line: bytes) -> Iterator[bytes]:
        """A line for each JSON value in it. What is damaged cannot be redacted, so a word stands for it."""
        self._is_long = len(line) > cutting.MAX_BYTES
        try:
            for record in _values_in(line.decode(errors="replace")):
                self._found_in_record = Exposure.NONE
                yield json.dumps(self._value("", record, Exposure.NONE, False)).encode()
        except (ValueError, RecursionError):
            yield DAMAGED

    def _value(self, name: str, value: Any, exposure: Exposure, is_result: bool) -> Any:
        """`exposure` is that of the call which the value belongs to, and `is_result` says that the call printed it."""
        if isinstance(value, str):
            return self._text(name, value, exposure if is_result else Exposure.NONE)
        if isinstance(value, list):
            return [self._value(own, item, exposure, is_result) for own, item in named_items(name, value)]
        if not isinstance(value, dict):
            return value
        exposure |= self._exposure_of(value)
        self._found_in_record |= exposure
        clean = {}
        for key, own, item in named_fields(name, value):
            if key in _ARGUMENTS:
                item = self._arguments(own, item)
            elif key in _RESULTS_BESIDE:
                item = self._value(own, item, self._found_in_record, True)
            else:
                item = self._value(own, item, exposure, bool(exposure) and _holds_result(key, is_result))
            clean[self._redactor.text(key)] = item
        return clean

    def _arguments(self, name: str, arguments: Any) -> Any:
        """Some formats have them as JSON within a text."""
        parsed = _parsed(arguments)
        clean = self._value(name, redact_by_context(self._redactor, parsed), Exposure.NONE, False)
        if parsed is arguments:
            return clean
        return arguments if clean == parsed else json.dumps(clean)

    def _text(self, name: str, text: str, exposure: Exposure) -> str:
        if name == "output" and isinstance(wrapped := _parsed(text), dict) and "output" in wrapped:
            clean = self._value(name, wrapped, exposure, bool(exposure))
            return text if clean == wrapped else json.dumps(clean)
        if self._is_long:
            text = cutting.cut(text, KEPT_AT_EACH_END, self._redactor.text)
        text = self._redactor.field(name, text)
        return self._redactor.exposed(text, exposure) if exposure else text

    def _exposure_of(self, fields: dict[str, Any]) -> Exposure:
        """Of the call that this object is, or names."""
        ids = [id for key, id in fields.items() if isinstance(id, str) and _is_id(key)]
        if not ids:
            return Exposure.NONE
        call = _call_in(fields)
        if call and (exposure := of_call(*call)):
            for id in ids:
                if id in _own_ids(fields):
                    self._remember(id, exposure)
            return exposure
        found = Exposure.NONE
        for id in ids:
            found |= Exposure(self._calls.get(id, 0))
        return found

    def _remember(self, id: str, exposure: Exposure) -> None:
        self._calls.pop(id, None)
        self._calls[id] = exposure.value
        if len(self._calls) > REMEMBERED:
            del self._calls[next(iter(self._calls))]


def _call_in(fields: dict[str, Any]) -> tuple[object, object] | None:
    """The tool and the arguments, if the object is a call. They may lie one level down."""
    tool = next((fields[name] for name in _TOOL_NAMES if name in fields), None)
    for holder in (fields, fields.get("function"), fields.get("state")):
        if isinstance(holder, dict):
            for name in _ARGUMENTS:
                if name in holder:
                    arguments = _parsed(holder[name])
                    return holder.get("name", tool), {"input": arguments} if isinstance(arguments, str) else arguments
    return (tool, fields) if "command" in fields else None


def _own_ids(call: dict[str, Any]) -> list[object]:
    """Not those of its session or turn, which other calls have too."""
    return [id for key, id in call.items() if key == "id" or "call" in key.lower() or "tool" in key.lower()]


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return json_object(value.encode(errors="replace")) or value
    return value


def _values_in(text: str) -> Iterator[Any]:
    """A harness sometimes writes two on a line. Raises ValueError at what is damaged."""
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = _DECODER.raw_decode(text, space.end())
        if not isinstance(value, dict | list):
            raise ValueError("no record")  # noqa: TRY004
        yield value


@lru_cache(maxsize=1024)
def _is_id(key: str) -> bool:
    return _ID.search(key[-20:]) is not None


def _holds_result(key: str, is_within_one: bool) -> bool:
    if is_within_one:
        return not (describes(key) or _STRUCTURE.fullmatch(key) or _is_id(key))
    return _RESULT.search(key[-20:]) is not None
