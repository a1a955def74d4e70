"""Reads Codex's own log of a thread, which it calls a rollout."""

import json
import re
from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harnesses.codex.prompts import author_of
from stallwatch.monitor.sources.harnesses.codex.script import Script
from stallwatch.monitor.sources.harnesses.codex.tools import ITEM_STATUS, content_text, result_of, tokens_of, tool_name
from stallwatch.monitor.sources.readers.base import Json, api_error, workplace
from stallwatch.monitor.sources.readers.provider import arguments_of
from stallwatch.monitor.text import digest

# `user` messages that no person wrote. Newer versions say so themselves.
_HARNESS_TEXT = re.compile(
    r"<(?:environment_context|turn_aborted|subagent_notification|user_shell_command|user_action|skill|hook_prompt"
    r"|goal_context|codex_internal_context|recommended_plugins)[ >]"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec)"
)
_TASK = "Message Type: NEW_TASK"
_RULE_FILE = ("# AGENTS.md instructions", "<user_instructions>")
_INSTRUCTIONS = re.compile(r"<(\w{1,40}[ _]instructions|collaboration_mode|personality_spec|app-context)>")
_UUID_7 = re.compile(r"[\da-f]{8}-[\da-f]{4}-7")  # these sort by the time of their making


class CodexRollout:
    """The files in `~/.codex/sessions`."""

    name: ClassVar[str] = "Codex rollout"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._thread: _Thread | None = None
        self._has_bare_items = False

    @staticmethod
    def recognises(record: Json) -> bool:
        kinds = ("session_meta", "turn_context", "response_item", "event_msg")
        return _is_bare_header(record) or (record.get("type") in kinds and isinstance(record.get("payload"), dict))

    def read(self, record: Json) -> Iterator[Json]:
        if _is_bare_header(record):
            self._has_bare_items = True
            record = {"type": "session_meta", "timestamp": record["timestamp"], "payload": record}
        elif self._has_bare_items and "type" in record and "payload" not in record:
            record = {"type": "response_item", "payload": record}
        thread = self._thread
        if record.get("type") == "session_meta":
            meta = record["payload"]
            # A fork's copied history opens with its ancestors' headers. Any other header begins a joined file.
            if thread and (thread.is_copying or meta["id"] == thread.id):
                return
            thread = _Thread(meta, self._source)
        elif thread is None:
            if not self.recognises(record):
                return
            thread = _Thread({"id": f"codex-{digest(record.get('timestamp') or self._source)}"}, self._source)
        self._thread = thread
        yield from thread.read(record)


