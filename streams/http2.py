"""Takes gRPC calls on the port of the HTTP API, which uvicorn serves with HTTP/1.1 alone.

A client of gRPC opens its connection with a fixed preface, so the first bytes tell the two apart.
"""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes
from uvicorn import Config
from uvicorn.protocols.http.auto import AutoHTTPProtocol
from uvicorn.server import ServerState

log = logging.getLogger(__name__)

Headers = Sequence[tuple[bytes, bytes]]

MAX_STREAMS = 100  # of one connection
WINDOW = 2**20  # bytes that a connection may send ahead of what has been read
_PREFACE = b"PRI * HTTP/2.0\r\n"


class Stream:
    """One request on a connection. Its sender may go on only as fast as `read` is called."""

    def __init__(self, headers: Headers, peer: Any, on_read: Callable[[int], None]) -> None:
        self.headers = headers
        self.peer = peer
        self.unread = bytearray()
        self.has_ended = False
        self._on_read = on_read
        self._changed = asyncio.Event()

    def feed(self, data: bytes = b"", is_last: bool = False) -> None:
        self.unread += data
        self.has_ended |= is_last
        self._changed.set()

    async def read(self, most: int) -> bytes:
        """Waits for at least one byte. Empty when no more will come."""
        while not (self.unread or self.has_ended):
            self._changed.clear()
            await self._changed.wait()
        data = bytes(self.unread[:most])
        del self.unread[:most]
        self._on_read(len(data))
        return data


Handler = Callable[[Stream], Awaitable[tuple[Headers, bytes, Headers]]]
"""Gives the headers, the body and the trailers of its reply. The body must be short, since it is sent at once."""


class EitherProtocol(asyncio.Protocol):
    """Hands a new connection to uvicorn's own protocol, or to `Http2`. uvicorn gives all arguments but the first."""

    def __init__(self, handler: Handler, config: Config, server_state: ServerState, **more: Any) -> None:
        self._server = server_state
        self._http1 = partial(cast(Any, AutoHTTPProtocol), config=config, server_state=server_state, **more)
        self._http2 = partial(Http2, handler, server_state)
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._server.connections.add(cast(Any, self))

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(cast(Any, self))

    def shutdown(self) -> None:
        self._transport.close()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if _PREFACE.startswith(self._received):
            return
        protocol = self._http2() if self._received.startswith(_PREFACE) else self._http1()
        self.connection_lost(None)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(self._received)


class Http2(asyncio.Protocol):
    """One connection. Each of its streams is answered by a task, which uvicorn waits for when it stops."""

    def __init__(self, handler: Handler, server: ServerState) -> None:
        self._handler = handler
        self._server = server
        self._h2 = H2Connection(H2Configuration(client_side=False))
        self._streams: dict[int, Stream] = {}
        """Until their tasks end, also if they were reset. Else a client could start any number of tasks."""
        self._is_stopping = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.connections.add(cast(Any, self))
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: WINDOW})
        self._h2.increment_flow_control_window(WINDOW)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(cast(Any, self))
        for stream in self._streams.values():
            stream.feed(is_last=True)

    def shutdown(self) -> None:
        self._is_stopping = True
        self._flush()

    def pause_writing(self) -> None:
        self._transport.pause_reading()  # all that we write answers something that we have read

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._h2.receive_data(data):
                self._on_event(event)
        except ProtocolError:
            self._flush()
            self._transport.close()
        self._flush()

    def _on_event(self, event: events.Event) -> None:
        stream = self._streams.get(getattr(event, "stream_id", 0))
        if isinstance(event, events.RequestReceived):
            self._begin(event.stream_id, event.headers)
        elif isinstance(event, events.DataReceived):
            kept = event.data if stream else b""
            self._acknowledge(event.stream_id, event.flow_controlled_length - len(kept))
            if stream:
                stream.feed(kept)
        elif isinstance(event, events.StreamEnded | events.StreamReset) and stream:
            stream.feed(is_last=True)
        elif isinstance(event, events.ConnectionTerminated):
            self._transport.close()

    def _begin(self, id: int, headers: Headers) -> None:
        if self._is_stopping or len(self._streams) >= MAX_STREAMS:
            self._h2.reset_stream(id, ErrorCodes.REFUSED_STREAM)  # which a client tries again
            return
        peer = self._transport.get_extra_info("peername")
        self._streams[id] = Stream(headers, peer, lambda size: self._acknowledge(id, size))
        task = asyncio.create_task(self._answer(id), context=contextvars.Context())
        self._server.tasks.add(task)
        task.add_done_callback(self._server.tasks.discard)

    async def _answer(self, id: int) -> None:
        stream = self._streams[id]
        try:
            headers, body, trailers = await self._handler(stream)
            self._h2.send_headers(id, headers)
            if body:
                self._h2.send_data(id, body)
            self._h2.send_headers(id, trailers, end_stream=True)
            if not stream.has_ended:
                self._h2.reset_stream(id, ErrorCodes.NO_ERROR)  # spares it the rest of a refused request
        except ProtocolError:
            log.debug("A gRPC client has given up on its call.")
        finally:
            del self._streams[id]
            self._acknowledge(id, len(stream.unread))

    def _acknowledge(self, id: int, size: int) -> None:
        if size:
            self._h2.acknowledge_received_data(size, id)
        self._flush()

    def _flush(self) -> None:
        if self._transport.is_closing():
            return
        is_done = self._is_stopping and not self._streams
        if is_done:
            self._h2.close_connection()
        self._transport.write(self._h2.data_to_send())
        if is_done:
            self._transport.close()
