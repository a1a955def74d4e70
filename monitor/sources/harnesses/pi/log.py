"""Reads the sessions of Pi and of OpenClaw, which is built on it.

A session is a tree of entries. They are read in the order in which they were written, since going back to an earlier
one takes back no step that was made and no token that was spent.

`Pi` has a method `_on_TYPE` for each type of entry, and `_from_ROLE` for each role of a message, that tells something.
"""

import re
from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harness import Header
from stallwatch.monitor.sources.harnesses.pi.messages import result_of, tokens_of
from stallwatch.monitor.sources.readers.base import (
    Json,
    api_error,
    first,
    made_up_session,
    message,
    text_of,
    workplace,
)
from stallwatch.monitor.sources.readers.provider import arguments_of, tools_of, words_of
from stallwatch.monitor.text import digest

REMEMBERED = 256  # results that a later entry may clear
_OPENCLAW_FOLDER = re.compile(r"[/\\]\.(?:openclaw|clawdbot|moltbot)[^/\\]{0,100}[/\\]")
_OPENCLAW_ENTRIES = ("openclaw", "model-snapshot")
_OPENCLAW_TOOLS = ("exec", "process", "sessions_spawn")
_NO_MODELS = ("delivery-mirror", "gateway-injected")  # OpenClaw's copies of what it has sent to a chat
_BY_OPENCLAW = re.compile(r"\[cron:|\[OpenClaw |Read HEARTBEAT\.md|Pre-compaction memory flush|\[Subagent Context\]")
_OPENING = 2000  # characters of a prompt


def header_of(record: object) -> Header | None:
    """The printed output begins with the same line as the log."""
    match record:
        case {"type": "session", "id": str(session), "cwd": _, "timestamp": _, **rest} if "session" not in rest:
            return Header(session, is_stream=False)
    return None


