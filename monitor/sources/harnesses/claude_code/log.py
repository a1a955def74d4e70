"""Reads Claude Code's lines. `ClaudeCode` has a method `_on_TYPE` for each type of line that tells something."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from stallwatch.monitor.sources.harness import Header
from stallwatch.monitor.sources.harnesses.claude_code import texts as claude_text
from stallwatch.monitor.sources.harnesses.claude_code.usage import Replies, StreamAgent, Totals
from stallwatch.monitor.sources.readers.base import Json, Parts, api_error, first, text_of, workplace

MAX_QUEUED = 64
# Lines that name no session, and may be all that a file holds so far.
_BOOKKEEPING = {"file-history-snapshot": "messageId", "summary": "leafUuid"}
# Lines beside the conversation. They open no session, and are numbered apart.
_ASIDES = ("attachment", "queue-operation")
_ROLES = {"text": "agent", "thinking": "reasoning"}
_MODES_WITHOUT_PROMPTS = ("bypassPermissions", "dontAsk")
_QODER_TYPES = ("workspace-directories", "runtime-config", "active-leaf")
_QODER_FIELDS = ("qodercli_version", "requestSetId", "requestTokenAnchor", "humanInput")
_QODER_FOLDER = re.compile(r"[/\\]\.qoder(?:-cn)?[/\\]projects[/\\]")
# Of Qwen Code's lines, which have the same envelope around Gemini's messages.
_FOREIGN_FIELDS = ("provenance", "systemPayload", "toolCallResult", "usageMetadata", "qwen_code_version")


def has_qoder_mark(record: Json) -> bool:
    return record.get("type") in _QODER_TYPES or not record.keys().isdisjoint(_QODER_FIELDS)


def stream_header(first_line: object) -> Header | None:
    match first_line:
        case {"type": "system" | "user" | "assistant", "session_id": str(session)}:
            return Header(session, is_stream=True)
    return None


@dataclass
class _Agent:
    """What is remembered of one session in the file."""

    lines: int = 0
    asides: int = 0
    announced_as: str | None = None
    """The harness under whose name its facts were last given with a folder."""
    model: str | None = None
    skips_permissions: bool = False
    time: str | None = None
    """Of the last line that had one."""
    replies: Replies = field(default_factory=Replies)
    totals: Totals = field(default_factory=Totals)
    at_work: dict[str, "_Agent"] = field(default_factory=dict)
    """In a stream, the sub-agents that have had lines since the last `result` line, by their sessions."""
    queued: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    """The prompts that were typed during a turn, and still wait."""
    delivered: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    """Those that have joined a turn, and that an attachment may repeat."""


class ClaudeCode:
    """Claude Code's transcripts, those of its sub-agents, and its `stream-json` output."""

    name: ClassVar[str] = "Claude Code"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        # Qoder writes the same lines, and may show a mark of its own late or, for a sub-agent, never.
        self._harness = "qoder" if _QODER_FOLDER.search(source) else "claude-code"
        self._agents: dict[str, _Agent] = {}
        self._doubtful: Json | None = None
        """An opening line that is held back; see `_may_be_stray`."""
        self._renamed: dict[str, str] = {}
        """From the id on that line to the session's true one."""
        self._continued: bool | None = None

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        if not isinstance(kind, str) or not record.keys().isdisjoint(_FOREIGN_FIELDS):
            return False
        message = record.get("message")
        if kind in ("user", "assistant") and not (isinstance(message, dict) and "content" in message):
            return False
        if "session_id" in record:
            return kind in ("system", "user", "assistant", "result")
        return _BOOKKEEPING.get(kind) in record or "sessionId" in record

    def read(self, record: Json) -> Iterator[Json]:
        if has_qoder_mark(record):
            self._harness = "qoder"
        if self._continued is None and "parentUuid" in record:
            self._continued = bool(record["parentUuid"])
        # `progress` lines repeat a sub-agent's calls, and each release adds other types: all are passed over.
        if not hasattr(self, _handler(record)):
            return
        if self._doubtful and record["type"] != "queue-operation":
            opening = self._doubtful
            self._doubtful = None
            self._renamed = {opening["sessionId"]: self._root(record)}
            yield from self._translate(opening)
        elif self._may_be_stray(record):
            self._doubtful = record
            return
        yield from self._translate(record)

    def _may_be_stray(self, record: Json) -> bool:
        """A session that takes over from another, as when a plan is accepted, may open under the old one's id.

        Unless the file's name confirms the id, such a line waits for the next, which has the right one.
        """
        if record["type"] != "user" or record.get("isSidechain") or record.get("sessionId", "") in self._source:
            return False
        if any(agent.lines for agent in self._agents.values()):
            return False
        return bool(record.get("parentUuid")) or claude_text.INTERRUPTED in str(record.get("message"))

    def _root(self, record: Json) -> str:
        root: str = record.get("sessionId") or record["session_id"]
        return self._renamed.get(root, root)

    def _translate(self, record: Json) -> Iterator[Json]:
        root = self._root(record)
        sub = _subagent_of(record)
        session = f"{root}:{sub}" if sub else root
        if session not in self._agents:
            self._agents[session] = _Agent()
        agent = self._agents[session]
        time = record.get("timestamp") if record["type"] not in _QODER_TYPES else None
        envelope = {"v": 1, "session": session, "parent": root if sub else None, "time": time, "origin": "log"}
        agent.time = time or agent.time
        if record.get("parent_tool_use_id") and root in self._agents:
            self._agents[root].at_work[session] = agent
        if record["type"] in _ASIDES:
            agent.asides += 1
            id = record.get("uuid") or f"aside-{agent.asides}"
        else:
            agent.lines += 1
            id = record.get("uuid") or f"record-{agent.lines}"
            if agent.announced_as != self._harness and (agent.lines == 1 or "cwd" in record):
                yield {"id": f"{id}.session", **envelope, **self._facts(record)}
                agent.announced_as = self._harness if "cwd" in record else None
        for part, event in getattr(self, _handler(record))(record, agent):
            yield {"id": f"{id}.{part}", **envelope, **event}

    def _facts(self, record: Json) -> Json:
        return {
            "type": "session",
            "harness": self._harness,
            "harness_version": first(record, "version", "claude_code_version", "qodercli_version"),
            "model": record.get("model"),
            "source": self._source,
            "headless": _is_headless(record),
            "continued": self._continued or None,
            "spawned_by": record.get("parent_tool_use_id"),
            **workplace(record.get("cwd")),
        }

    def _on_assistant(self, record: Json, agent: _Agent) -> Parts:
        message = record["message"]
        reply = agent.replies.name(record, record.get("uuid") or f"{self._root(record)}.{agent.lines}")
        synthetic = message.get("model") == "<synthetic>"
        if not synthetic:
            agent.model = message.get("model") or agent.model
            for part, usage in agent.replies.usage(record):
                # A stream has the transcript's lines, but prints them before their output is counted.
                if "sessionId" in record:
                    yield part, usage
                else:
                    yield f"streamed.{part}", usage | {"origin": "stream"}
        for index, block in enumerate(_blocks(message)):
            if block["type"] == "tool_use":
                call = {"call_id": block["id"], "tool": block["name"], "args": block.get("input"), "reply": reply}
                yield f"{index}", {"type": "call", **call}
                if block["name"] in claude_text.QUESTIONS:
                    yield f"{index}.wait", {"type": "wait"}
            elif block["type"] in ("text", "thinking") and (text := block.get(block["type"])):
                role = "harness" if synthetic else _ROLES[block["type"]]
                yield f"{index}", {"type": "message", "role": role, "text": text, "reply": reply}
        if record.get("isApiErrorMessage") or (synthetic and record.get("error")):
            yield "error", api_error(text_of(message["content"]))
        if message.get("stop_reason") == "end_turn":
            is_subagent = record.get("isSidechain") or record.get("parent_tool_use_id")
            yield "stop", {"type": "end", "reason": "end_turn"} if is_subagent else {"type": "wait"}

    def _on_user(self, record: Json, agent: _Agent) -> Parts:
        injected = bool(record.get("isMeta") or record.get("isSynthetic"))
        if isinstance(mode := record.get("permissionMode"), str):
            yield from _permissions(mode, agent)
        for index, block in enumerate(_blocks(record["message"])):
            if block["type"] == "tool_result":
                agent.replies.results += 1
                yield from self._result(block, record, index)
            elif block["type"] == "text":
                if not injected:
                    agent.replies.prompts += 1
                _take(agent.queued, block["text"])
                is_summary = bool(record.get("isCompactSummary"))
                yield f"{index}", claude_text.prompt(block["text"], injected, is_summary, _author_of(record))

    def _result(self, block: Json, record: Json, index: int) -> Parts:
        root = self._root(record)
        call_id = block["tool_use_id"]
        detail = first(record, "toolUseResult", "tool_use_result")
        result = claude_text.result(
            call_id, block.get("content"), bool(block.get("is_error")), _denial(record, call_id)
        )
        result |= claude_text.handed_back(detail, root)
        if f"{root}:{call_id}" in self._agents:  # older streams know a sub-agent only by this call
            result["child"] = f"{root}:{call_id}"
        if isinstance(detail, dict) and (child := self._agents.get(result.get("child", ""))):
            child.model = child.model or detail.get("resolvedModel")
        yield f"{index}", result
        is_in_background = isinstance(detail, dict) and detail.get("status") == "async_launched"
        if "child" in result and not is_in_background:
            yield from self._end_of(result["child"], root, "end_turn")

    def _end_of(self, child: str, root: str, reason: str | None) -> Parts:
        """A stream leaves out a sub-agent's last reply."""
        if child in self._agents:
            yield "child", {"type": "end", "reason": reason, "session": child, "parent": root}

    def _on_system(self, record: Json, agent: _Agent) -> Parts:
        match record.get("subtype"):
            case "compact_boundary" | "microcompact_boundary":
                agent.totals.has_compacted = True
                yield "0", _compaction(record)
            case "turn_duration" | "stop_hook_summary":
                yield "0", {"type": "wait"}
            case "task_notification":
                root = self._root(record)
                yield from self._end_of(f"{root}:{record.get('task_id')}", root, record.get("status"))
            case "init":
                agent.model = record.get("model")
                agent.replies.begin_run()  # the run before may have been killed
                for index, name in enumerate(record.get("tools") or []):
                    yield f"{index}", {"type": "tool", "name": name}

    def _on_result(self, record: Json, agent: _Agent) -> Parts:
        models: Json = record.get("modelUsage") or {}
        model = agent.model or next(iter(models), None)
        yield from self._totals(record, agent, model)
        if window := models.get(model or "", {}).get("contextWindow"):
            yield "window", {"type": "session", "context_window": window}
        yield "0", {"type": "end", "reason": record.get("subtype")}

    def _totals(self, record: Json, agent: _Agent, model: str | None) -> Parts:
        subs = agent.at_work
        agent.at_work = {}
        workers = [StreamAgent(sub.model, sub.replies.run_tokens) for sub in subs.values()]
        own, *shares = agent.totals.share_out(record, model, agent.replies.inner_tokens, workers)
        event = {"type": "usage", "total": True, "time": record.get("timestamp") or agent.time}
        if any(count for name, count in own.items() if name not in ("model", "tier")):
            yield "total", event | own
        for session, share in zip(subs, shares, strict=True):
            if share:  # an estimate, which gives way to the sub-agent's own transcript
                yield "total", event | share | {"session": session, "parent": self._root(record), "origin": "stream"}
        for worker in (agent, *subs.values()):
            worker.replies.begin_run()

    def _on_queue_operation(self, record: Json, agent: _Agent) -> Parts:
        """A prompt that is removed from the queue joins the running turn, and gets no `user` line."""
        text = text_of(record.get("content"))
        match record.get("operation"):
            case "enqueue":
                agent.queued.append(text)
            case "popAll":
                agent.queued.clear()
            case "dequeue" | "remove" as operation:
                text = text or next(iter(agent.queued), "")
                _take(agent.queued, text)
                if text and operation == "remove" and record.get("reason") in (None, "absorbed_mid_turn"):
                    agent.delivered.append(text)
                    yield "0", claude_text.prompt(text)

    def _on_attachment(self, record: Json, agent: _Agent) -> Parts:
        match attachment := record.get("attachment") or {}:
            case {"type": "instructions", "files": files}:
                for index, file in enumerate(files):
                    yield f"{index}", {"type": "rule", "name": file["path"], "text": file["content"]}
            case {"type": "nested_memory", "path": path, "content": {"content": text}}:
                yield "0", {"type": "rule", "name": path, "text": text}
            case {"type": "prompt_snapshot", "systemPrompt": list(sections)}:
                yield "0", {"type": "rule", "name": "system prompt", "text": "\n".join(sections)}
            case {"type": "queued_command", "prompt": content}:
                if not _take(agent.delivered, text_of(content)):
                    injected = attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt"
                    yield "0", claude_text.prompt(text_of(content), injected, author=_author_of(attachment))

    def _on_api_request_shape(self, record: Json, _: _Agent) -> Parts:
        shape = record["shape"]
        yield "system", {"type": "rule", "name": "system prompt", "text": text_of(shape.get("system"))}
        for index, tool in enumerate(shape.get("tools") or []):
            definition = {"description": tool.get("description"), "parameters": tool.get("input_schema")}
            yield f"{index}", {"type": "tool", "name": tool["name"], **definition}

    def _on_runtime_config(self, record: Json, _: _Agent) -> Parts:
        yield "0", {"type": "session", "model": record.get("model"), "context_window": record.get("contextWindow")}


