"""OTLP over gRPC. Each call is put to the route of OTLP over HTTP, so it meets the same tokens, limits and checks."""

import asyncio
import logging
import struct
from enum import IntEnum
from urllib.parse import quote

from starlette.types import ASGIApp, Message

from stallwatch.streams.api.bodies import BODY_WITHIN
from stallwatch.streams.http2 import Headers, Stream

log = logging.getLogger(__name__)

_ROUTES = {
    b"/opentelemetry.proto.collector.logs.v1.LogsService/Export": "/v1/logs",
    b"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": "/v1/metrics",
    b"/opentelemetry.proto.collector.trace.v1.TraceService/Export": "/v1/traces",
}
_PREFIX = struct.Struct(">?I")  # of a message: whether it is compressed, and its length
_REPLY_HEADERS = [(b":status", b"200"), (b"content-type", b"application/grpc"), (b"grpc-accept-encoding", b"gzip")]


class _Code(IntEnum):
    OK = 0
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


_CODES = {
    400: _Code.INVALID_ARGUMENT,
    401: _Code.UNAUTHENTICATED,
    403: _Code.PERMISSION_DENIED,
    404: _Code.UNIMPLEMENTED,
    408: _Code.DEADLINE_EXCEEDED,
    413: _Code.RESOURCE_EXHAUSTED,
    415: _Code.UNIMPLEMENTED,
    429: _Code.UNAVAILABLE,  # after this one, an exporter sends again
    503: _Code.UNAVAILABLE,
}


async def answer_grpc(app: ASGIApp, stream: Stream) -> tuple[Headers, bytes, Headers]:
    """The headers, body and trailers of the reply to one call."""
    headers = dict(stream.headers)
    route = _ROUTES.get(headers.get(b":path", b""))
    if route is None:
        return _refusal(_Code.UNIMPLEMENTED, "Only OTLP is served over HTTP/2; use HTTP/1.1 for the rest.")
    prefix = await _prefix(stream)
    if len(prefix) < _PREFIX.size:
        return _refusal(_Code.INVALID_ARGUMENT, "The call has no message.")
    is_compressed, length = _PREFIX.unpack(prefix)
    as_http = {
        b"authorization": headers.get(b"authorization", b""),
        b"content-type": b"application/x-protobuf",
        b"content-length": str(length).encode(),
        b"content-encoding": headers.get(b"grpc-encoding", b"unnamed") if is_compressed else b"identity",
    }
    post = _Post(stream, length)
    try:
        await post.to(app, route, list(as_http.items()))
    except Exception:
        log.exception("A request has met an error in stallwatch.")
        return _refusal(_Code.INTERNAL, "An error in stallwatch; see the monitor's log.")
    if post.status != 200:
        from stallwatch.streams.api.otlp_reply import cause_in  # protobuf is slow to import

        return _refusal(_CODES.get(post.status, _Code.INTERNAL), cause_in(post.reply))
    return _REPLY_HEADERS, _PREFIX.pack(False, len(post.reply)) + post.reply, [(b"grpc-status", b"%d" % _Code.OK)]


class _Post:
    """A call's message as the body of an HTTP request, which the route reads only once it has checked the token."""

    def __init__(self, stream: Stream, length: int) -> None:
        self.status = 0
        self.reply = b""
        self._stream = stream
        self._missing = length

    async def to(self, app: ASGIApp, route: str, headers: Headers) -> None:
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "2",
            "method": "POST",
            "scheme": "http",
            "path": route,
            "raw_path": route.encode(),
            "query_string": b"",
            "headers": headers,
            "client": self._stream.peer and self._stream.peer[:2],
            "state": {},
        }
        await app(scope, self._receive, self._send)

    async def _receive(self) -> Message:
        data = await self._stream.read(self._missing) if self._missing else b""
        if self._missing and not data:
            return {"type": "http.disconnect"}
        self._missing -= len(data)
        return {"type": "http.request", "body": data, "more_body": self._missing > 0}

    async def _send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        self.reply += message.get("body", b"")


async def _prefix(stream: Stream) -> bytes:
    prefix = b""
    try:
        async with asyncio.timeout(BODY_WITHIN):
            while len(prefix) < _PREFIX.size and (data := await stream.read(_PREFIX.size - len(prefix))):
                prefix += data
    except TimeoutError:
        return b""
    return prefix


def _refusal(code: _Code, cause: str) -> tuple[Headers, bytes, Headers]:
    return _REPLY_HEADERS, b"", [(b"grpc-status", b"%d" % code), (b"grpc-message", quote(cause).encode())]
