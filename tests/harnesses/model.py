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
    move: Call | Refusal | str
    input: int = 0
    cache_read: int = 0
    output: int = 0

    @property
    def call(self):
        return self.move if isinstance(self.move, Call) else None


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
    if call := reply.call:
        block = {"type": "tool_use", "id": f"toolu_{reply.number}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.move}
    usage = {"input_tokens": reply.input, "cache_read_input_tokens": reply.cache_read, "output_tokens": 0}
    message = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": request["model"]}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    if not request.get("stream"):
        block |= {"input": call.args} if call else {"text": reply.move}
        return message | ending | {"content": [block], "usage": usage | {"output_tokens": reply.output}}
    return [
        _event("message_start", message=message | {"content": [], "usage": usage}),
        _event("content_block_start", index=0, content_block=block),
        _event("content_block_delta", index=0, delta=delta),
        _event("content_block_stop", index=0),
        _event("message_delta", delta=ending, usage={"output_tokens": reply.output}),
        _event("message_stop"),
    ]


def _responses(_request, reply):
    call = reply.call
    if not call:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.move}]}
    elif isinstance(call.args, str):
        item = {"type": "custom_tool_call", "input": call.args}
    else:
        item = {"type": "function_call", "arguments": json.dumps(call.args)}
    if call:
        item |= {"call_id": f"call_{reply.number}", "name": call.tool}
        item |= {"namespace": call.namespace} if call.namespace else {}
    usage = {
        "input_tokens": reply.input + reply.cache_read,
        "input_tokens_details": {"cached_tokens": reply.cache_read},
        "output_tokens": reply.output,
        "total_tokens": reply.input + reply.cache_read + reply.output,
    }
    response = {"id": f"resp_{reply.number}"}
    return [
        _event("response.created", response=response),
        _event("response.output_item.done", output_index=0, item=item | {"id": f"item_{reply.number}"}),
        _event("response.completed", response=response | {"usage": usage}),
    ]


def _chat(request, reply):
    if call := reply.call:
        function = {"name": call.tool, "arguments": json.dumps(call.args)}
        calls = [{"index": 0, "id": f"call_{reply.number}", "type": "function", "function": function}]
        message = {"role": "assistant", "tool_calls": calls}
    else:
        message = {"role": "assistant", "content": reply.move}
    usage = {
        "prompt_tokens": reply.input + reply.cache_read,
        "prompt_tokens_details": {"cached_tokens": reply.cache_read},
        "completion_tokens": reply.output,
        "total_tokens": reply.input + reply.cache_read + reply.output,
    }
    answer = {"id": f"chatcmpl-{reply.number}", "created": 1, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    if request.get("stream"):
        return [_data(**answer, choices=[choice | {"delta": message}]), "data: [DONE]\n\n"]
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