def _handler(record: Json) -> str:
    return f"_on_{record.get('type')}".replace("-", "_")


def _permissions(mode: str, agent: _Agent) -> Parts:
    skips = mode in _MODES_WITHOUT_PROMPTS
    if skips != agent.skips_permissions:
        agent.skips_permissions = skips
        yield "permissions", {"type": "session", "skips_permissions": skips}


def _subagent_of(record: Json) -> object:
    if record.get("parent_tool_use_id"):  # in a stream
        return record.get("agent_id") or record["parent_tool_use_id"]
    if record.get("agentId"):
        return record["agentId"]
    return "sidechain" if record.get("isSidechain") else None


def _is_headless(record: Json) -> bool | None:
    """Only a headless run prints a stream, whose lines have `session_id` alone."""
    if isinstance(entry_point := record.get("entrypoint"), str):
        return entry_point.startswith("sdk-")
    return None if "sessionId" in record else True


def _author_of(prompt: Json) -> str | None:
    """Each line tells for itself, since a session may be resumed in another way than it began."""
    match prompt:
        case {"isSidechain": True} | {"promptSource": "system"}:
            return "machine"
        case {"origin": {"kind": str(kind)}}:
            return "person" if kind == "human" else "machine"
        case {"promptSource": "typed" | "queued"}:
            return "person"
        case {"entrypoint": str(entry_point)} if entry_point.startswith("sdk-"):
            return "machine"
        case {"entrypoint": "cli"} if "promptSource" not in prompt:  # older versions mark a machine's as `isMeta`
            return "person"
    return None


def _take(queue: deque[str], text: str) -> bool:
    """Removes the text from the queue, and says whether it was there."""
    if text not in queue:
        return False
    queue.remove(text)
    return True


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _denial(record: Json, call_id: str) -> str | None:
    notes = record.get("tool_result_meta") or []
    kinds = [record.get("toolDenialKind")]
    kinds += [note.get("non_execution_kind") for note in notes if note.get("id") == call_id]
    return next((kind for kind in kinds if isinstance(kind, str)), None)


def _compaction(record: Json) -> Json:
    detail = record.get("compactMetadata") or record.get("microcompactMetadata") or record.get("compact_metadata") or {}
    return {
        "type": "compaction",
        "trigger": detail.get("trigger") if detail.get("trigger") in ("auto", "manual") else None,
        "tokens_before": first(detail, "preTokens", "pre_tokens"),
        "tokens_after": first(detail, "postTokens", "post_tokens"),
        "cleared": detail.get("compactedToolIds"),
    }
