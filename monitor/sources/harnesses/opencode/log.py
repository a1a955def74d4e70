"""OpenCode's exports, database and `run` output hold the same parts, so events are named after the parts' ids."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import ClassVar

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.harnesses.claude_code.texts import without_reminders
from stallwatch.monitor.sources.readers.base import Json, Parts, api_error, guarded, workplace

QUESTIONS = ("question", "plan_exit")
"""Tools whose result is a person's answer."""

_NOT_FAILURES = {
    "declined": ("The user rejected permission", "The user dismissed"),
    "blocked": ("The user has specified a rule",),
    "cancelled": ("Tool execution aborted",),
}
_SURVIVED = ("MessageAbortedError", "ContextOverflowError")  # a person broke it off; a compaction follows
_TURN_GOES_ON = (None, "tool-calls", "unknown")
_SAVED_TO = re.compile(r"Full output saved to: [^\n]{0,500}[/\\]tool_\w+")
_RULE_HEADING = re.compile(r"^Instructions from: (.+)\n", re.MULTILINE)


class OpenCode:
    """What `opencode export` prints. The database is handed over in the same shape, a few messages at a time."""

    name: ClassVar[str] = "OpenCode"
    document_marks: ClassVar[tuple[str, ...]] = ('"projectID"',)

    def __init__(self, source: str) -> None:
        self._source = source

    @staticmethod
    def recognises(record: Json) -> bool:
        info = record.get("info")
        return isinstance(info, dict) and str(info.get("id")).startswith("ses_") and "messages" in record

    def read(self, record: Json) -> Iterator[Json | UserError]:
        info = record["info"]
        envelope = _envelope(info["id"], (info.get("time") or {}).get("created"))
        envelope |= {"parent": info.get("parentID"), "root": info.get("rootID")}
        yield envelope | _announcement(self._source)
        yield envelope | details(info)
        pruned: list[Json] = []
        for message in _without_queued(record["messages"]):
            yield from guarded("an OpenCode message", _with_prunings(message, pruned, envelope))
        yield from pruned


class OpenCodeRun:
    """What `opencode run --format json` prints: each finished part, without prompts, models and sub-agents."""

    name: ClassVar[str] = "OpenCode run"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._session: str | None = None
        self._reply: str | None = None

    @staticmethod
    def recognises(record: Json) -> bool:
        return "sessionID" in record and "timestamp" in record and ("part" in record or record.get("type") == "error")

    def read(self, record: Json) -> Iterator[Json]:
        if not self.recognises(record):
            return
        envelope = _envelope(record["sessionID"], record["timestamp"])
        if record["sessionID"] != self._session:
            self._session = record["sessionID"]
            yield envelope | _announcement(self._source)
        if "part" not in record:
            yield from _named(_failure(record["error"], envelope), f"error-{record['timestamp']}", envelope)
            return
        part = record["part"]
        if part["type"] == "step-start":
            self._reply = part["id"]
        yield from _part(part, {"role": "assistant"}, self._reply, envelope)


def details(info: Json) -> Json:
    facts = {"harness_version": info.get("version"), **workplace(info.get("directory"))}
    return {"id": "details", "type": "session", **facts}


def prompt(part: Json) -> Json:
    injected = part.get("synthetic") or part.get("ignored")
    return {"type": "message", "role": "harness" if injected else "user", "text": part["text"]}


def result(tool: str, call_id: str, state: Json) -> Json:
    event: Json = {"type": "result", "call_id": call_id}
    metadata = state.get("metadata") or {}
    if tool == "task":
        event["child"] = metadata.get("sessionId")
    if state.get("status") == "error":
        error = state["error"]
        status = next((status for status, starts in _NOT_FAILURES.items() if error.startswith(starts)), "error")
        return event | {"output": error, "status": status}
    # A command that fails still completes, one that is killed has an `exit` of null, and so does a call to no tool.
    failed = tool == "invalid" or metadata.get("exit", 0) != 0
    output = _unwrapped(state["output"], event.get("child"))
    return event | {"output": output, "status": "error" if failed else "ok", "exit_code": metadata.get("exit")}


def broken_off(error: Json) -> Json:
    """Why a reply broke off."""
    if error["name"] == "MessageAbortedError":
        return {"type": "interruption"}
    return {"type": "message", "role": "harness", "text": _error_text(error)}


def death(error: Json) -> list[Json]:
    """The draft of a turn that has died of this error, if it has."""
    return [] if error["name"] in _SURVIVED else [api_error(_error_text(error))]


def _error_text(error: Json) -> str:
    text: str = (error.get("data") or {}).get("message") or error["name"]
    return text


def _announcement(source: str) -> Json:
    return {"id": "session", "type": "session", "harness": "opencode", "source": source}


def _envelope(session: str, time: float | None) -> Json:
    return {"v": 1, "session": session, "origin": "log", **_at(time)}


def _at(milliseconds: float | None) -> Json:
    if milliseconds and milliseconds // 10**9 == 1:  # these years in seconds, and January 1970 in milliseconds
        raise ValueError(milliseconds)
    return {"time": datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()} if milliseconds else {}


def _named(parts: Parts, id: str, envelope: Json) -> Iterator[Json]:
    return ({"id": f"{id}.{name}", **envelope, **event} for name, event in parts)


def _without_queued(messages: list[Json]) -> list[Json]:
    """Without the prompts that wait behind a reply in progress, whose results come before them."""
    for index in reversed(range(len(messages))):
        match messages[index]:
            case {"info": {"role": "assistant", "time": dict(time)}}:
                return messages if "completed" in time else messages[: index + 1]
    return messages


