"""A mock of OpenAI's chat completions and Anthropic's messages, without streaming or tools, but with their errors."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stallwatch.batch.models import Endpoint

KEY = "key-of-the-mock"
APIS = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
FRESH, CACHED, WRITTEN = 100, 20, 10  # the tokens of every reply
_KINDS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass
class CutOff:
    text: str


@dataclass
class Refusal:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)
    code: str | None = None
    more: dict = field(default_factory=dict)
    """Other fields of the error."""


_NO_CREDIT = "the account has no credit left"
_LIMIT = "a spend limit has been reached"
_QUOTA = {"type": "insufficient_quota"}
_RETRY = {"retry-after": "0", "x-should-retry": "true"}
_TIER_CAP = {"details": {"error_code": "enforced_spend_limit_reached"}}
ACCOUNT_FAULTS = {
    "anthropic-balance": (Refusal(400, "Your credit balance is too low to access the Anthropic API."), _NO_CREDIT),
    "anthropic-billing": (Refusal(402, more={"type": "billing_error"}), _NO_CREDIT),
    "anthropic-limit": (Refusal(400, "You have reached your specified workspace API usage limits."), _LIMIT),
    "anthropic-tier": (Refusal(429, more=_TIER_CAP), _LIMIT),
    "openai-quota": (Refusal(429, "You exceeded your current quota.", _RETRY, "insufficient_quota"), _NO_CREDIT),
    "openai-balance": (Refusal(429, code="credit_balance_exhausted", more=_QUOTA), _NO_CREDIT),
    "openai-project": (Refusal(429, code="project_spend_limit_exceeded", more=_QUOTA), _LIMIT),
    "openai-hard-limit": (Refusal(400, code="billing_hard_limit_reached"), _LIMIT),
    "gateway-402": (Refusal(402, "This request exceeds the maximum that you can afford.", code=402), _NO_CREDIT),
    "gateway-200": (Refusal(200, code=402), _NO_CREDIT),
    "litellm-budget": (Refusal(400, "Budget has been exceeded!", more={"type": "budget_exceeded"}), _LIMIT),
    "bad-key": (Refusal(401), "the key was refused"),
    "bad-key-400": (Refusal(400, "API key not valid."), "the key was refused"),
    "no-access": (Refusal(403), "the key has no access"),
}
"""Refusals that no retry cures, each with the cause that the user must be told."""


@dataclass
class Raw:
    """A body that neither API would send, with the status 200. None hangs up."""

    body: bytes | None


@dataclass
class Question:
    api: str
    body: dict
    headers: dict

    @property
    def system(self):
        return self.body["system"] if self.api == "anthropic" else self.body["messages"][0]["content"]

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


class ModelApi(ThreadingHTTPServer):
    """Answers with the moves that `play` has given it, and then with `answer(question)`.

    A move is a text, a CutOff, a Refusal or a Raw.
    """

    def __init__(self, answer=lambda question: "Fine."):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.moves, self.questions = answer, deque(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def play(self, *moves):
        self.moves.extend(moves)

    def endpoint(self, name, key=KEY):
        return Endpoint.find(name, self.url, {"OPENAI_API_KEY": key, "ANTHROPIC_API_KEY": key})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        question = Question(APIS.get(self.path.partition("?")[0]), body, dict(self.headers))
        server = self.server
        server.questions.append(question)
        move = self._fault(question) or (server.moves.popleft() if server.moves else server.answer(question))
        match move:
            case Raw(None):
                self.close_connection = True
            case Raw(body):
                self._send(200, body)
            case Refusal(status, message, headers, code, more):
                kind = _KINDS.get(status, "api_error" if status >= 500 else "invalid_request_error")
                outer = {"type": "error"} if question.api == "anthropic" else {}
                error = {"type": kind, "message": message} | ({"code": code} if code else {}) | more
                self._send(status, json.dumps(outer | {"error": error}).encode(), headers)
            case _:
                shape = _anthropic if question.api == "anthropic" else _openai
                self._send(200, json.dumps(shape(getattr(move, "text", move), isinstance(move, CutOff))).encode())

    def _fault(self, question):
        if question.api is None:
            return Refusal(404, "Not found")
        if question.api == "openai":
            key = self.headers.get("authorization", "").removeprefix("Bearer ")
            return key != KEY and Refusal(401, f"Incorrect API key provided: {key}")
        if self.headers.get("x-api-key") != KEY:
            return Refusal(401, "invalid x-api-key")
        has_system_turn = any(message["role"] == "system" for message in question.body["messages"])
        is_valid = "anthropic-version" in self.headers and "max_tokens" in question.body and not has_system_turn
        return not is_valid and Refusal(400, "Not a request of the Messages API")

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for header in ({"content-type": "application/json"} | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _openai(text, is_cut):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "length" if is_cut else "stop"}
    details = {"cached_tokens": CACHED}
    usage = {"prompt_tokens": FRESH + CACHED, "prompt_tokens_details": details, "completion_tokens": WRITTEN}
    return {"object": "chat.completion", "choices": [choice], "usage": usage}


def _anthropic(text, is_cut):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": WRITTEN}
    return {
        "type": "message",
        "content": content,
        "stop_reason": "max_tokens" if is_cut else "end_turn",
        "usage": usage,
    }
