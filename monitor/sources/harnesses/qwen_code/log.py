"""Reads Qwen Code's chat files, which have Claude Code's envelope around Gemini's messages.

A rewind only points at an earlier line. It takes back no step that was made and no token that was spent.
"""

from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harness import Header
from stallwatch.monitor.sources.harnesses.gemini_cli.tools import parts_text, response_text
from stallwatch.monitor.sources.harnesses.qwen_code.tools import result_of
from stallwatch.monitor.sources.readers.base import Json, api_error, message, tokens_with_cache, workplace
from stallwatch.monitor.sources.readers.provider import words_of
from stallwatch.monitor.text import digest

REMEMBERED = 256  # sub-agents
_BY_A_MACHINE = ("cron", "goal_runtime", "notification")
_COUNTS = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount", "thoughtsTokenCount")
_TELEMETRY_COUNTS = ("input_token_count", "output_token_count", "cached_content_token_count", "thoughts_token_count")


def header_of(first_line: object) -> Header | None:
    """A sub-agent's file is read with its parent's, which has the model of its requests."""
    match first_line:
        case {"session_id": str(session), "qwen_code_version": _}:
            return Header(session, is_stream=True)
        case {"sessionId": str(session), "message": {"parts": _}} | {"sessionId": str(session), "systemPayload": _}:
            return Header(session, is_stream=False)
    return None


class QwenCode:
    """The chat file of a session or of a sub-agent.

    Its telemetry lines tell of every request, also those of sub-agents and for summaries. They are given as totals,
    so they add only what the replies lack.
    """

    name: ClassVar[str] = "Qwen Code"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._session = ""
        self._window: int | None = None
        self._reply: str | None = None
        self._subagents: Recent[str, bool] = Recent(REMEMBERED)

    @staticmethod
    def recognises(record: Json) -> bool:
        return {"sessionId", "uuid"} <= record.keys() and ("systemPayload" in record or "parts" in record["message"])

    def read(self, record: Json) -> Iterator[Json]:
        translate = getattr(self, f"_on_{record.get('type')}", None)
        if translate is None:
            return
        root = record["sessionId"]
        agent = record.get("agentId")
        session = f"{root}:{agent}" if agent else root
        envelope = {"v": 1, "origin": "log", "session": session, "parent": agent and root}
        envelope["time"] = record.get("timestamp")
        if session != self._session:
            self._session = session
            facts = {"harness": "qwen-code", "harness_version": record.get("version"), "source": self._source}
            yield {"id": "session", **envelope, "type": "session", **facts, **workplace(record.get("cwd"))}
        for number, event in enumerate(translate(record)):
            yield {"id": f"{record['uuid']}.{number}", **envelope, **event}

    def _on_user(self, record: Json) -> Iterator[Json]:
        if text := parts_text(record["message"]["parts"]):
            is_machine = record.get("subtype") in _BY_A_MACHINE or record.get("agentId")
            yield message("user", text, author="machine" if is_machine else None)

    def _on_assistant(self, record: Json) -> Iterator[Json]:
        """A sub-agent's reply is a line with its tokens and words, and then one for each call."""
        usage = record.get("usageMetadata")
        if usage or not record.get("agentId") or "agentRound" in record:
            self._reply = record["uuid"]
        if usage:
            tokens = _tokens([usage.get(name) for name in _COUNTS], usage.get("totalTokenCount"))
            yield {"type": "usage", "reply": self._reply, "model": record.get("model"), **tokens}
        parts = (record.get("message") or {}).get("parts") or []
        thought = "".join(part.get("text") or "" for part in parts if part.get("thought"))
        said = parts_text(parts)
        for _, words in words_of(self._reply, thought, said):
            yield words
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        for call in calls:
            fields = {"call_id": call.get("id"), "tool": call["name"], "args": call.get("args")}
            yield {"type": "call", "reply": self._reply, **fields}
        if not calls and (said or not record.get("agentId")):
            yield {"type": "wait"}  # if calls follow, they set it running again
        if record.get("contextWindowSize", self._window) != self._window:
            self._window = record["contextWindowSize"]
            yield {"type": "session", "context_window": self._window}

    def _on_tool_result(self, record: Json) -> Iterator[Json]:
        detail = record.get("toolCallResult") or {}
        parts = record["message"]["parts"]
        for answer in (part["functionResponse"] for part in parts if "functionResponse" in part):
            response = answer.get("response") or {}
            text = response_text(response)
            if pictures := [part for part in (*parts, *answer.get("parts", ())) if "inlineData" in part]:
                text += f"\n[image {digest(repr(pictures))}]"
            result = result_of(answer.get("name", ""), text, "error" in response, detail.get("errorType"))
            id = answer.get("id")
            child = next((agent for agent in self._subagents if id and agent.endswith(f"-{id}")), None)
            if child:
                result["child"] = f"{record['sessionId']}:{child}"
            # An id that the harness made up is missing from the call.
            yield {"type": "result", "call_id": None if _is_made_up(answer) else id, **result}

    def _on_system(self, record: Json) -> Iterator[Json]:
        payload = record.get("systemPayload") or {}
        match record.get("subtype"):
            case "chat_compression":
                info = payload.get("info") or {}
                tokens = {"tokens_before": info.get("originalTokenCount"), "tokens_after": info.get("newTokenCount")}
                yield {"type": "compaction", **tokens}
            case "turn_result" if payload.get("state") == "cancelled":
                yield {"type": "interruption"}
            case "ui_telemetry":
                yield from self._telemetry(record["sessionId"], payload["uiEvent"])

    def _telemetry(self, root: str, event: Json) -> Iterator[Json]:
        agent = event.get("subagent_id")
        if event["event.name"].endswith(".api_response"):
            tokens = _tokens([event.get(name) for name in _TELEMETRY_COUNTS], event.get("total_token_count"))
            total = {"type": "usage", "total": True, "model": event.get("model"), **tokens}
            if not agent:
                yield total
                return
            names = {"session": f"{root}:{agent}", "parent": root}
            yield total | names
            if not self._subagents.swap(agent, True):
                yield {"type": "session", "harness": "qwen-code", "model": event.get("model"), **names}
        elif event["event.name"].endswith(".api_error") and _is_of_the_turn(event):
            error = event.get("error_message") or event.get("error")
            yield message("harness", f"API Error: {error}")
            yield api_error(error)


def _is_of_the_turn(event: Json) -> bool:
    """The request for a title or a summary may fail without harm."""
    return "########" in event.get("prompt_id", "########") and not event.get("subagent_name")


def _is_made_up(answer: Json) -> bool:
    """Gemini's API gives calls no id. Qwen Code then makes one of the tool's name, the time and a random number."""
    return str(answer.get("id")).startswith(f"{answer.get('name')}-1")


def _tokens(counts: list[int | None], total: int | None) -> Json:
    """Gemini's API counts thoughts apart from the output, and OpenAI's as a part of it. The total tells which."""
    prompt, output, cached, thoughts = counts
    if thoughts and total == (prompt or 0) + (output or 0) + thoughts:
        output = (output or 0) + thoughts
    return tokens_with_cache(prompt, output, cached)
