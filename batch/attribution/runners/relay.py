"""Stands between a sandboxed harness and Anthropic's API: it plays the logged replies, and then lets the model speak.

So the harness itself runs the prefix again, with its own tools. It needs no network, and never sees the key.
Every request that costs money passes the replay's meter here.
"""

import asyncio
import json
import threading
from collections import deque
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any, TypeVar

import httpx

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.models import Endpoint
from stallwatch.batch.models.errors import parsed_body
from stallwatch.batch.models.usage import tokens_of
from stallwatch.batch.runs.trajectory import LoggedStep
from stallwatch.monitor.errors import UserError

_MESSAGES = "/v1/messages"
_ROUTES = (_MESSAGES, "/v1/messages/count_tokens")
_ON_RETRYING = ("retry-after", "retry-after-ms", "x-should-retry")
_ONLINE_TOOLS = ("web_", "code_execution", "mcp_")  # the API would run these on the agent's behalf
BILLING_WAIT = 5  # seconds

Result = TypeVar("Result")


class Relay(ThreadingUnixStreamServer):
    """The server on the socket that a sandboxed harness takes for Anthropic's API."""

    daemon_threads = True

    def __init__(
        self, socket: Path, endpoint: Endpoint, turns: Sequence[Sequence[LoggedStep]], meter: ReplayMeter
    ) -> None:
        super().__init__(str(socket), _Handler)
        self.endpoint = endpoint
        self.turns = deque(turns)
        self.meter = meter
        self.one_at_a_time = threading.Lock()
        self.fault: Future[Exception] = Future()
        """Why the replay must end. From then on nothing is sent to the model."""

    async def serve_during(self, harness: Awaitable[Result]) -> Result:
        """A fault cancels the harness, which would otherwise retry or carry on without the model."""
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        work = asyncio.ensure_future(harness)
        endings: list[asyncio.Future[Any]] = [work, asyncio.wrap_future(self.fault)]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if not self.fault.done():  # the harness may have ended on a reply that is still being billed
                await asyncio.to_thread(self._await_billing)
            if self.fault.done():
                raise self.fault.result()
            return work.result()
        finally:
            self.fault.cancel()
            if work.cancel():
                await asyncio.wait([work])
            self.shutdown()

    def _await_billing(self) -> None:
        if self.one_at_a_time.acquire(timeout=BILLING_WAIT):
            self.one_at_a_time.release()

    def handle_error(self, *_: Any) -> None:
        """The harness has hung up, or sent nonsense. Either way it has no answer, and says so itself."""


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        route = self.path.partition("?")[0]
        tools = request.get("tools") or []
        if route not in _ROUTES:
            self.send_error(404)
        elif request.get("mcp_servers") or any(str(tool.get("type")).startswith(_ONLINE_TOOLS) for tool in tools):
            self.send_error(403, "A replay has no network")
        elif tools and route == _MESSAGES and self.server.turns:  # a request without tools is no turn
            number = len(self.server.turns)
            self._begin(200, "text/event-stream")
            self.wfile.write("".join(_streamed(self.server.turns.popleft(), request["model"], number)).encode())
        elif route == _MESSAGES:
            self._ask_model(request, body)
        else:
            with self._sending(body) as response:  # counting tokens is free
                self._pass_on(response, response.read())

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self, status: int, kind: str, more: Iterable[tuple[str, str]] = ()) -> None:
        self.send_response(status)
        for name, value in more:
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def _ask_model(self, request: dict[str, Any], body: bytes) -> None:
        with self.server.one_at_a_time:
            if self.server.fault.done():
                return
            try:
                self._metered(request, body)
            except (ReplayFailed, UserError) as fault:
                self.server.fault.set_result(fault)

    def _metered(self, request: dict[str, Any], body: bytes) -> None:
        meter = self.server.meter
        if limit := meter.begin(request["model"], len(body), request["max_tokens"], keeps_an_hour=b'"1h"' in body):
            body = json.dumps(request | {"max_tokens": limit}).encode()
        try:
            with self._sending(body) as response:
                if not response.is_success:
                    response.read()
                    meter.refuse(response.status_code, parsed_body(response.content))
                    self._pass_on(response, response.content)
                    return
                self._pass_on(response, b"")
                reply = bytearray()
                for chunk in response.iter_bytes():
                    reply += chunk
                    self.wfile.write(chunk)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            meter.refuse(503, str(error))
        else:
            _bill(meter, bytes(reply))

    def _sending(self, body: bytes) -> AbstractContextManager[httpx.Response]:
        endpoint = self.server.endpoint
        forwarded = {
            name.lower(): value for name, value in self.headers.items() if name.lower().startswith("anthropic-")
        }
        headers = endpoint.headers | forwarded | {"content-type": "application/json"}
        return httpx.stream("POST", endpoint.url + self.path, content=body, headers=headers, timeout=600)

    def _pass_on(self, response: httpx.Response, content: bytes) -> None:
        advice = [(name, value) for name, value in response.headers.items() if name in _ON_RETRYING]
        self._begin(response.status_code, response.headers.get("content-type", "application/json"), advice)
        self.wfile.write(content)


def _bill(meter: ReplayMeter, reply: bytes) -> None:
    """`reply` is one message, or a stream of events in which later counts replace earlier ones."""
    events = [line.removeprefix(b"data:") for line in reply.splitlines() if line.startswith(b"data:")]
    records = [record for record in map(parsed_body, events or [reply]) if isinstance(record, dict)]
    usage: dict[str, Any] = {}
    is_cut_off = False
    for record in records:
        if record.get("error") and not usage:
            meter.refuse(200, record)
            return
        if record.get("type") == "message_start":
            usage = (record["message"].get("usage") or {}) | {"output_tokens": 0}  # the true count comes last
        usage |= {name: count for name, count in (record.get("usage") or {}).items() if count}
        if (record.get("delta") or record).get("stop_reason") == "max_tokens":
            is_cut_off = True
    meter.end(tokens_of("anthropic", usage), len(reply), is_cut_off)


def _streamed(turn: Sequence[LoggedStep], model: str, number: int) -> Iterator[str]:
    """A logged turn, as the API would stream it."""

    def event(kind: str, **fields: object) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    blocks: list[tuple[object, object]] = []
    for index, step in enumerate(turn):
        if step.said.strip():
            blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.said}))
        call = {"type": "tool_use", "id": f"toolu_replay_{number}_{index}", "name": step.call.tool, "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(step.call.args)}))
    message = {"id": f"msg_replay_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield event("message_start", message=message | {"usage": {"input_tokens": 0, "output_tokens": 0}})
    for index, (block, delta) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=block)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 0})
    yield event("message_stop")
