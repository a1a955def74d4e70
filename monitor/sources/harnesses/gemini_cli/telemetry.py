"""Gemini CLI's logs, whose calls have no ids, and its traces, which have content only with `telemetry.traces`."""

import re
from collections.abc import Iterator

from stallwatch.monitor.sources.harnesses.gemini_cli.tools import parts_text, response_text, result_of
from stallwatch.monitor.sources.otlp.fields import arguments, count, said, structured, usage
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord
from stallwatch.monitor.sources.readers.base import Json, first

# A sub-agent's records bear the parent's session id. Its own is in the prompt id, with the number of its turn.
_SUBAGENT_PROMPT = re.compile(r"([^#]+)#\d+")
_CONVERSING = ("main", "subagent")  # the other roles route, summarise or check, each with a history of its own


def translate(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    events = _span_events(record, export) if record.is_span else _log_events(record)
    for event in events:
        attributes = record.resource | record.attributes
        root = attributes.get("gen_ai.conversation.id") or attributes["session.id"]
        prompt_id = event.pop("prompt", None) or first(attributes, "prompt_id", "gen_ai.prompt.name")
        turn = _SUBAGENT_PROMPT.fullmatch(prompt_id or "")
        agent = turn[1] if turn else attributes.get("agent_id")
        yield event | ({"session": agent, "parent": root} if agent else {"session": root})


def _log_events(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    is_conversing = attributes.get("role", "main") in _CONVERSING
    match record.name.removeprefix("gemini_cli."):
        case "user_prompt":
            yield said("user", attributes.get("prompt"))
        case "tool_call":
            yield from _logged_call(record)
        case "api_request" if is_conversing:
            yield from _logged_outputs(structured(attributes.get("request_text"), []))
        case "api_response":
            yield from _logged_response(attributes, is_conversing)
        case "chat_compression":
            yield {
                "type": "compaction",
                **{name: count(attributes, name) for name in ("tokens_before", "tokens_after")},
            }
        case "agent.finish" if "agent_id" in attributes:
            yield {"type": "end", "reason": attributes.get("terminate_reason")}


def _logged_call(record: TelemetryRecord) -> Iterator[Json]:
    """The calls of a batch are logged together once all are done, in their order and within one span."""
    attributes = record.attributes
    call = {"tool": attributes["function_name"], "args": arguments(attributes.get("function_args"))}
    yield {"type": "call", "reply": record.parent or None, **call}
    if attributes.get("success") is False:
        result = (
            result_of(call["tool"], attributes["error"], failed=True) if "error" in attributes else {"status": "error"}
        )
        if attributes.get("decision") == "reject":
            result["status"] = "declined"
        yield {"type": "result", **call, **result}
    elif call["args"] is None:  # prompts are not logged, so no request will bring the output
        yield {"type": "result", "exit_code": structured(attributes.get("metadata"), {}).get("exitCode"), **call}


def _logged_outputs(history: list[Json]) -> Iterator[Json]:
    """What the calls printed is logged only as the end of the next request to the model."""
    parts = [part for message in history[-2:] for part in message.get("parts", [])]
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
    for call, answer in zip(calls, answers, strict=False):
        if "error" not in answer["response"]:
            once = answer.get("id") and f"output:{answer['id']}"  # a request may be tried again
            yield {"type": "result", "id": once, "tool": call["name"], "args": call.get("args", {}), **_result(answer)}


def _logged_response(attributes: Json, is_conversing: bool) -> Iterator[Json]:
    kinds = ("input", "output", "cached_content", "thoughts", "tool")
    prompt, output, cached, thoughts, tool = (count(attributes, f"{kind}_token_count") for kind in kinds)
    spent = usage(prompt and prompt + (tool or 0), output and output + (thoughts or 0), cached)
    yield spent | {"model": attributes.get("model"), "context": prompt if is_conversing else None}
    chunks = structured(attributes.get("response_text"))
    if is_conversing and isinstance(chunks, list):
        contents = [candidate.get("content", {}) for chunk in chunks for candidate in chunk.get("candidates", [])[:1]]
        parts = [part for content in contents for part in content.get("parts", [])]
        if text := "".join(map(parts_text, parts)):
            yield said("agent", text)
            if not any("functionCall" in part for part in parts):
                yield {"type": "wait"}


def _span_events(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    if record.name == "llm_call":
        yield from _model_request(record)
    elif record.name in ("tool_call", "schedule_tool_calls"):
        yield from _tool_span(record, export)


def _tool_span(record: TelemetryRecord, export: Export) -> Iterator[Json]:
    """The batch's span has the calls that were refused too. Each call's own is sent sooner, and is cut later."""
    is_one_call = record.name == "tool_call"
    batch = record.parent if is_one_call else record.id
    requests = _listed(record.attributes.get("gen_ai.input.messages"))
    endings = _listed(record.attributes.get("gen_ai.output.messages"))
    if is_one_call and not requests:
        requests = [_bare_request(record, export)]
    for request in requests:
        call = {"type": "call", "tool": request["name"], "args": request.get("args"), "reply": batch or None}
        yield _about(request, "call") | call | {"time": record.start}
    for ending in endings:
        yield _about(ending["request"], "result") | _ending(ending)
    if is_one_call and not endings:
        yield _about(requests[0], "result") | {"status": None if record.error is None else "error"}


def _model_request(record: TelemetryRecord) -> Iterator[Json]:
    attributes = record.attributes
    groups = structured(attributes.get("gen_ai.tool.definitions"), [])
    tools = [tool for group in groups for tool in group.get("functionDeclarations", [])]
    start = {"time": record.start}
    if tools:
        yield {"type": "session", "model": attributes.get("gen_ai.request.model"), **start}
        if prompt := parts_text(structured(attributes.get("gen_ai.system_instructions"))):
            yield {"type": "rule", "name": "system prompt", "text": prompt, **start}
    for tool in tools:
        definition = {"description": tool.get("description"), "parameters": tool.get("parametersJsonSchema")}
        yield {"type": "tool", "name": tool["name"], **definition, **start}
    if tools and (prompt_size := count(attributes, "gen_ai.usage.input_tokens")):
        # A span tells neither cached nor thinking tokens, so what was spent is taken from the logs alone.
        yield {"type": "usage", "model": attributes.get("gen_ai.request.model"), "context": prompt_size}


def _listed(value: object) -> list[Json]:
    parsed = structured(value, [])
    return parsed if isinstance(parsed, list) else [parsed]


def _bare_request(record: TelemetryRecord, export: Export) -> Json:
    """Without its content, only a model request of the same agent tells whose call it is."""
    name = record.attributes["gen_ai.tool.name"]
    call_id = record.attributes["gen_ai.tool.call_id"]
    batch = next(iter(export.ancestors(record)), None)
    beside = batch and export.child(batch.parent, "llm_call")
    if beside is None and not call_id.startswith(name):  # the main agent's ids all do
        raise KeyError("gen_ai.input.messages")
    return {"name": name, "callId": call_id, "prompt_id": beside and beside.attributes.get("gen_ai.prompt.name")}


def _about(request: Json, kind: str) -> Json:
    call_id = request["callId"]
    return {"type": kind, "id": f"{kind}:{call_id}", "call_id": call_id, "prompt": request.get("prompt_id")}


def _ending(ending: Json) -> Json:
    response = ending["response"]
    answers = (part["functionResponse"] for part in response["responseParts"] if "functionResponse" in part)
    answer = next(answers, None)
    result = _result(answer) if answer else {}
    duration = ending.get("durationMs")
    return result | {"child": (response.get("data") or {}).get("agentId"), "duration": duration and duration / 1000}


def _result(answer: Json) -> Json:
    response = answer["response"]
    return result_of(answer["name"], response_text(response), failed="error" in response)
