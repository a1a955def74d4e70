"""Reads Copilot CLI's events. `CopilotCli` has a method `_on_TYPE` for each type of event that tells something."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harnesses.copilot_cli import tools
from stallwatch.monitor.sources.harnesses.copilot_cli.usage import MAIN, Accounts, reply_of
from stallwatch.monitor.sources.readers.base import UUID, Json, api_error, made_up_session, message, workplace
from stallwatch.monitor.sources.readers.provider import arguments_of, words_of

REMEMBERED = 256  # agents, and calls that wait for a result
_FAMILIES = ("session.", "user.", "assistant.", "tool.", "system.")
_API_ERRORS = ("authentication", "authorization", "quota", "rate_limit", "context_limit", "query", "model_call")
_HEADLESS = "You are running in non-interactive mode"
_OPENING = 500  # characters of the system prompt, in which it says so


@dataclass
class _Agent:
    """What is remembered of the top agent or a sub-agent."""

    session: str
    parent: str | None = None
    model: str | None = None
    has_answered: bool = False
    """Its last reply made no call."""


@dataclass
class _OpenCall:
    """A call that waits for its result."""

    tool: str
    session: str
    child: str | None = None


class CopilotCli:
    """A session's `events.jsonl`, and what `--output-format json` prints. Both hold the sub-agents' events too."""

    name: ClassVar[str] = "Copilot CLI"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._begin("")

    def _begin(self, root: str) -> None:
        self._root = root
        self._is_printed = False
        self._accounts = Accounts()
        self._agents: Recent[str, _Agent] = Recent(REMEMBERED)
        self._calls: Recent[str, _OpenCall] = Recent(REMEMBERED)
        self._permissions: Recent[str, str | None] = Recent(REMEMBERED)
        """By request, the call that waits for it."""

    @staticmethod
    def recognises(record: Json) -> bool:
        return {"data", "id", "parentId"} <= record.keys() and record["type"].startswith(_FAMILIES)

    def read(self, record: Json) -> Iterator[Json]:
        if record.get("type") == "result" and self._root:  # the last line of the printed output
            yield self._enveloped({"id": f"end.{record['timestamp']}", "type": "end"}, record, self._agent(MAIN))
        translate = getattr(self, f"_on_{record.get('type')}".replace(".", "_"), None)
        if translate is None:
            return
        data = record["data"]
        if record["type"] == "session.start":
            self._begin(data["sessionId"])
        elif not self._root:
            yield self._without_start(record)
        agent = self._agent(record.get("agentId") or data.get("parentToolCallId") or MAIN)
        for number, event in enumerate(translate(data, agent)):
            yield self._enveloped({"id": f"{record['id']}.{number}", **event}, record, agent)

    def _enveloped(self, event: Json, record: Json, agent: _Agent) -> Json:
        return {"v": 1, "origin": "log", "time": record.get("timestamp"), **self._names(agent), **event}

    def _names(self, agent: _Agent) -> Json:
        is_nested = agent.parent not in (None, self._root)
        return {"session": agent.session, "parent": agent.parent, "root": self._root if is_nested else None}

    def _without_start(self, record: Json) -> Json:
        """The printed output names its session only at its end."""
        folder = PureWindowsPath(self._source).parent
        is_filed = folder.parent.name == "session-state"
        self._begin(folder.name if is_filed else made_up_session("copilot", None, record["id"], self._source))
        self._is_printed = not is_filed
        facts = {"id": "session", "type": "session", "harness": "copilot-cli", "source": self._source}
        return self._enveloped(facts, record, self._agent(MAIN))

    def _agent(self, name: str) -> _Agent:
        agent = self._agents.get(name)
        if agent is None:
            # Older versions name a sub-agent after the call that started it, which another session may have too.
            is_unique = UUID.fullmatch(name) and not self._is_printed
            session = name if is_unique else f"{self._root}:{name}"
            agent = _Agent(self._root) if name == MAIN else _Agent(session, self._root)
        self._agents.swap(name, agent)
        return agent

    def _on_session_start(self, data: Json, _: _Agent) -> Iterator[Json]:
        context = data.get("context") or {}
        yield {
            "type": "session",
            "harness": "copilot-cli",
            "harness_version": data.get("copilotVersion"),
            "model": data.get("selectedModel"),
            "source": self._source,
            "base_commit": context.get("headCommit"),
            **workplace(context.get("cwd")),
        }

    def _on_model_call_start(self, data: Json, agent: _Agent) -> Iterator[Json]:
        """Only the printed output has it, and nothing else there names the model."""
        if data.get("model", agent.model) != agent.model:
            agent.model = data["model"]
            yield {"type": "session", "model": agent.model}

    def _on_session_model_change(self, data: Json, _: _Agent) -> Iterator[Json]:
        if data["newModel"] != "auto":
            yield {"type": "session", "model": data["newModel"]}

    def _on_session_auto_mode_resolved(self, data: Json, _: _Agent) -> Iterator[Json]:
        yield {"type": "session", "model": data.get("chosenModel")}

    def _on_session_permissions_changed(self, data: Json, _: _Agent) -> Iterator[Json]:
        skips = bool(data.get("allowAllPermissions")) or data.get("mode") == "allow-all"
        yield {"type": "session", "skips_permissions": skips}

    def _on_system_message(self, data: Json, agent: _Agent) -> Iterator[Json]:
        yield {"type": "rule", "name": data.get("name") or "system prompt", "text": data["content"]}
        if agent.parent is None and _HEADLESS in data["content"][:_OPENING]:
            yield {"type": "session", "headless": True}

    def _on_system_notification(self, data: Json, _: _Agent) -> Iterator[Json]:
        yield message("harness", data["content"])

    def _on_user_message(self, data: Json, agent: _Agent) -> Iterator[Json]:
        source = data.get("source") or "user"
        if source.startswith(("skill-", "system", "instruction")):
            yield message("harness", data["content"])
        elif data.get("isAutopilotContinuation"):
            # What the model is sent begins with the time.
            text = data["content"] or data.get("transformedContent", "").rpartition("</current_datetime>")[2]
            yield message("user", text.strip(), author="machine")
        else:
            yield message("user", data["content"], author="machine" if source != "user" or agent.parent else None)

    def _on_assistant_message(self, data: Json, agent: _Agent) -> Iterator[Json]:
        reply = reply_of(data)
        if agent.parent is None:
            yield from self._accounts.on_reply(data)
        for _, words in words_of(reply, data.get("reasoningText"), data.get("content")):
            yield words
        requests = data.get("toolRequests") or []
        agent.has_answered = not requests
        for request in requests:
            yield self._call(request["toolCallId"], request["name"], request.get("arguments"), agent) | {"reply": reply}

    def _call(self, id: str, tool: str, arguments: object, agent: _Agent) -> Json:
        self._calls.swap(id, _OpenCall(tool, agent.session))
        return {"type": "call", "call_id": id, "tool": tool, "args": arguments_of(arguments)}

    def _on_assistant_turn_end(self, _: Json, agent: _Agent) -> Iterator[Json]:
        """To Copilot CLI, each request with its calls is a turn."""
        if agent.has_answered:
            agent.has_answered = False
            yield {"type": "wait"}

    def _on_tool_execution_start(self, data: Json, agent: _Agent) -> Iterator[Json]:
        if data["toolCallId"] not in self._calls:
            yield self._call(data["toolCallId"], data["toolName"], data.get("arguments"), agent)

    def _on_tool_execution_complete(self, data: Json, _: _Agent) -> Iterator[Json]:
        if data.get("isUserRequested"):  # a command that the person typed after `!`
            return
        call = self._calls.pop(data["toolCallId"], None)
        text = (data.get("result") or {}).get("content") or ""
        if data["success"]:
            result = tools.success(call.tool if call else "", text)
        else:
            error = data.get("error") or {}
            result = tools.failure(error.get("message") or text, error.get("code"))
        yield {"type": "result", "call_id": data["toolCallId"], "child": call and call.child, **result}

    def _on_permission_requested(self, data: Json, _: _Agent) -> Iterator[Json]:
        if not data.get("resolvedByHook"):
            call_id = data["permissionRequest"].get("toolCallId")
            self._permissions.swap(data["requestId"], call_id)
            yield {"type": "wait", "blocked_by": "permission", "call_id": call_id}

    def _on_permission_completed(self, data: Json, agent: _Agent) -> Iterator[Json]:
        if data["requestId"] in self._permissions:
            yield {"type": "answer", "call_id": self._permissions.pop(data["requestId"])}
        if (data.get("result") or {}).get("interrupt"):  # a hook ends the turn
            agent.has_answered = True

    def _on_subagent_started(self, data: Json, agent: _Agent) -> Iterator[Json]:
        if agent.parent is None:  # older versions tell it as the parent's event
            agent = self._agent(data["toolCallId"])
        if call := self._calls.get(data["toolCallId"]):
            call.child = agent.session
            agent.parent = call.session
        facts = {"harness": "copilot-cli", "model": data.get("model"), "source": self._source}
        yield {"type": "session", "spawned_by": data["toolCallId"], **facts, **self._names(agent)}

    def _on_subagent_completed(self, data: Json, agent: _Agent) -> Iterator[Json]:
        if agent.parent is None:
            agent = self._agent(data["toolCallId"])
        reason = "failed" if data.get("error") else "cancelled" if data.get("cancelled") else "completed"
        yield {"type": "end", "reason": reason, "detail": data.get("error"), **self._names(agent)}

    _on_subagent_failed = _on_subagent_completed

    def _on_abort(self, data: Json, agent: _Agent) -> Iterator[Json]:
        agent.has_answered = False
        yield {"type": "wait" if data.get("reason") == "autopilot_credit_limit" else "interruption"}

    def _on_session_task_complete(self, _: Json, agent: _Agent) -> Iterator[Json]:
        agent.has_answered = True
        yield from ()

    def _on_session_error(self, data: Json, _: _Agent) -> Iterator[Json]:
        yield message("harness", f"Error: {data['message']}")
        if data.get("errorType") in _API_ERRORS or data.get("statusCode"):
            yield api_error(data["message"])

    def _on_session_compaction_complete(self, data: Json, _: _Agent) -> Iterator[Json]:
        if data.get("success"):
            tokens = {
                "tokens_before": data.get("preCompactionTokens"),
                "tokens_after": data.get("postCompactionTokens"),
            }
            yield {"type": "compaction", "trigger": "manual" if data.get("trigger") == "manual" else "auto", **tokens}
            if data.get("summaryContent"):
                yield message("summary", data["summaryContent"])

    def _on_session_truncation(self, data: Json, _: _Agent) -> Iterator[Json]:
        before = data.get("preTruncationTokensInMessages")
        after = data.get("postTruncationTokensInMessages")
        if before != after:
            yield {"type": "compaction", "trigger": "auto", "tokens_before": before, "tokens_after": after}

    def _on_session_context_cleared(self, _data: Json, _: _Agent) -> Iterator[Json]:
        yield {"type": "compaction"}

    def _on_session_usage_record(self, data: Json, _: _Agent) -> Iterator[Json]:
        yield self._accounts.on_record(data["usage"])

    def _on_session_usage_checkpoint(self, data: Json, _: _Agent) -> Iterator[Json]:
        return self._accounts.on_checkpoint(data)

    def _on_session_shutdown(self, data: Json, _: _Agent) -> Iterator[Json]:
        for name, total in self._accounts.on_shutdown(data):
            yield total | self._names(self._agent(name))
        yield {"type": "end", "reason": data.get("shutdownType"), "detail": data.get("errorReason")}
