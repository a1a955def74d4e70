"""Made-up runs of an agent, and the spans in which each library would tell of their model requests.

The shapes are those of the releases that tests/harnesses/test_model_gateway.py runs.
"""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from stallwatch.monitor.text import digest
from tests.monitor.test_otlp import request, span

SYSTEM = "You mend builds."
BASH = {"name": "bash", "description": "Runs a command.", "parameters": {"type": "object"}}
LOOP = [[("ls", "a.c")], [("cat a.c", "int a;"), ("cat Makefile", "all:")], *[[("make", "make: *** No rule")]] * 5]
"""For each reply, its commands with their outputs."""
LOOP_STEPS = 8
COST = 0.25
_ids = count(1)


@dataclass(frozen=True)
class Asked:
    """One request. A batch is a list of calls, each with its id, command and output."""

    second: int
    id: str
    prompt: str
    history: list
    calls: list
    tokens: int
    """Of the prompt, of which 30 were cached. The reply has 5."""
    offers_tools: bool = True
    trace: str = field(default_factory=lambda: f"{next(_ids):032x}")

    def last(self, batches, prompt=None):
        """As an agent sends it that keeps only so much of its history."""
        return replace(self, history=self.history[-batches:], prompt=self.prompt if prompt is None else prompt)


def run(name="a", script=LOOP, prompt="Mend the build.", begins=10, call_id=None):
    """The requests of a run, which ends with words. `call_id` is given the numbers of the reply and of the call."""
    call_id = call_id or (lambda reply, call: f"call_{digest(name, str(reply), str(call))}")
    batches = [[(call_id(n, m), *call) for m, call in enumerate(calls)] for n, calls in enumerate(script)]
    return [
        Asked(begins + 3 * n, f"id-{digest(name, str(n))}", prompt, batches[:n], calls, 100 + n)
        for n, calls in enumerate([*batches, []])
    ]


def export(spans):
    return request(spans)[1]


def span_of(asked, name, attributes, parent=None, **more):
    own = {"traceId": asked.trace, "spanId": digest(asked.trace, asked.id, name), "parentSpanId": parent or ""}
    return span(name, asked.second, asked.second + 1, attributes, **more) | own


def flat(prefix, value):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, item in items for name, leaf in flat(f"{prefix}.{key}", item).items()}
    return {} if value is None else {prefix: value}


def _arguments(command):
    return json.dumps({"command": command})


def _opening(asked):
    return [{"role": "user", "content": asked.prompt}] if asked.prompt else []


def _chat_reply(calls):
    listed = [{"id": id, "function": {"name": "bash", "arguments": _arguments(command)}} for id, command, _ in calls]
    return {"role": "assistant"} | ({"content": None, "tool_calls": listed} if calls else {"content": "I give up."})


def chat(asked):
    """The two bodies of a request to OpenAI's chat API."""
    messages = [{"role": "system", "content": SYSTEM}, *_opening(asked)]
    for calls in asked.history:
        messages += [
            _chat_reply(calls),
            *({"role": "tool", "tool_call_id": id, "content": out} for id, _, out in calls),
        ]
    usage = {"prompt_tokens": asked.tokens, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 30}}
    tools = [{"type": "function", "function": BASH}] if asked.offers_tools else []
    answer = {"id": asked.id, "model": "gpt-4o", "choices": [{"message": _chat_reply(asked.calls)}], "usage": usage}
    return {"messages": messages, "tools": tools}, answer


def _items(calls):
    words = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I give up."}]}
    fixed = {"type": "function_call", "name": "bash"}
    return [fixed | {"id": f"fc_{id}", "call_id": id, "arguments": _arguments(line)} for id, line, _ in calls] or [
        words
    ]


def responses(asked, chained=False):
    items = [] if chained and asked.history else _opening(asked)
    for calls in asked.history[-1:] if chained else asked.history:
        items += [] if chained else _items(calls)
        items += [{"type": "function_call_output", "call_id": id, "output": out} for id, _, out in calls]
    usage = {"input_tokens": asked.tokens, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 30}}
    answer = {"id": f"resp_{asked.id}", "model": "gpt-4o", "output": _items(asked.calls), "usage": usage}
    return {"instructions": SYSTEM, "input": items, "tools": [{"type": "function", **BASH}]}, answer


def _blocks(calls):
    uses = [{"type": "tool_use", "id": id, "name": "bash", "input": {"command": command}} for id, command, _ in calls]
    return uses or [{"type": "text", "text": "I give up."}]


def anthropic(asked):
    messages = _opening(asked)
    for calls in asked.history:
        results = [{"type": "tool_result", "tool_use_id": id, "content": out} for id, _, out in calls]
        messages += [{"role": "assistant", "content": _blocks(calls)}, {"role": "user", "content": results}]
    usage = {"input_tokens": asked.tokens - 30, "cache_read_input_tokens": 30, "output_tokens": 5}
    answer = {"id": asked.id, "model": "gpt-4o", "role": "assistant", "content": _blocks(asked.calls), "usage": usage}
    return {"system": SYSTEM, "messages": messages, "tools": [BASH]}, answer


def counts(asked):
    tokens = {"input_tokens": asked.tokens, "output_tokens": 5, "cache_read": {"input_tokens": 30}}
    return flat("gen_ai", {"usage": tokens, "response": {"id": asked.id}, "request": {"model": "gpt-4o"}})


def openinference(asked, api=chat, parent=None, **more):
    sent, answer = api(asked)
    bodies = {"input.value": json.dumps(sent), "output.value": json.dumps(answer)}
    return [span_of(asked, "ChatCompletion", {"openinference.span.kind": "LLM", **bodies, **more}, parent)]


