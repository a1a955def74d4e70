"""A scripted model behind the APIs of Anthropic, OpenAI (chat and responses) and Gemini."""

import json
import select
import threading
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


@dataclass
class Call:
    tool: str
    args: dict | str
    """Text is for a tool that takes raw input, which only the responses API has."""
    namespace: str | None = None
    """That too is of the responses API alone."""


@dataclass
class Refusal:
    """The API answers with an error."""

    status: int
    message: str


@dataclass
class Reply:
    number: int
    move: Call | list[Call] | Refusal | str
    """A list is for calls that are made at once, which Gemini's API is not given."""
    input: int = 0
    cache_read: int = 0
    output: int = 0

    @property
    def call(self):
        return self.move if isinstance(self.move, Call) else None

    @property
    def calls(self):
        """By the ends of their ids."""
        if isinstance(self.move, list):
            return {f"{self.number}_{place}": call for place, call in enumerate(self.move)}
        return {self.number: self.call} if self.call else {}


class Model(ThreadingHTTPServer):
    """Answers each request with the next move that `play` has given it, and holds the request until there is one.

    A request that offers no tools, such as for a title, is no turn: it gets a word at once and costs no tokens.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The body of each turn's request."""
        self.tokens = Counter()
        self._moves = defaultdict(deque)
        """By the words that a request must have to get them."""
        self._numbers = count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def play(self, *moves, to=""):
        """With `to`, they are for the requests that have those words, such as a sub-agent's, which get no others."""
        self._moves[to].extend(moves)

    def take_back(self, to=""):
        """The moves that were not asked for."""
        left = list(self._moves[to])
        self._moves[to].clear()
        return left

    def reply(self, request, is_given_up):
        """None if the harness has given up on the request, as when its turn was interrupted."""
        number = next(self._numbers)
        if not _is_a_turn(request):
            return Reply(number, "Fine.")
        self.requests.append(request)
        text = json.dumps(request)
        moves = self._moves[max((words for words in ["", *self._moves] if words in text), key=len)]
        while not is_given_up():
            try:
                move = moves.popleft()
            except IndexError:
                time.sleep(0.02)
                continue
            tokens = {"input": 1000 + 100 * number, "cache_read": 200, "output": 40 + number}
            self.tokens.update(tokens)
            return Reply(number, move, **tokens)
        return None


def _is_a_turn(request):
    """In Codex's code mode the tools are an item of the input, also when it asks for a title in a fixed format."""
    if "format" in (request.get("text") or {}):
        return False
    items = request.get("input") or []
    return request.get("tools") or any(item.get("type") == "additional_tools" and item["tools"] for item in items)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        reply = self.server.reply(request, self._has_hung_up)
        if reply is None:
            return None
        if isinstance(reply.move, Refusal):
            return self._refuse(reply.move)
        answer = api(request, reply)
        whole = isinstance(answer, dict)
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if whole else "text/event-stream")
        self.end_headers()
        self.wfile.write((json.dumps(answer) if whole else "".join(answer)).encode())

    def _refuse(self, refusal):
        error = {"type": "invalid_request_error", "code": refusal.status, "message": refusal.message}
        self.send_response(refusal.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def _has_hung_up(self):
        """The request has been read, so only the connection's end can follow."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def log_message(self, *_):
        pass


def _data(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def _event(type, **fields):
    return f"event: {type}\n{_data(type=type, **fields)}"


def _anthropic(request, reply):
    blocks = [
        {"type": "tool_use", "id": f"toolu_{id}", "name": call.tool, "input": call.args}
        for id, call in reply.calls.items()
    ] or [{"type": "text", "text": reply.move}]
    usage = {"input_tokens": reply.input, "cache_read_input_tokens": reply.cache_read, "output_tokens": 0}
    message = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": request["model"]}
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    if not request.get("stream"):
        return message | ending | {"content": blocks, "usage": usage | {"output_tokens": reply.output}}
    return [
        _event("message_start", message=message | {"content": [], "usage": usage}),
        *(event for index, block in enumerate(blocks) for event in _streamed_block(index, block)),
        _event("message_delta", delta=ending, usage={"output_tokens": reply.output}),
        _event("message_stop"),
    ]


def _streamed_block(index, block):
    if block["type"] == "tool_use":
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
    yield _event("content_block_start", index=index, content_block=block | empty)
    yield _event("content_block_delta", index=index, delta=delta)
    yield _event("content_block_stop", index=index)


def _responses(request, reply):
    words = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.move}]}
    items = [_call_item(id, call) for id, call in reply.calls.items()] or [words | {"id": f"item_{reply.number}"}]
    usage = {
        "input_tokens": reply.input + reply.cache_read,
        "input_tokens_details": {"cached_tokens": reply.cache_read},
        "output_tokens": reply.output,
        "total_tokens": reply.input + reply.cache_read + reply.output,
    }
    response = {"id": f"resp_{reply.number}", "object": "response", "created_at": 1, "model": request.get("model")}
    whole = response | {"status": "completed", "output": items, "usage": usage}
    if not request.get("stream"):
        return whole
    return [
        _event("response.created", response=response | {"output": []}),
        *(_event("response.output_item.done", output_index=index, item=item) for index, item in enumerate(items)),
        _event("response.completed", response=whole),
    ]


def _call_item(id, call):
    if isinstance(call.args, str):
        item = {"type": "custom_tool_call", "input": call.args}
    else:
        item = {"type": "function_call", "arguments": json.dumps(call.args)}
    item |= {"id": f"item_{id}", "call_id": f"call_{id}", "name": call.tool}
    return item | ({"namespace": call.namespace} if call.namespace else {})


def _chat(request, reply):
    calls = []
    for id, call in reply.calls.items():
        function = {"name": call.tool, "arguments": json.dumps(call.args)}
        calls.append({"index": len(calls), "id": f"call_{id}", "type": "function", "function": function})
    message = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": reply.move})
    usage = {
        "prompt_tokens": reply.input + reply.cache_read,
        "prompt_tokens_details": {"cached_tokens": reply.cache_read},
        "completion_tokens": reply.output,
        "total_tokens": reply.input + reply.cache_read + reply.output,
    }
    answer = {"id": f"chatcmpl-{reply.number}", "created": 1, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if request.get("stream"):
        chunk = answer | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return [_data(**chunk), "data: [DONE]\n\n"]
    return answer | {"object": "chat.completion", "choices": [choice | {"message": message}]}


def _gemini(_request, reply):
    part = {"functionCall": {"name": call.tool, "args": call.args}} if (call := reply.call) else {"text": reply.move}
    usage = {
        "promptTokenCount": reply.input + reply.cache_read,
        "cachedContentTokenCount": reply.cache_read,
        "candidatesTokenCount": reply.output,
        "totalTokenCount": reply.input + reply.cache_read + reply.output,
    }
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"responseId": f"response-{reply.number}", "candidates": [candidate], "usageMetadata": usage}


_APIS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":generateContent": _gemini,
    ":streamGenerateContent": lambda request, reply: [_data(**_gemini(request, reply))],
}