def _with_prunings(message: Json, pruned: list[Json], envelope: Json) -> Iterator[Json | UserError]:
    """A pruning is noted on the old result itself. It waits in `pruned` for the first message that came after it."""
    began = _at(message["info"]["time"]["created"]).get("time", "")
    yield from (event for event in pruned if event["time"] <= began)
    pruned[:] = [event for event in pruned if event["time"] > began]
    yield from _message(message, envelope)
    for part in message["parts"]:
        match part:
            case {"id": id, "callID": call_id, "state": {"time": {"compacted": time}}} if time:
                pruning = {"type": "compaction", "trigger": "auto", "cleared": [call_id]}
                pruned.append({"id": f"{id}.pruned", **envelope, **_at(time), **pruning})


def _message(message: Json, envelope: Json) -> Iterator[Json | UserError]:
    info = message["info"]
    created = info["time"]["created"]
    envelope = envelope | _at(created)
    requests = 0
    for part in message["parts"]:
        # A fork copies messages under new ids. By its time, a request is known again there and counts once.
        yield from guarded("an OpenCode part", _part(part, info, f"{created}.{requests}", envelope))
        if isinstance(part, dict) and part.get("type") == "step-finish":
            requests += 1
    if "completed" in info["time"] and not requests:
        yield from _named(_usage(info, info, f"{created}.0"), info["id"], envelope)
    if info.get("error"):
        yield from _named(_failure(info["error"], envelope), info["id"], envelope)


def _part(part: Json, info: Json, reply: str | None, envelope: Json) -> Iterator[Json]:
    yield from _named(_part_events(part, info, reply, envelope), part["id"], envelope)


def _part_events(part: Json, info: Json, reply: str | None, envelope: Json) -> Parts:
    match part["type"]:
        case "text" if info["role"] == "user":
            yield "text", prompt(part)
        case "text" | "reasoning":
            time = part.get("time") or {}
            is_whole = "end" in time or "completed" in info.get("time", {})
            role = _role(part, info)
            if is_whole and (text := part["text"]):
                yield "text", {"type": "message", "role": role, "text": text, "reply": reply, **_at(time.get("end"))}
        case "tool" if part["state"]["status"] != "pending":  # until then its arguments are still being written
            yield from _tool(part, reply)
        case "step-finish":
            yield from _usage(part, info, reply)
            if part.get("reason") not in _TURN_GOES_ON and not info.get("summary"):
                yield "stop", _stop(part["reason"], envelope)
        case "compaction":
            yield "compaction", {"type": "compaction", "trigger": "auto" if part.get("auto") else "manual"}


def _role(part: Json, info: Json) -> str:
    if part["type"] == "reasoning":
        return "reasoning"
    return "summary" if info.get("summary") else "agent"


def _tool(part: Json, reply: str | None) -> Parts:
    tool = part["tool"]
    call_id = part["callID"]
    state = part["state"]
    start = state.get("time", {}).get("start")
    end = state.get("time", {}).get("end")
    call = {"type": "call", "call_id": call_id, "tool": tool, "args": state.get("input"), "reply": reply}
    yield "call", call | _at(start)
    if tool in QUESTIONS:
        yield "wait", {"type": "wait", **_at(start)}
    if state["status"] in ("completed", "error"):
        duration = max(0, end - start) / 1000 if start and end else None
        yield "result", result(tool, call_id, state) | {"duration": duration, **_at(end)}
        if (state.get("metadata") or {}).get("loaded"):
            yield from _rules(state["output"])


def _rules(output: str) -> Parts:
    """Reading a file also brings in the rule files of its folder."""
    reminder = output[len(without_reminders(output)) :].rstrip().removesuffix("</system-reminder>")
    pieces = _RULE_HEADING.split(reminder)
    for index, (path, text) in enumerate(zip(pieces[1::2], pieces[2::2], strict=True)):
        yield f"rule{index}", {"type": "rule", "name": path, "text": text.strip()}


def _usage(holder: Json, info: Json, reply: str | None) -> Parts:
    tokens = holder.get("tokens") or {}
    cache = tokens.get("cache") or {}
    sent = {"input": tokens.get("input"), "cache_read": cache.get("read"), "cache_write": cache.get("write")}
    context = sum(filter(None, sent.values()))
    output = tokens.get("output") or 0
    if tokens.get("total") != context + output:  # some versions have counted reasoning as output already
        output += tokens.get("reasoning") or 0
    # A step that has finished was a request, also if the model sent nothing back.
    if context or output or holder is not info:
        request = {"reply": reply, "model": info.get("modelID"), "cost_usd": holder.get("cost")}
        yield "usage", {"type": "usage", **request, **sent, "output": output, "context": context}


def _failure(error: Json, envelope: Json) -> Parts:
    yield "error", broken_off(error)
    for draft in death(error):
        yield "death", draft
    yield "stop", _stop(error["name"], envelope)


def _stop(reason: str, envelope: Json) -> Json:
    return {"type": "end", "reason": reason} if envelope.get("parent") else {"type": "wait"}


def _unwrapped(output: str, child: str | None) -> str:
    if output == "(no output)":
        return ""
    if child:
        _, found, words = output.partition("<task_result>")
        return words.rpartition("</task_result>")[0].strip() if found else output.replace(child, "")
    if output.endswith("</system-reminder>"):
        output = without_reminders(output)
    return _SAVED_TO.sub("Full output saved.", output)
