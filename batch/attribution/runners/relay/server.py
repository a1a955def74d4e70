"""The relay's server, and the two ways in which it tells the harness from the agent's commands."""

import asyncio
import hmac
import json
import os
import secrets
import socket
import struct
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, TypeVar

import httpx

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.attribution.runners.relay.dialect import Dialect, Json
from stallwatch.batch.models import Endpoint
from stallwatch.batch.models.errors import parsed_body
from stallwatch.batch.runs.trajectory import ToolCall
from stallwatch.monitor.errors import UserError

_ON_RETRYING = ("retry-after", "retry-after-ms", "x-should-retry")
_CREDENTIALS = struct.Struct("3i")  # of a socket's peer: its process, user and group
_LAST_WORDS = "I stop here."
BILLING_WAIT = 5  # seconds

Result = TypeVar("Result")


@dataclass
class Script:
    """What the relay does in one replay."""

    dialect: Dialect
    endpoint: Endpoint
    meter: ReplayMeter
    forced: ToolCall | None
    """It is played in place of the model's first move."""
    turns: int
    """That the model may still be asked for. After them the agent is made to end, and its work is judged as it is."""


class Relay(ThreadingTCPServer):
    """The server that a harness takes for its model's API."""

    daemon_threads = True

    def __init__(self, address: Any, script: Script) -> None:
        super().__init__(address, _Handler)
        self.script = script
        self.was_asked = False
        self.one_at_a_time = threading.Lock()
        self.fault: Future[Exception] = Future()
        """Why the replay must end. From then on nothing is sent to the model."""

    def admits(self, authorization: str) -> bool:
        """Raises UserError if no request of this replay can be admitted."""
        return True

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


class SocketRelay(Relay):
    """For a harness that shares its sandbox with the agent's commands.

    The kernel tells which process has connected. The harness is the first to do so that runs its program, since no
    command runs before the model has spoken. Any other connection is closed unread.
    """

    address_family = socket.AF_UNIX

    def __init__(self, path: Path, program: Path, script: Script) -> None:
        super().__init__(str(path), script)
        self._program = program
        self._harness: int | None = None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        process, _, _ = _CREDENTIALS.unpack(
            request.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        )
        with suppress(OSError):
            if self._harness is None and os.path.samefile(f"/proc/{process}/exe", self._program):
                self._harness = process
        return bool(process == self._harness)


class PortRelay(Relay):
    """For a harness whose commands run in another sandbox, which has no network. Other users lack its key."""

    def __init__(self, script: Script, before_each: Callable[[], None]) -> None:
        super().__init__(("127.0.0.1", 0), script)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.key = secrets.token_hex()
        self._before_each = before_each

    def admits(self, authorization: str) -> bool:
        if not hmac.compare_digest(authorization.encode(errors="replace"), f"Bearer {self.key}".encode()):
            return False
        self._before_each()
        return True


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    timeout = 60  # seconds that the harness may keep us waiting

    def do_POST(self) -> None:
        with self.server.one_at_a_time:
            if self.server.fault.done():
                return
            try:
                self._answer()
            except (ReplayFailed, UserError) as fault:
                self.server.fault.set_result(fault)

    def log_message(self, *_: Any) -> None:
        pass

    def _answer(self) -> None:
        script = self.server.script
        dialect = script.dialect
        route = self.path.partition("?")[0]
        if not self.server.admits(self.headers.get("authorization", "")):
            self.send_error(401)
            return
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if route not in (dialect.route, *dialect.free_routes):
            self.send_error(404)
            return
        request = dialect.as_logged(json.loads(body))
        if dialect.goes_online(request):
            self.send_error(403, "A replay has no network")
        elif route != dialect.route:
            with self._sending(request) as response:
                self._pass_on(response, response.read())
        elif dialect.is_turn(request) and (move := self._own_move()):
            self._begin(200, "text/event-stream")
            self.wfile.write(dialect.played(move, request).encode())
        else:
            self._ask_model(request)

    def _own_move(self) -> ToolCall | str | None:
        script = self.server.script
        self.server.was_asked = True
        if forced := script.forced:
            script.forced = None
            return forced
        script.turns -= 1
        return _LAST_WORDS if script.turns < 0 else None

    def _ask_model(self, request: Json) -> None:
        dialect = self.server.script.dialect
        meter = self.server.script.meter
        body = _encoded(request)
        limit = meter.begin(request["model"], len(body), request.get(dialect.limit_name), b'"1h"' in body)
        try:
            with self._sending(request | {dialect.limit_name: limit} if limit else request) as response:
                if response.is_success:
                    dialect.bill(meter, self._stream_on(response))
                    return
                meter.refuse(response.status_code, parsed_body(response.read()))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            meter.refuse(503, str(error))
            return
        if mended := dialect.mended(request, response.content):
            self._ask_model(mended)
        else:
            self._pass_on(response, response.content)

    def _sending(self, request: Json) -> AbstractContextManager[httpx.Response]:
        script = self.server.script
        own = {name.lower(): value for name, value in self.headers.items()}
        forwarded = {name: value for name, value in own.items() if name.startswith(script.dialect.headers)}
        headers = script.endpoint.headers | forwarded | {"content-type": "application/json"}
        url = script.endpoint.url + self.path
        return httpx.stream("POST", url, content=_encoded(request), headers=headers, timeout=600)

    def _stream_on(self, response: httpx.Response) -> bytes:
        """A harness may hang up as soon as it has what it needs, but the reply must be billed whole."""
        self._pass_on(response, b"")
        reply = bytearray()
        for chunk in response.iter_bytes():
            reply += chunk
            with suppress(OSError):
                self.wfile.write(chunk)
        return bytes(reply)

    def _pass_on(self, response: httpx.Response, content: bytes) -> None:
        advice = [(name, value) for name, value in response.headers.items() if name in _ON_RETRYING]
        self._begin(response.status_code, response.headers.get("content-type", "application/json"), advice)
        self.wfile.write(content)

    def _begin(self, status: int, kind: str, more: Iterable[tuple[str, str]] = ()) -> None:
        self.send_response(status)
        for name, value in more:
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.end_headers()


def _encoded(request: Json) -> bytes:
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
