"""OpenAI's responses, as Codex uses them."""

from collections.abc import Iterator, Sequence

from stallwatch.batch.attribution.runners.conversations.codex import call_item, script_of
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.relay.dialect import RESUMING_PROMPT, Json, event, records_in
from stallwatch.batch.models.usage import tokens_of
from stallwatch.batch.runs.trajectory import ToolCall

_OFFLINE_TOOLS = ("function", "custom", "tool_search", "local_shell")
_SURROUNDINGS = ("<environment_context>", "<skills_instructions>")
_PREAMBLES = (*_SURROUNDINGS, "# AGENTS.md instructions")
_OWN_NAMESPACE = "functions"


class Responses:
    """The relay's dialect for Codex."""

    route = "/responses"
    free_routes = ()
    limit_name = "max_output_tokens"
    headers = ("openai-beta", "x-codex-", "x-openai-")

    def is_turn(self, request: Json) -> bool:
        return any(_tools(request))

    def goes_online(self, request: Json) -> bool:
        return any(tool.get("type") not in _OFFLINE_TOOLS for tool in _tools(request))

    def as_logged(self, request: Json) -> Json:
        items = request["input"]
        place = next((place for place, item in enumerate(items) if _texts(item) == [RESUMING_PROMPT]), None)
        if place is None:
            return request
        first = place
        while first and _is_preamble(items[first - 1]):
            first -= 1
        logged = items[:first]
        preamble = items[first:place]
        rest = items[place + 1 :]
        if not any(map(_is_preamble, logged)):  # a log that was written from events has none of its own
            return request | {"input": [*preamble, *logged, *rest]}
        # Its new surroundings are meant to pass for those that the log has described.
        news = [_without_surroundings(item) if _texts(item) else item for item in preamble]
        return request | {"input": [*logged, *(item for item in news if item.get("content") != []), *rest]}

    def mended(self, request: Json, error: bytes) -> Json | None:
        """Past reasoning is encrypted for the account that asked for it, which need not be this one."""
        kept = [item for item in request["input"] if item.get("type") != "reasoning"]
        if b"invalid_encrypted_content" not in error or len(kept) == len(request["input"]):
            return None
        return request | {"input": kept}

    def played(self, move: ToolCall | str, request: Json) -> str:
        item: Json
        if isinstance(move, str):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}
        else:
            offered = {tool.get("name"): tool for tool in _tools(request)}
            is_in_script = move.tool not in offered and "exec" in offered
            call = ToolCall(tool="exec", args={"input": script_of([move])}) if is_in_script else move
            item = call_item(call, "call_forced")
            if (namespace := offered.get(call.tool, {}).get("namespace", _OWN_NAMESPACE)) != _OWN_NAMESPACE:
                item["namespace"] = namespace
        response = {"id": f"resp_played_{item['type']}"}
        events = (
            event("response.created", response=response),
            event("response.output_item.done", output_index=0, item=item),
            event("response.completed", response=response),
        )
        return "".join(events)

    def bill(self, meter: ReplayMeter, reply: bytes) -> None:
        records = records_in(reply) or [{}]
        response = records[-1].get("response") or records[-1]
        usage = response.get("usage") or {}
        if not usage and (response.get("error") or response.get("type") == "error"):
            meter.refuse(200, response)
            return
        as_in_chat = {
            "prompt_tokens": usage.get("input_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
            "completion_tokens": usage.get("output_tokens"),
        }
        is_cut_off = (response.get("incomplete_details") or {}).get("reason") == "max_output_tokens"
        meter.end(tokens_of("openai", as_in_chat), len(reply), is_cut_off)


def _tools(request: Json) -> Iterator[Json]:
    """In code mode they are an item of the input."""
    yield from _flat(request.get("tools") or [], _OWN_NAMESPACE)
    for item in request["input"]:
        yield from _flat(item.get("tools") or [], _OWN_NAMESPACE)


def _flat(tools: Sequence[Json], namespace: str) -> Iterator[Json]:
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from _flat(tool["tools"], tool["name"])
        else:
            yield tool | {"namespace": namespace}


def _texts(item: Json) -> list[str]:
    """Those of a message to the model."""
    if item.get("role") not in ("user", "developer") or not isinstance(item.get("content"), list):
        return []
    return [str(block.get("text")) for block in item["content"]]


def _is_preamble(item: Json) -> bool:
    """Whether Codex itself has written it, to tell the model of its tools, rules and surroundings."""
    texts = _texts(item)
    return item.get("role") == "developer" or (bool(texts) and all(text.startswith(_PREAMBLES) for text in texts))


def _without_surroundings(item: Json) -> Json:
    blocks = zip(item["content"], _texts(item), strict=True)
    return item | {"content": [block for block, text in blocks if not text.startswith(_SURROUNDINGS)]}