class _Thread:
    """One thread's lines. A method `_item_TYPE` reads a `response_item`, and `_on_TYPE` any other line."""

    def __init__(self, meta: Json, source: str) -> None:
        self.id = meta["id"]
        self._parent = _parent_of(meta)
        has_other_root = self._parent and meta.get("session_id") not in (self.id, self._parent)
        root = meta.get("session_id") if has_other_root else None
        self._envelope = {"v": 1, "session": self.id, "parent": self._parent, "root": root, "origin": "log"}
        self._facts: Json = {}
        self._unannounced: Json = {"harness": "codex", "source": source}
        self._position = 0
        """Counts the lines that were read. The ids of events are made from it."""
        self._notes = 0
        self._is_fork = bool(meta.get("forked_from_id"))
        self.is_copying = self._is_fork
        """The lines in hand are the history that a fork was given."""
        self._first_own_ordinal = meta.get("subagent_history_start_ordinal") or 0
        self._lists_inner_calls = meta.get("history_mode") == "paginated"
        self._reply: str | None = None
        self._is_answered = False
        """A result has come since the reply in hand began."""
        self._trigger: str | None = None
        """What has begun the turn in hand, until its first prompt."""
        self._tier: str | None = None
        self._skips_permissions = False
        self._total: Json | None = None
        self._has_usage_records = False
        self._script = Script("", None, None)
        self._wrappers: Recent[str, Json] = Recent(limit=16)
        """The open calls that run a script or wait for one. They are steps only if its own calls are not listed."""

    def read(self, record: Json) -> Iterator[Json]:
        kind = record.get("type")
        name = record["payload"].get("type") if kind in ("response_item", "event_msg") else kind
        if name == "thread_settings_applied":  # it takes no position, since the ids of stored events count without it
            self._tier = (record["payload"].get("thread_settings") or {}).get("service_tier")
        if (kind, name) == ("response_item", "agent_message"):
            yield from self._from_another_agent(record)
        # Most `event_msg` lines mirror a `response_item`, and each release adds types: all are passed over.
        prefix = "_item" if kind == "response_item" else "_on"
        translate = getattr(self, f"{prefix}_{name}", None)
        if translate is None:
            return
        self._position += 1
        payload = record["payload"]
        if self.is_copying and name in ("task_started", "turn_context"):
            turn = payload.get("turn_id") or ""
            self.is_copying = bool(_UUID_7.match(turn)) and turn < self.id
        if self._is_the_parent_s(record) and kind != "session_meta":
            return  # a sub-agent that was given its parent's history did not make those steps
        for part, event in enumerate(translate(payload)):
            yield {"id": f"{self._position}.{part}", "time": record.get("timestamp"), **self._envelope, **event}

    def _is_the_parent_s(self, record: Json) -> bool:
        ordinal = record.get("ordinal") or self._first_own_ordinal
        return bool(self._parent) and (self.is_copying or ordinal < self._first_own_ordinal)

    def _from_another_agent(self, record: Json) -> Iterator[Json]:
        """A sub-agent's task, or a note between agents. It takes no position, for the same reason as the settings."""
        self._notes += 1
        if not self._is_the_parent_s(record):
            # The words themselves are encrypted.
            text = content_text([block for block in record["payload"]["content"] if "text" in block])
            role = "user" if text.startswith(_TASK) else "harness"
            message = {"type": "message", "role": role, "text": text, "author": "machine"}
            yield {"id": f"note.{self._notes}", "time": record.get("timestamp"), **self._envelope, **message}

    def _new_facts(self, **facts: object) -> Iterator[Json]:
        changed = {name: fact for name, fact in facts.items() if fact and fact != self._facts.get(name)}
        news = self._unannounced | changed
        self._facts |= news
        self._unannounced = {}
        if news:
            yield {"type": "session", **news}

    def _on_session_meta(self, meta: Json) -> Iterator[Json]:
        git = meta.get("git") or {}
        yield from self._new_facts(
            harness_version=meta.get("cli_version"),
            headless=meta.get("source") == "exec" or meta.get("originator") == "codex_exec",
            repository=git.get("repository_url"),
            base_commit=git.get("commit_hash"),
            **workplace(meta.get("cwd")),
        )
        if prompt := (meta.get("base_instructions") or {}).get("text"):
            yield {"type": "rule", "name": "system prompt", "text": prompt}
        yield from _definitions(meta.get("dynamic_tools") or [])

    def _on_turn_context(self, context: Json) -> Iterator[Json]:
        yield from self._new_facts(model=context.get("model"))
        skips = context.get("approval_policy") == "never"
        if skips != self._skips_permissions:
            self._skips_permissions = skips
            yield {"type": "session", "skips_permissions": skips}

    def _on_task_started(self, task: Json) -> Iterator[Json]:
        self._reply = None
        self._trigger = (task.get("turn_attribution") or {}).get("turn_trigger")
        yield from self._new_facts(context_window=task.get("model_context_window"))

    def _on_task_complete(self, task: Json) -> Iterator[Json]:
        if self._parent:
            yield {"type": "end", "reason": "task_complete"}
        elif isinstance(task.get("error"), dict):  # older versions write a line of the type `error` instead
            yield api_error(task["error"].get("message"))
        else:
            yield {"type": "wait"}

    def _on_turn_aborted(self, abort: Json) -> Iterator[Json]:
        yield {"type": "interruption" if abort.get("reason", "interrupted") == "interrupted" else "wait"}

    def _on_error(self, error: Json) -> Iterator[Json]:
        yield {"type": "message", "role": "harness", "text": error["message"]}
        yield api_error(error["message"])

    def _on_compacted(self, compaction: Json) -> Iterator[Json]:
        yield {"type": "compaction"}
        if compaction.get("message"):
            yield {"type": "message", "role": "summary", "text": compaction["message"]}

    def _on_token_usage_record(self, record: Json) -> Iterator[Json]:
        self._has_usage_records = True
        if not self.is_copying:  # even without tokens it is a request, such as one that got an empty reply
            yield self._usage(record["usage"], record.get("response_id"), record.get("model"))

    def _on_token_count(self, count: Json) -> Iterator[Json]:
        info = count.get("info")
        if not info or self._has_usage_records:
            return
        total = {name: int(n) for name, n in info["total_token_usage"].items() if isinstance(n, int | float | str)}
        before = self._total or {}
        usage = {name: amount - before.get(name, 0) for name, amount in total.items()}
        # A fork's count may begin at its origin's, and a resumed session's may begin anew.
        if (self._is_fork and self._total is None) or min(usage.values(), default=0) < 0:
            usage = info.get("last_token_usage") or total
        self._total = total
        # A fork's copies have new times, so nothing later could tell that they were paid for before.
        if not self.is_copying and (usage.get("input_tokens") or usage.get("output_tokens")):
            yield self._usage(usage)

    def _usage(self, usage: Json, response: str | None = None, model: str | None = None) -> Json:
        request = {"reply": response or self._reply, "model": model or self._facts.get("model")}
        self._reply = None
        return {"type": "usage", **request, **tokens_of(usage), "tier": self._tier}

    def _current_reply(self) -> str:
        """A reply's items come before its id is told. It ends with its usage, or where the model reacts to a result."""
        if self._reply is None or self._is_answered:
            self._reply = f"{self.id}.{self._position}"
            self._is_answered = False
        return self._reply

    def _item_message(self, message: Json) -> Iterator[Json]:
        content = message["content"]
        if message["role"] == "assistant":
            yield {"type": "message", "role": "agent", "text": content_text(content), "reply": self._current_reply()}
            return
        kinds = (message.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds")
        by_person = message["role"] == "user" and (not kinds or any(kind.startswith("user.") for kind in kinds))
        said = []
        texts = [content] if isinstance(content, str) else [content_text([block]) for block in content]
        for text in texts:
            if text.startswith(_RULE_FILE):
                yield {"type": "rule", "name": "AGENTS.md", "text": text}
            elif tag := _INSTRUCTIONS.match(text):
                yield {"type": "rule", "name": tag[1], "text": text}
            elif not by_person or _HARNESS_TEXT.match(text):
                yield {"type": "message", "role": "harness", "text": text}
            else:
                said.append(text)
        if said:
            author = "machine" if self._parent else author_of(said[0], self._trigger)
            self._trigger = None
            yield {"type": "message", "role": "user", "text": "\n".join(said), "author": author}

    def _item_reasoning(self, reasoning: Json) -> Iterator[Json]:
        if text := content_text(reasoning.get("content") or reasoning.get("summary")):
            yield {"type": "message", "role": "reasoning", "text": text, "reply": self._current_reply()}

    def _item_additional_tools(self, offer: Json) -> Iterator[Json]:
        yield from _definitions(offer["tools"])

    def _call(self, id: str | None, tool: str, args: Json) -> Json:
        return {"type": "call", "call_id": id, "tool": tool, "args": args, "reply": self._current_reply()}

    def _item_function_call(self, item: Json) -> Iterator[Json]:
        tool = tool_name(item.get("namespace") or "", item["name"])
        call = self._call(item["call_id"], tool, arguments_of(item.get("arguments")))
        if tool == "wait" and "cell_id" in call["args"]:  # for a script that is still running
            self._wrappers.swap(item["call_id"], call)
        else:
            yield call

    def _item_custom_tool_call(self, item: Json) -> Iterator[Json]:
        call = self._call(item["call_id"], item["name"], {"input": item["input"]})
        if item["name"] == "exec":
            self._script = Script(item["input"], call["reply"], item["call_id"])
            self._wrappers.swap(item["call_id"], call)
        else:
            yield call

    def _item_local_shell_call(self, item: Json) -> Iterator[Json]:
        yield self._call(item.get("call_id") or item["id"], "shell", item["action"])

    def _item_tool_search_call(self, item: Json) -> Iterator[Json]:
        yield self._call(item.get("call_id"), "tool_search", arguments_of(item.get("arguments")))

    def _item_web_search_call(self, item: Json) -> Iterator[Json]:
        id = item.get("id") or f"search-{self._position}"
        yield self._call(id, "web_search", item.get("action") or {})
        # The provider searches within the reply, and what it found is not logged.
        yield {"type": "result", "call_id": id, "status": ITEM_STATUS.get(item.get("status", ""))}

    def _on_item_completed(self, event: Json) -> Iterator[Json]:
        if str(event["item"].get("id")).startswith("exec-"):  # the others mirror a direct call
            yield from self._script.ran(event["item"], self._facts.get("cwd"))

    def _item_function_call_output(self, item: Json) -> Iterator[Json]:
        self._is_answered = True
        if wrapper := self._wrappers.pop(item["call_id"], None):
            if self._lists_inner_calls or self._script.has_items:
                yield from self._script.answered(item["output"])
                return
            yield wrapper  # older logs tell nothing of what a script called
        yield {"type": "result", "call_id": item["call_id"], **result_of(item["output"])}

    _item_custom_tool_call_output = _item_function_call_output

    def _item_tool_search_output(self, item: Json) -> Iterator[Json]:
        self._is_answered = True
        found = list(_definitions(item.get("tools") or []))
        yield {"type": "result", "call_id": item.get("call_id"), "output": json.dumps([tool["name"] for tool in found])}
        yield from found


def _is_bare_header(record: Json) -> bool:
    """The earliest rollouts have no envelope around their header and items."""
    return record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _parent_of(meta: Json) -> str | None:
    match meta:
        case {"parent_thread_id": str(parent)}:
            return parent
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return parent
    return None


def _definitions(tools: list[Json]) -> Iterator[Json]:
    for tool in tools:
        if "tools" in tool:  # a namespace
            yield from _definitions(tool["tools"])
        else:
            schema = tool.get("parameters") or tool.get("inputSchema")
            name = tool.get("name") or tool["type"]
            yield {"type": "tool", "name": name, "description": tool.get("description"), "parameters": schema}