def openinference_of_a_framework(asked):
    def wrapped(message):
        return {"message": message | {"tool_calls": [{"tool_call": call} for call in message.get("tool_calls", [])]}}

    values = {
        "input_messages": [*map(wrapped, chat(asked)[0]["messages"])],
        "output_messages": [wrapped(_chat_reply(asked.calls))],
        "tools": [{"tool": {"json_schema": json.dumps(BASH)}}],
        "token_count": {"prompt": asked.tokens, "completion": 5, "prompt_details": {"cache_read": 30}},
        "model_name": "gpt-4o",
    }
    own = {"openinference.span.kind": "LLM", "input.value": '{"messages": [[{"lc": 1}]]}'}
    return [span_of(asked, "ChatOpenAI", own | flat("llm", values))]


def openllmetry(asked, name="openai.chat"):
    def reply(calls):
        prefix = "fc_" if name == "openai.response" else ""
        parts = [
            {"type": "tool_call", "id": prefix + id, "name": "bash", "arguments": {"command": line}}
            for id, line, _ in calls
        ]
        return {"role": "assistant", "parts": parts or [{"type": "text", "content": "I give up."}]}

    messages = [{"role": "user", "parts": [{"type": "text", "content": asked.prompt}]}]
    for calls in asked.history:
        results = [{"type": "tool_call_response", "id": id, "response": out} for id, _, out in calls]
        messages += [reply(calls), {"role": "tool", "parts": results}]
    content = {"input.messages": messages, "output.messages": [reply(asked.calls)], "tool.definitions": [BASH]}
    told = {f"gen_ai.{name}": json.dumps(value) for name, value in content.items()}
    return [span_of(asked, name, {"gen_ai.operation.name": "chat", **told, **counts(asked)})]


def earlier_openllmetry(asked):
    def plain(message):
        return message | {
            "tool_calls": [{"id": call["id"], **call["function"]} for call in message.get("tool_calls", [])]
        }

    values = {"prompt": [*map(plain, chat(asked)[0]["messages"])], "completion": [plain(_chat_reply(asked.calls))]}
    return [span_of(asked, "openai.chat", {"llm.request.type": "chat", **flat("gen_ai", values), **counts(asked)})]


def litellm_raw(asked, bodies, parent="aa" * 8):
    printed = {f"llm.openai.{name}": str(value) for body in bodies for name, value in body.items()}
    return span_of(asked, "raw_gen_ai_request", printed | {"metadata.user_api_key_team_alias": "payments"}, parent)


def litellm(asked, api=chat, streams=True, **more):
    """The main span and the raw one. The main span's reply has call ids only for the Responses API."""

    def with_parts(message):
        content = message.get("content", "")
        parts = [{"type": "text", "content": content}] if isinstance(content, str) else content or []
        calls = {name: message[name] for name in ("tool_calls", "tool_call_id") if name in message}
        return {"role": message.get("role", "user"), "parts": parts, **calls}

    sent, answer = api(asked)
    reply = with_parts(_chat_reply(asked.calls)) | {
        "tool_calls": _chat_reply(asked.calls).get("tool_calls") if api is responses else None
    }
    functions = [{"function_call": {"name": "bash", "arguments": _arguments(line)}} for _, line, _ in asked.calls]
    attributes = {
        "litellm.call_id": asked.id,
        "llm.request.type": {chat: "acompletion", responses: "aresponses", anthropic: "anthropic_messages"}[api],
        "metadata.user_api_key_team_alias": "payments",
        "metadata.usage_object": str(chat(asked)[1]["usage"]),
        "gen_ai.cost.total_cost": COST,
        "gen_ai.input.messages": json.dumps([*map(with_parts, sent.get("messages") or sent["input"])]),
        "gen_ai.output.messages": json.dumps([reply]),
        **flat("gen_ai.completion", functions),
    }
    main = span_of(asked, "litellm_request", attributes | counts(asked) | more, parent="bb" * 8)
    return [litellm_raw(asked, [sent] if streams else [sent, answer], main["spanId"]), main]


def litellm_v2(asked, api=chat, **more):
    sent, _ = api(asked)
    attributes = {
        "litellm.call_type": "acompletion",
        "litellm.team.alias": "payments",
        "litellm.cost.total": COST,
        "gen_ai.input.messages": json.dumps(sent.get("messages") or sent["input"]),
        "gen_ai.output.messages": json.dumps([_chat_reply(asked.calls)]),
        **flat("llm.request.functions", [{"name": "bash"}] * asked.offers_tools),
    }
    server = span_of(
        asked, "POST /v1/chat/completions", {"litellm.team.alias": "payments", "gen_ai.request.model": "m"}
    )
    return [span_of(asked, "chat gpt-4o", attributes | counts(asked) | more, server["spanId"]), server]


LIBRARIES = {
    "openinference": openinference,
    "openinference, responses": partial(openinference, api=responses),
    "openinference, anthropic": partial(openinference, api=anthropic),
    "openinference, framework": openinference_of_a_framework,
    "openllmetry": openllmetry,
    "openllmetry, responses": partial(openllmetry, name="openai.response"),
    "openllmetry, earlier": earlier_openllmetry,
    "litellm, streamed": litellm,
    "litellm, whole": partial(litellm, streams=False),
    "litellm, anthropic": partial(litellm, api=anthropic),
    "litellm, raw alone": lambda asked: [litellm_raw(asked, chat(asked))],
    "litellm v2": litellm_v2,
    "litellm v2, responses": partial(litellm_v2, api=responses),
    "litellm v2, anthropic": partial(litellm_v2, api=anthropic),
}