class Pi:
    """A session's file, the entries in OpenClaw's database, and what `pi --mode json` prints."""

    name: ClassVar[str] = "Pi or OpenClaw"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._harness = "openclaw" if _OPENCLAW_FOLDER.search(source) else "pi"
        self._names: Json = {}
        self._model: str | None = None
        self._results: Recent[str, str] = Recent(REMEMBERED)
        """By entry, the call that it answers."""

    @staticmethod
    def recognises(record: Json) -> bool:
        is_message = record.get("type") == "message" and "parentId" in record and "role" in record["message"]
        return is_message or header_of(record) is not None

    def read(self, record: Json) -> Iterator[Json]:
        if header_of(record):
            yield self._header(record)
            return
        if self._harness == "pi" and self._names and _has_openclaw_mark(record):
            self._harness = "openclaw"
            yield self._enveloped("openclaw", record, {"type": "session", "harness": self._harness})
        translate = getattr(self, f"_on_{record.get('type')}", None)
        if translate is None:
            return
        if not self._names:  # the file has lost its beginning
            self._names = {"session": made_up_session("pi", record.get("id"), record.get("timestamp"), self._source)}
            facts = {"type": "session", "harness": self._harness, "source": self._source, "continued": True}
            yield self._enveloped("session", record, facts)
        key = _key_of(record)
        for number, event in enumerate(translate(record)):
            yield self._enveloped(f"{key}.{number}", record, event)

    def _enveloped(self, id: str, record: Json, event: Json) -> Json:
        time = record.get("timestamp") or (record.get("message") or {}).get("timestamp")
        return {"v": 1, "id": id, "origin": "log", "time": time, **self._names, **event}

    def _header(self, header: Json) -> Json:
        """`parentSession` is the origin of a fork. `spawnedBy` is added by our reader of OpenClaw's database."""
        self._names = {"session": header["id"], "parent": header.get("spawnedBy"), "root": header.get("rootId")}
        if "spawnedBy" in header:
            self._harness = "openclaw"
        facts = {"type": "session", "harness": self._harness, "source": self._source, **workplace(header["cwd"])}
        return self._enveloped("session", header, facts)

    def _on_message(self, entry: Json) -> Iterator[Json]:
        body = entry["message"]
        if body["role"] == "toolResult" and entry.get("id"):
            self._results.swap(entry["id"], body["toolCallId"])
        translate = getattr(self, f"_from_{body['role'].lower()}", None)
        return translate(body) if translate else iter(())

    _on_message_end = _on_message  # in the printed output

    def _from_system(self, body: Json) -> Iterator[Json]:
        sections = {"": text_of(body.get("content"))} if body.get("content") else {}
        for name, text in (sections | (body.get("sections") or {})).items():
            yield {"type": "rule", "name": f"system prompt {name}".strip(), "text": text or ""}
        for _, tool in tools_of(body.get("toolsAdded")):
            yield tool

    def _from_user(self, body: Json) -> Iterator[Json]:
        text = text_of(body["content"])
        is_relayed = (body.get("provenance") or {}).get("kind") in ("inter_session", "internal_system")
        is_machine = is_relayed or (self._harness == "openclaw" and _BY_OPENCLAW.search(text[:_OPENING]))
        yield message("user", text, author="machine" if is_machine else None)

    def _from_custom(self, body: Json) -> Iterator[Json]:
        if text := text_of(body.get("content")):
            yield message("harness", text)

    _from_hookmessage = _from_custom  # its name in older versions

    def _from_bashexecution(self, body: Json) -> Iterator[Json]:
        """A command that the person typed after `!`."""
        if not body.get("excludeFromContext"):
            yield message("harness", f"Ran `{body['command']}`\n{body.get('output') or ''}")

    def _from_assistant(self, body: Json) -> Iterator[Json]:
        if body.get("model") in _NO_MODELS:
            return
        self._model = body.get("responseModel") or body.get("model") or self._model
        reply = f"reply-{_message_key(body)}"
        if usage := tokens_of(body.get("usage")):
            yield usage | {"reply": reply, "model": self._model}
        blocks = _blocks(body)
        thought = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        said = [block for block in blocks if block["type"] == "text"]
        for _, words in words_of(reply, thought, said):
            yield words
        calls = [block for block in blocks if block["type"] == "toolCall"]
        for call in calls:
            args = arguments_of(call.get("arguments"))
            yield {"type": "call", "call_id": call["id"] or None, "tool": call["name"], "args": args, "reply": reply}
        yield from _ending(body, calls)

    def _from_toolresult(self, body: Json) -> Iterator[Json]:
        yield {"type": "result", "call_id": body["toolCallId"] or None, **result_of(body.get("toolName", ""), body)}
        yield from self._on_usage(body)  # that of a tool which asked a model

    def _on_custom_message(self, entry: Json) -> Iterator[Json]:
        return self._from_custom(entry)

    def _on_model_change(self, entry: Json) -> Iterator[Json]:
        self._model = first(entry, "modelId", "model")
        yield {"type": "session", "model": self._model}

    def _on_usage(self, entry: Json) -> Iterator[Json]:
        """Of a request that is no reply, such as one that keeps the cache warm."""
        if usage := tokens_of(entry.get("usage")):
            reply = f"aside-{digest(str(entry.get('timestamp')), repr(usage))}"
            yield usage | {"reply": reply, "model": entry.get("model") or self._model, "aside": True}

    def _on_compaction(self, entry: Json) -> Iterator[Json]:
        yield {"type": "compaction", "tokens_before": entry.get("tokensBefore")}
        yield from self._on_branch_summary(entry)

    def _on_compaction_end(self, event: Json) -> Iterator[Json]:
        """In the printed output."""
        return self._on_compaction(event["result"]) if event.get("result") else iter(())

    _on_auto_compaction_end = _on_compaction_end

    def _on_branch_summary(self, entry: Json) -> Iterator[Json]:
        if entry.get("summary"):
            yield message("summary", entry["summary"])
        yield from self._on_usage(entry)

    def _on_reset(self, _: Json) -> Iterator[Json]:
        """OpenClaw's `/new` keeps the session, and empties its context."""
        yield {"type": "compaction", "trigger": "manual"}

    def _on_context_edit(self, entry: Json) -> Iterator[Json]:
        if call := self._results.pop(entry["targetId"], None):
            yield {"type": "compaction", "cleared": [call]}


def _blocks(body: Json) -> list[Json]:
    content = body.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _ending(reply: Json, calls: list[Json]) -> Iterator[Json]:
    reason = reply.get("stopReason")
    if reason in ("aborted", "error"):
        for call in calls:  # they are never run
            yield {"type": "result", "call_id": call["id"] or None, "status": "cancelled"}
    error = reply.get("errorMessage") or "The request has failed."
    if reason == "aborted" or (reason == "error" and error.rstrip(".").endswith(" aborted")):
        yield {"type": "interruption"}
    elif reason == "error":
        yield message("harness", f"Error: {error}")
        yield api_error(error)
    elif not calls and reason != "deferred":
        yield {"type": "wait"}


def _key_of(record: Json) -> str:
    """What an entry has in common with its copies: in the printed output, or after OpenClaw has rewritten a branch."""
    body = record.get("message") or {}
    if body.get("timestamp"):
        return _message_key(body)
    compaction = record.get("result") or record
    if compaction.get("firstKeptEntryId"):
        return digest(compaction["firstKeptEntryId"], str(compaction.get("tokensBefore")))
    return str(record.get("id") or digest(record["type"], str(record.get("timestamp"))))


def _message_key(body: Json) -> str:
    """Several messages may have one time. A result's text is no part of it, since a copy may have it shortened."""
    marks = body.get("toolCallId") or [block.get("id") or block.get("text") for block in _blocks(body)]
    return digest(repr((body["role"], body.get("timestamp"), body.get("responseId"), marks)))


def _has_openclaw_mark(record: Json) -> bool:
    body = record.get("message") or {}
    if "__openclaw" in body or body.get("toolName") in _OPENCLAW_TOOLS:
        return True
    return str(record.get("customType")).startswith(_OPENCLAW_ENTRIES)
