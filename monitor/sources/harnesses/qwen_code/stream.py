"""Reads what `qwen --output-format stream-json` prints, or `json` as one array."""

from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harnesses.qwen_code.tools import result_of
from stallwatch.monitor.sources.readers.base import Json, api_error, message, text_of, tokens_with_cache, workplace
from stallwatch.monitor.sources.readers.provider import words_of

REMEMBERED = 256  # calls that wait for a result, and sub-agents
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens")


class QwenCodeStream:
    """Lines in the shape of Claude Code's, but with Qwen Code's tools, and an input that includes cached tokens."""

    name: ClassVar[str] = "Qwen Code stream"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._model: str | None = None
        self._tools: Recent[str, str] = Recent(REMEMBERED)
        """By call."""
        self._subagents: Recent[str, str] = Recent(REMEMBERED)
        """By the call that started each, its session as the chat files name it."""

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("subtype") == "init" and "qwen_code_version" in record

    def read(self, record: Json) -> Iterator[Json]:
        translate = getattr(self, f"_on_{record.get('type')}", None)
        if translate is None:
            return
        root = record["session_id"]
        envelope = {"v": 1, "origin": "stream", "session": root}
        if call := record.get("parent_tool_use_id"):
            envelope |= {"session": self._subagents.get(call, f"{root}:{call}"), "parent": root}
        for number, event in enumerate(translate(record)):
            yield {"id": f"stream.{record['uuid']}.{number}", **envelope, **event}

    def _on_system(self, record: Json) -> Iterator[Json]:
        if record.get("subtype") == "init":
            self._model = record.get("model")
            facts = {"harness": "qwen-code", "harness_version": record.get("qwen_code_version"), "model": self._model}
            yield {"type": "session", "source": self._source, "headless": True, **facts, **workplace(record.get("cwd"))}

    def _on_assistant(self, record: Json) -> Iterator[Json]:
        body = record["message"]
        reply = body.get("id") or record["uuid"]
        usage = body.get("usage") or {}
        if usage.get("input_tokens"):
            yield {"type": "usage", "reply": reply, "model": body.get("model"), **_tokens(usage)}
        for block in body["content"]:
            for _, words in words_of(reply, block.get("thinking"), block.get("text")):
                yield words
            if block["type"] == "tool_use":
                self._tools.swap(block["id"], block["name"])
                args = block.get("input") or {}
                yield {"type": "call", "call_id": block["id"], "tool": block["name"], "args": args, "reply": reply}
                if block["name"] in ("agent", "task"):
                    kind = args.get("subagent_type") or "general-purpose"
                    child = f"{record['session_id']}:{kind}-{block['id']}"
                    self._subagents.swap(block["id"], child)

    def _on_user(self, record: Json) -> Iterator[Json]:
        for block in record["message"]["content"]:
            if block["type"] == "text":
                if call := record.get("parent_tool_use_id"):
                    yield {"type": "session", "harness": "qwen-code", "source": self._source, "spawned_by": call}
                yield message("user", block["text"], author="machine")
            elif block["type"] == "tool_result":
                id = block["tool_use_id"]
                result = result_of(self._tools.pop(id, ""), text_of(block.get("content")), bool(block.get("is_error")))
                yield {"type": "result", "call_id": id, "child": self._subagents.get(id), **result}

    def _on_result(self, record: Json) -> Iterator[Json]:
        if record.get("usage"):
            yield {"type": "usage", "total": True, "model": self._model, **_tokens(record["usage"]), "context": None}
        error = (record.get("error") or {}).get("message") or record.get("result") or ""
        if error.startswith("[API Error"):
            yield api_error(error)
        yield {"type": "end", "reason": record.get("subtype")}


def _tokens(usage: Json) -> Json:
    prompt, output, cached = map(usage.get, _COUNTS)
    return tokens_with_cache(prompt, output, cached)
