"""Reads what `codex exec --json` prints. `CodexExec` has a method `_on_TYPE` for each type of line that it reads."""

from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harnesses.codex.tools import item_call, item_result, tokens_of
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest

_FIELD_BY_TYPE = {"thread.started": "thread_id", "item.started": "item", "item.completed": "item"}
_ROLES = {"agent_message": "agent", "plan": "agent", "reasoning": "reasoning", "error": "harness"}


class CodexExec:
    """The standard output of `codex exec --json`. It has no times, prompt or model name."""

    name: ClassVar[str] = "codex exec --json"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._session = f"codex-{digest(source)}"  # until the thread is named
        self._position = ""
        self._running: Recent[str, str] = Recent(limit=256)
        """By item, the id of its call."""

    @staticmethod
    def recognises(record: Json) -> bool:
        return _FIELD_BY_TYPE.get(str(record.get("type"))) in record

    def read(self, record: Json) -> Iterator[Json]:
        translate = getattr(self, f"_on_{record.get('type')}".replace(".", "_"), None)
        if translate is None:
            return
        if record["type"] == "thread.started":
            self._session = record["thread_id"]
            self._running.clear()
        is_first = record["type"] == "thread.started" or not self._position
        # A resumed thread numbers its items from 0 again, maybe in another file. So a position is all that led to it.
        self._position = digest(self._position, repr(record))
        envelope = {"v": 1, "session": self._session, "origin": "stream"}
        if is_first:
            facts = {"harness": "codex", "source": self._source, "headless": True}
            yield {"id": self._position, **envelope, "type": "session", **facts}
        for part, event in enumerate(translate(record)):
            yield {"id": f"{self._position}.{part}", **envelope, **event}

    def _on_thread_started(self, _: Json) -> Iterator[Json]:
        yield from ()

    def _on_item_started(self, record: Json) -> Iterator[Json]:
        item = record["item"]
        if item["type"] != "web_search" and (call := item_call(item)):  # a search's query is told at its end
            self._running.swap(item["id"], self._position)
            yield {"type": "call", "call_id": self._position, **call}

    def _on_item_completed(self, record: Json) -> Iterator[Json]:
        item = record["item"]
        if role := _ROLES.get(item["type"]):
            yield {"type": "message", "role": role, "text": item.get("text") or item.get("message") or ""}
        elif call := item_call(item):
            id = self._running.pop(item["id"], None)
            if id is None:
                yield {"type": "call", "call_id": self._position, **call}
            yield {"type": "result", "call_id": id or self._position, **item_result(item)}

    def _on_turn_completed(self, record: Json) -> Iterator[Json]:
        if record.get("usage"):
            # It is the thread's total so far. Under one `reply`, a resumed run's replaces the earlier one.
            yield {"type": "usage", "reply": self._session, **tokens_of(record["usage"]), "context": None}
        yield {"type": "end", "reason": "turn.completed"}

    def _on_turn_failed(self, record: Json) -> Iterator[Json]:
        yield {"type": "message", "role": "harness", "text": record["error"]["message"]}
        yield {"type": "end", "reason": "turn.failed", "detail": record["error"]["message"]}
