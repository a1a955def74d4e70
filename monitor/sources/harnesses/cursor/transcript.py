"""Reads Cursor's `agent-transcripts`. They have prompts, words and calls, but no results, ids, times or tokens."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import ClassVar

from stallwatch.monitor.sources.common_hooks import turn_end
from stallwatch.monitor.sources.readers.base import UUID, Json, made_up_session, message, text_of
from stallwatch.monitor.sources.readers.provider import arguments_of, made_up_reply


class CursorTranscript:
    """The transcript of a chat in the editor or on the command line. Its file is named after the session."""

    name: ClassVar[str] = "Cursor transcript"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._envelope: Json = {}
        self._messages = 0

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.keys() == {"role", "message"} and isinstance(record["message"]["content"], list)

    def read(self, record: Json) -> Iterator[Json]:
        if not self._envelope:
            self._envelope = {"v": 1, "origin": "log", **self._names(record)}
            yield {"id": "session", **self._envelope, "type": "session", "harness": "cursor", "source": self._source}
        if record.get("type") == "turn_ended":  # not counted, since it is gone when the file is written anew
            yield {"id": f"{self._messages}.end", **self._envelope, **turn_end(record["status"], record.get("error"))}
        elif "role" in record:
            self._messages += 1
            for number, event in enumerate(self._message(record["role"], record["message"]["content"])):
                yield {"id": f"{self._messages}.{number}", **self._envelope, **event}

    def _names(self, opening: Json) -> Json:
        path = PureWindowsPath(self._source)
        name = path.name.partition(".")[0]
        if "agent-transcripts" not in path.parts and not UUID.fullmatch(name):
            return {"session": made_up_session("cursor", opening, None, self._source)}
        return {"session": name, "parent": path.parent.parent.name if path.parent.name == "subagents" else None}

    def _message(self, role: str, blocks: list[Json]) -> Iterator[Json]:
        text = text_of([block for block in blocks if block["type"] == "text"])
        if role == "user":
            _, is_marked, rest = text.partition("<user_query>")
            yield message("user", rest.rpartition("</user_query>")[0].strip() if is_marked else text)
            return
        reply = made_up_reply(self._envelope["session"], self._messages)
        if said := text.replace("[REDACTED]", "").strip():  # stands for thoughts that are withheld
            yield message("agent", said, reply=reply)
        calls = [block for block in blocks if block["type"] == "tool_use"]
        ids = [f"call-{self._messages}-{number}" for number in range(len(calls))]
        for id, call in zip(ids, calls, strict=True):
            # Hooks tell of the same call under other names, so it is matched with theirs by what it does.
            fields = {"tool": call["name"], "args": arguments_of(call.get("input")), "inferred": True}
            yield {"type": "call", "call_id": id, "reply": reply, **fields}
        for id in ids:
            yield {"type": "result", "call_id": id}
        if not calls:
            yield {"type": "wait"}
