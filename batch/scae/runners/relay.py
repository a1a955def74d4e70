"""Stands between a sandboxed harness and Anthropic's API: it plays the logged replies, and then lets the model speak.

So the harness itself runs the prefix again, with its own tools. It needs no network, and never sees the key.
"""

import json
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx

from stallwatch.batch.models import Endpoint
from stallwatch.batch.scae.run import LoggedStep

_ROUTES = ("/v1/messages", "/v1/messages/count_tokens")
_ON_RETRYING = ("retry-after", "retry-after-ms", "x-should-retry")
_ONLINE_TOOLS = ("web_", "code_execution", "mcp_")  # the API would run these on the agent's behalf


class Relay(ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, socket: Path, endpoint: Endpoint, turns: Sequence[Sequence[LoggedStep]]) -> None:
        super().__init__(str(socket), _Handler)
        self.endpoint, self.turns = endpoint, deque(turns)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self:
            threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()

    def handle_error(self, *_: Any) -> None:
        """The harness has hung up, or sent nonsense. Either way it has no answer, and says so itself."""


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request, route = json.loads(body), self.path.partition("?")[0]
        tools = request.get("tools") or []
        if route not in _ROUTES:
            self.send_error(404)
        elif request.get("mcp_servers") or any(str(tool.get("type")).startswith(_ONLINE_TOOLS) for tool in tools):
            self.send_error(403, "A replay has no network")
        elif tools and route == _ROUTES[0] and self.server.turns:  # a request without tools is no turn
            number = len(self.server.turns)
            self._begin(200, "text/event-stream")
            self.wfile.write("".join(_streamed(self.server.turns.popleft(), request["model"], number)).encode())
        else:
            self._forward(body)

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self, status: int, kind: str, more: Iterable[tuple[str, str]] = ()) -> None:
        self.send_response(status)
        for name, value in more:
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def _forward(self, body: bytes) -> None:
        endpoint = self.server.endpoint
        told = {name.lower(): value for name, value in self.headers.items() if name.lower().startswith("anthropic-")}
        headers = endpoint.headers | told | {"content-type": "application/json"}
        with (
            suppress(httpx.HTTPError),
            httpx.stream("POST", endpoint.url + self.path, content=body, headers=headers, timeout=600) as response,
        ):
            advice = [(name, value) for name, value in response.headers.items() if name in _ON_RETRYING]
            self._begin(response.status_code, response.headers.get("content-type", "application/json"), advice)
            for chunk in response.iter_bytes():
                self.wfile.write(chunk)


def _streamed(turn: Sequence[LoggedStep], model: str, number: int) -> Iterator[str]:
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
