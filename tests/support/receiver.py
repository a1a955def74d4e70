"""Stands where a monitor would: records what arrives, and answers as well or as badly as a test likes."""

import gzip
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Arrival(NamedTuple):
    path: str
    authorization: str
    body: dict | None


def http(status, body=b"{}", headers=""):
    return [f"HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body]


class Receiver(ThreadingHTTPServer):
    """`answer` gives the pieces of bytes to write for an arrival. Until `up` is called, connections are refused."""

    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.arrivals = []
        self.questions = []
        """The forwarder's requests for signals alone, which are not among the arrivals."""
        self.answer = lambda arrival: http(200)
        self.closed = threading.Event()
        self._thread = threading.Thread(target=self.serve_forever, args=[0.01])

    def up(self):
        self.server_activate()
        self._thread.start()
        return self

    def bodies(self, name):
        return [arrival.body[name] for arrival in self.arrivals if arrival.body]

    def __exit__(self, *_):
        self.closed.set()
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        arrival = Arrival(
            self.path, self.headers["Authorization"], json.loads(body.partition(b"\n")[0]) if body else None
        )
        (self.server.questions if "/v1/signals/" in self.path else self.server.arrivals).append(arrival)
        with suppress(OSError):
            for piece in self.server.answer(arrival):
                self.wfile.write(piece)

    do_GET = do_POST
