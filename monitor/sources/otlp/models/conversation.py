"""A model request's messages as turns, from the shapes of OpenAI's and Anthropic's APIs and of the GenAI conventions.

Libraries mix these shapes, down to the parts of one message, so one reader takes them all.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from stallwatch.monitor.sources.readers.base import TEXT_BLOCKS, Json, first
from stallwatch.monitor.text import digest

_MODEL_ROLES = ("assistant", "model", "ai")
_CALL_PARTS = ("tool_call", "tool_use")
_RESULT_PARTS = ("tool_call_response", "tool_result")
_REASONING_PARTS = ("reasoning", "thinking")
_CALL_ITEMS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
)
_NO_ID = "call_0"


@dataclass(slots=True)
class ToolCall:
    """A call in a model's reply. Its `id` is empty where the telemetry does not tell it."""

    id: str
    tool: str
    arguments: Any


@dataclass(slots=True)
class ToolResult:
    """A tool's answer, as the model is given it."""

    id: str
    content: Any
    is_error: bool | None = None


@dataclass(slots=True)
class Turn:
    """What the model was given, and what it replied."""

    results: list[ToolResult] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    place: str = ""
    """Names the turn by the last call before it, so it stays the same when earlier turns are dropped."""

    @property
    def has_reply(self) -> bool:
        return bool(self.calls or self.words or self.reasoning)

    @property
    def call_ids(self) -> list[str]:
        return [call.id for call in self.calls if call.id]


class Conversation:
    """The turns of one request. The last has the request's own reply, as far as that is told."""

    def __init__(self, messages: Iterable[Json], reply: Iterable[Json], instructions: Any = None) -> None:
        self.rules: list[str] = [text_in(instructions)] if instructions else []
        self.turns = [Turn()]
        for message in messages:
            self._add(message)
        if self.last.has_reply:
            self.turns.append(Turn())
        for message in reply:
            _add_to_reply(self.last, message)
        _pair_by_order(self.turns)
        _make_ids_unique(self.turns)
        _name_places(self.turns)

    @property
    def last(self) -> Turn:
        return self.turns[-1]

    @property
    def history(self) -> list[Turn]:
        return self.turns[:-1]

    @property
    def opening(self) -> str:
        """A digest of the prompts that it begins with."""
        return digest(*self.turns[0].prompts)

    @property
    def is_chained(self) -> bool:
        """The provider keeps the history, so the request has results without their calls."""
        return len(self.turns) == 1 and bool(self.last.results)

    def _add(self, message: Json) -> None:
        role = message.get("role")
        kind = str(message.get("type"))
        if role in ("system", "developer"):
            self.rules.append(text_in(_content(message)))
        elif role in _MODEL_ROLES or kind == "reasoning" or kind in _CALL_ITEMS:
            _add_to_reply(self.last, message)
        elif role or kind.endswith("_call_output"):
            if self.last.has_reply:
                self.turns.append(Turn())
            _add_to_input(self.last, message)


def text_in(content: Any) -> str:
    """Text, or parts of any shape. A part that is no text is named with a digest, so two pictures differ.

    >>> text_in([{"type": "text", "content": "a"}, {"type": "input_text", "text": "b"}]), text_in({"n": 1})
    ('a\\nb', '{"n": 1}')
    """
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(part, str) or _is_part(part) for part in content):
        return "\n".join(filter(None, map(_text_of_part, content)))
    return json.dumps(content, ensure_ascii=False, sort_keys=True)


def _is_part(value: Any) -> bool:
    return isinstance(value, dict) and ("type" in value or "parts" in value)


def _text_of_part(part: str | Json) -> str:
    if isinstance(part, str):
        return part
    if "parts" in part:
        return text_in(part["parts"])
    if part["type"] in TEXT_BLOCKS:
        return text_in(first(part, "text", "content"))
    return f"[{part['type']} {digest(repr(part))}]"


def _content(message: Json) -> Any:
    return first(message, "parts", "content")


def _parts(message: Json) -> list[Json]:
    content = _content(message) or []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": str(part)} for part in parts]


def _add_to_input(turn: Turn, message: Json) -> None:
    if "role" not in message:  # an item of the Responses API
        turn.results.append(ToolResult(_id(message.get("call_id")), message.get("output")))
        return
    parts = _parts(message)
    results = [_result(part) for part in parts if part.get("type") in _RESULT_PARTS]
    if message["role"] in ("tool", "function"):
        turn.results += results or [ToolResult(_id(message.get("tool_call_id")), _content(message))]
        return
    turn.results += results
    if text := text_in([part for part in parts if part.get("type") not in _RESULT_PARTS]).strip():
        turn.prompts.append(text)


def _result(part: Json) -> ToolResult:
    content = first(part, "response", "result", "content")
    return ToolResult(_id(first(part, "tool_use_id", "id")), content, part.get("is_error"))


def _add_to_reply(turn: Turn, message: Json) -> None:
    turn.calls += _calls_in(message)
    thoughts = [message.get("reasoning_content"), message.get("summary")]
    for part in _parts(message):
        if part.get("type") in _REASONING_PARTS:
            thoughts.append(first(part, "thinking", "content", "text"))
        elif message.get("type") == "reasoning":
            thoughts.append([part])
        elif part.get("type") in TEXT_BLOCKS and (text := _text_of_part(part).strip()):
            turn.words.append(text)
    turn.reasoning += filter(None, map(text_in, thoughts))


def _calls_in(message: Json) -> Iterator[ToolCall]:
    if message.get("type") in _CALL_ITEMS:
        tool = str(message.get("name") or message["type"].removesuffix("_call"))
        yield ToolCall(_id(message.get("call_id")), tool, first(message, "arguments", "input", "action", "operation"))
        return
    entries = [part for part in _parts(message) if part.get("type") in _CALL_PARTS]
    legacy = [message["function_call"]] if message.get("function_call") else []
    for entry in entries or message.get("tool_calls") or legacy:
        function = entry.get("function") or entry.get("custom") or entry
        if function.get("name"):  # a limit on a span's attributes can cut a call in two
            yield ToolCall(_id(entry.get("id")), str(function["name"]), first(function, "arguments", "input", "args"))


def _id(value: Any) -> str:
    return str(value) if value else ""


def _pair_by_order(turns: list[Turn]) -> None:
    """Gives a call and its result one id where they have none, or where a library has told another for the call."""
    for asking, answering in pairwise(turns):
        common = set(asking.call_ids).intersection(result.id for result in answering.results)
        unpaired = [result for result in answering.results if result.id not in common]
        for call, result in zip((call for call in asking.calls if call.id not in common), unpaired, strict=False):
            call.id = result.id = result.id or call.id or _NO_ID


def _make_ids_unique(turns: list[Turn]) -> None:
    """Some servers number the calls of each reply anew."""
    times: Counter[str] = Counter()
    renamed: dict[str, list[str]] = {}
    for turn in turns:
        for result in turn.results:
            if renamed.get(result.id):
                result.id = renamed[result.id].pop()
        renamed = {}
        for call in turn.calls:
            if id := call.id:
                times[id] += 1
                call.id = id if times[id] == 1 else f"{id}#{times[id]}"
                renamed.setdefault(id, []).append(call.id)
        for ids in renamed.values():
            ids.reverse()


def _name_places(turns: list[Turn]) -> None:
    last_call = ""
    since = 0
    for turn in turns:
        if turn.results:
            last_call = turn.results[-1].id
            since = 0
        turn.place = f"{last_call}+{since}"
        since += 1
