"""Logs that stallwatch cannot read whole. They are refused by name, since half a log looks like a healthy run."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Call, Event, Result
from stallwatch.monitor.sources.readers.base import Json, messages_in

MAX_UNANSWERED_REPLIES = 2  # a run may be killed in its first call, and again when it is resumed
_CLINE_TEXT = re.compile(r"\s*(?:<environment_details>|\[\w{1,40} for '.{0,2000}\] Result:)")


class Unread(UserError):
    """A log that is refused as a whole."""


class UnreadFormat(Unread):
    """The log of a harness that has no reader."""

    def __init__(self, harness: str) -> None:
        super().__init__(f"it is a log of {harness}, which stallwatch does not read")
        self.harness = harness


@dataclass(frozen=True)
class _Known:
    """The marks of a harness whose logs are not read."""

    harness: str
    recognises: Callable[[Json], bool] = lambda _: False
    first_line: re.Pattern[str] | None = None
    """For a log that is no JSON."""


def _is_qwen_code(record: Json) -> bool:
    """Its transcripts have Claude Code's envelope around Gemini's messages."""
    if record.get("subtype") == "init":
        return "qwen_code_version" in record
    return "sessionId" in record and ("systemPayload" in record or "parts" in record["message"])


def _is_cline(record: Json) -> bool:
    """Its extension keeps Anthropic's messages, with the results as text. Roo Code and Kilo Code are its forks."""
    if "ts" in record and record.get("type") in ("say", "ask"):
        return record["type"] in record
    messages = messages_in(record)
    if "sessionId" in record and any({"role", "modelInfo"} <= message.keys() for message in messages):
        return True  # its command line
    contents = (message.get("content") for message in messages or [record] if message.get("role") == "user")
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    return any(_CLINE_TEXT.match(block.get("text", "")) for block in blocks)


def _is_copilot_cli(record: Json) -> bool:
    kinds = ("session.start", "session.resume", "user.message", "assistant.message", "tool.execution_start")
    return record.get("type") in kinds and {"data", "parentId"} <= record.keys()


def _is_pi(record: Json) -> bool:
    if record.get("type") == "session":
        return {"id", "cwd", "timestamp"} <= record.keys() and "session" not in record
    return record.get("type") == "message" and "parentId" in record and "role" in record["message"]


def _is_cursor(record: Json) -> bool:
    """Its printed stream begins like Claude Code's, which lists its tools. Its transcripts have no envelope."""
    if record.get("subtype") == "init":
        return record.get("apiKeySource") in ("env", "flag", "login") and "tools" not in record
    if record.get("type") == "tool_call":
        return {"session_id", "call_id", "tool_call"} <= record.keys()
    return record.keys() == {"role", "message"} and isinstance(record["message"]["content"], list)


def _is_antigravity(record: Json) -> bool:
    return {"step_index", "source", "type", "status", "created_at"} <= record.keys()


def _is_kiro(record: Json) -> bool:
    return record.get("kind") in ("Prompt", "AssistantMessage", "ToolResults") and "message_id" in record["data"]


UNREAD = (
    _Known("Qwen Code", _is_qwen_code),
    _Known("Cline (or a fork, such as Roo Code or Kilo Code)", _is_cline),
    _Known("Copilot CLI", _is_copilot_cli),
    _Known("Pi (or OpenClaw)", _is_pi),
    _Known("Cursor", _is_cursor, re.compile(r"user:\s+<user_query>")),
    _Known("Antigravity", _is_antigravity),
    _Known("Kiro CLI", _is_kiro),
    _Known("Aider", first_line=re.compile(r"# aider chat started at \d")),
)


def refuse_known_record(record: Json) -> None:
    for known in UNREAD:
        with suppress(TypeError, AttributeError, LookupError):  # a mark, on a value of another type
            if known.recognises(record):
                raise UnreadFormat(known.harness)


def refuse_known_text(start: str) -> None:
    for known in UNREAD:
        if known.first_line and known.first_line.match(start.lstrip()):
            raise UnreadFormat(known.harness)


class Answers:
    """A check that a log's calls get results. An agent does not go on calling tools that never answer."""

    def __init__(self) -> None:
        self._has_result = False
        self._calling_replies: set[str] = set()

    def on_event(self, event: Event) -> None:
        if isinstance(event, Result):
            self._has_result = True
        elif isinstance(event, Call) and event.reply and not self._has_result:
            self._calling_replies.add(event.reply)

    def check(self, format: str) -> None:
        if not self._has_result and len(self._calling_replies) > MAX_UNANSWERED_REPLIES:
            raise Unread(f"read as {format}, it has tool calls but no results, so its steps cannot be judged")
