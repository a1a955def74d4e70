"""What one record tells, in the same words for every convention."""

import re
from dataclasses import dataclass, field
from typing import Any

from stallwatch.monitor.sources.otlp.models.conversation import Conversation
from stallwatch.monitor.sources.otlp.wire import TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json

_INDEX = re.compile(r"\d{1,6}", re.ASCII)
MAX_NESTING = 16


@dataclass
class ModelRequest:
    """One request to a model, as far as the record shows it."""

    conversation: Conversation | None = None
    """None if the messages are withheld."""
    has_history: bool = True
    """False if only the reply is told."""
    tools: list[Json] = field(default_factory=list)
    reply_id: str | None = None
    model: str | None = None
    usage: Json | None = None
    has_stopped: bool = False
    """The model has ended its turn, which a span may tell though it lacks the reply."""
    twin: str | None = None
    """Names the request, where its history and its reply are in two spans."""
    has_item_ids: bool = False
    """The reply's calls have other ids than their results will have."""

    @property
    def is_an_agents(self) -> bool:
        """A request without tools is a chat, or asks for something on the side, such as a title."""
        if self.conversation is None:
            return False
        return bool(self.tools) or any(turn.calls or turn.results for turn in self.conversation.turns)


@dataclass
class Report:
    """A record about an agent: a model request, or else events that are ready but for their session."""

    record: TelemetryRecord
    session: str | None
    """As the record names it."""
    parent: str | None = None
    request: ModelRequest | None = None
    drafts: list[Json] = field(default_factory=list)
    team: str | None = None
    """Of the key at a model gateway, and empty if that has none. None if the record is no gateway's."""
    trace_is_a_run: bool = True
    """False if the trace may well be this one request."""
    is_exact: bool = False
    """A tool's span has the arguments and output as the model sees them, and not as a framework wraps them."""


def unflattened(attributes: Json, prefix: str) -> list[Any]:
    """A list that is written as one attribute for each value in it.

    >>> unflattened({"m.10.role": "tool", "m.2.calls.0.id": "a", "other": 1}, "m.")
    [{'calls': [{'id': 'a'}]}, {'role': 'tool'}]
    """
    tree: Json = {}
    for name, value in attributes.items():
        if name.startswith(prefix):
            *path, leaf = name.removeprefix(prefix).split(".", MAX_NESTING)
            if path and _INDEX.fullmatch(path[0]):
                branch = tree
                for key in path:
                    branch = branch.setdefault(key, {})
                branch[leaf] = value
    return list(_with_lists(tree))


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if all(map(_INDEX.fullmatch, value)):
        return [_with_lists(value[index]) for index in sorted(value, key=int)]
    return {key: _with_lists(item) for key, item in value.items()}
