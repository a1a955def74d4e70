"""Ends a turn of Codex's terminal interface, which no reply to a hook can do.

Those turns run in a daemon, which takes JSON-RPC over a WebSocket on a Unix socket in Codex's own folder. The little of
RFC 6455 that two requests need is written out here, since the standard library has none of it.
"""

import base64
import json
import os
import socket
import struct
import time
from contextlib import suppress
from typing import BinaryIO

from stallwatch.client.tails import tail
from stallwatch.client.transport import Json, json_object

SOCKET = "app-server-control/app-server-control.sock"
STOP_WORDS = b"[stallwatch] This session has been stopped."
PATIENCE = 5.0  # seconds for each answer
MAX_FRAME = 2**24  # bytes

_TEXT = 0x81  # a whole message in one frame
_MASKED = 0x80
_TWO_BYTES_OF_LENGTH = 126
_EIGHT_BYTES_OF_LENGTH = 127


def interrupt(payload: Json) -> None:
    """Ends the turn that a hook's payload belongs to. Nothing happens if no daemon runs it, as under `codex exec`."""
    # A sub-agent's hooks have the root's session, and a thread of their own.
    turn = {"threadId": payload.get("agent_id") or payload.get("session_id"), "turnId": payload.get("turn_id")}
    if not all(turn.values()):
        return
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    with suppress(OSError, struct.error), socket.socket(socket.AF_UNIX) as connection:
        if payload.get("agent_id") and not _was_told(payload):
            return
        connection.settimeout(PATIENCE)
        connection.connect(os.path.realpath(f"{home}/{SOCKET}"))  # it links to a path that is short enough
        with connection.makefile("rb") as incoming:
            daemon = _Daemon(connection, incoming)
            daemon.open()
            daemon.request(1, "initialize", {"clientInfo": {"name": "stallwatch", "version": "1"}})
            daemon.send({"method": "initialized"})
            daemon.request(2, "turn/interrupt", turn)


def _was_told(payload: Json) -> bool:
    """Whether a stop has refused a call of this agent before.

    The parent of a sub-agent that is interrupted hears nothing, and waits on. So it may first end its turn by itself.
    """
    return STOP_WORDS in tail(payload.get("transcript_path"))


class _Daemon:
    """One connection to it."""

    def __init__(self, connection: socket.socket, incoming: BinaryIO) -> None:
        self._connection = connection
        self._incoming = incoming

    def open(self) -> None:
        lines = [
            "GET / HTTP/1.1",
            "Host: localhost",
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}",
        ]
        self._connection.sendall("\r\n".join([*lines, "", ""]).encode())
        if not self._incoming.readline(1024).startswith(b"HTTP/1.1 101"):
            raise ConnectionError("The daemon takes no WebSocket.")
        while self._incoming.readline(1024).strip():
            pass

    def request(self, id: int, method: str, params: Json) -> None:
        """Waits for the answer, since the daemon may drop the work of a client that has gone."""
        self.send({"id": id, "method": method, "params": params})
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            message = json_object(self._receive()) or {}
            if message.get("id") == id and "method" not in message:
                return
        raise TimeoutError

    def send(self, message: Json) -> None:
        text = json.dumps(message).encode()
        if len(text) < _TWO_BYTES_OF_LENGTH:
            header = struct.pack("!BB", _TEXT, _MASKED | len(text))
        else:
            header = struct.pack("!BBH", _TEXT, _MASKED | _TWO_BYTES_OF_LENGTH, len(text))
        mask = os.urandom(4)
        masked = bytes(byte ^ mask[position % 4] for position, byte in enumerate(text))
        self._connection.sendall(header + mask + masked)

    def _receive(self) -> bytes:
        """The content of the next frame, of whatever kind. At the connection's end it raises `struct.error`."""
        _, length = struct.unpack("!BB", self._incoming.read(2))
        if length == _TWO_BYTES_OF_LENGTH:
            [length] = struct.unpack("!H", self._incoming.read(2))
        elif length == _EIGHT_BYTES_OF_LENGTH:
            [length] = struct.unpack("!Q", self._incoming.read(8))
        if length > MAX_FRAME:
            raise ConnectionError("The frame is too long.")
        return self._incoming.read(length)
