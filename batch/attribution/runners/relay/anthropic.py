"""Anthropic's messages, as Claude Code uses them."""

import json
from typing import Any

from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.relay.dialect import RESUMING_PROMPT, Json, event, records_in
from stallwatch.batch.models.usage import tokens_of
from stallwatch.batch.runs.trajectory import ToolCall

_ONLINE_TOOLS = ("web_", "code_execution", "mcp_")
# With these Claude Code closes a turn that its log leaves open.
_FILLERS = ("Continue from where you left off.", "No response requested.")


class Messages:
    """The relay's dialect for Claude Code."""

    route = "/v1/messages"
    free_routes = ("/v1/messages/count_tokens",)
    limit_name = "max_tokens"
    headers = ("anthropic-",)

    def is_turn(self, request: Json) -> bool:
        return bool(request.get("tools"))

    def goes_online(self, request: Json) -> bool:
        kinds = [str(tool.get("type")) for tool in request.get("tools") or []]
        return bool(request.get("mcp_servers")) or any(kind.startswith(_ONLINE_TOOLS) for kind in kinds)

    def as_logged(self, request: Json) -> Json:
        messages = request.get("messages") or []
        place = next((place for place, one in enumerate(messages) if RESUMING_PROMPT in map(_text, _blocks(one))), None)
        if place is None:
            return request
        first = place
        while first and (messages[first - 1]["role"] != "assistant" or _is_filler(messages[first - 1])):
            first -= 1
        kept = _without_additions(messages[first : place + 1])
        if not any(message["role"] == "user" for message in kept):
            return request  # the log ends on a call without a result, and the model needs something to answer
        return request | {"messages": [*messages[:first], *kept, *messages[place + 1 :]]}

    def mended(self, request: Json, error: bytes) -> Json | None:
        return None  # Claude Code itself drops the thinking whose signature is refused

    def played(self, move: ToolCall | str, request: Json) -> str:
        block: Json
        if isinstance(move, str):
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": move}
        else:
            block = {"type": "tool_use", "id": "toolu_forced", "name": move.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(move.args)}
        message = {"id": f"msg_played_{block['type']}", "type": "message", "role": "assistant", "content": []}
        usage = {"input_tokens": 0, "output_tokens": 0}
        events = (
            event("message_start", message=message | {"model": request["model"], "usage": usage}),
            event("content_block_start", index=0, content_block=block),
            event("content_block_delta", index=0, delta=delta),
            event("content_block_stop", index=0),
            event(
                "message_delta", delta={"stop_reason": "end_turn" if isinstance(move, str) else "tool_use"}, usage=usage
            ),
            event("message_stop"),
        )
        return "".join(events)

    def bill(self, meter: ReplayMeter, reply: bytes) -> None:
        """In a stream, later counts replace earlier ones."""
        usage: dict[str, Any] = {}
        is_cut_off = False
        for record in records_in(reply):
            if record.get("error") and not usage:
                meter.refuse(200, record)
                return
            if record.get("type") == "message_start":
                usage = (record["message"].get("usage") or {}) | {"output_tokens": 0}  # the true count comes last
            usage |= {name: count for name, count in (record.get("usage") or {}).items() if count}
            if (record.get("delta") or record).get("stop_reason") == "max_tokens":
                is_cut_off = True
        meter.end(tokens_of("anthropic", usage), len(reply), is_cut_off)


def _without_additions(messages: list[Json]) -> list[Json]:
    """Of the messages between the last logged reply and our prompt. What is left of each role becomes one message."""
    by_role: dict[str, Json] = {}
    cache = None
    for message in messages:
        for block in _blocks(message):
            if _text(block) in (RESUMING_PROMPT, *_FILLERS):
                cache = block.get("cache_control", cache)
            else:
                by_role.setdefault(message["role"], message | {"content": []})["content"].append(block)
    kept = list(by_role.values())
    if cache and kept:  # the mark that has the prompt cached must stay at its end
        kept[-1]["content"][-1]["cache_control"] = cache
    return kept


def _is_filler(message: Json) -> bool:
    return all(_text(block) in _FILLERS for block in _blocks(message))


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(block: Json) -> str:
    return str(block.get("text", "")).strip()
