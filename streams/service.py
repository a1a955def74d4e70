"""The life of a long-running role: its port, its health, its background work and its shutdown."""

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI, Response

from stallwatch.monitor.errors import UserError
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.store.database import CONNECTIONS, Unavailable

log = logging.getLogger(__name__)
Result = TypeVar("Result")

EXPOSITION = "text/plain; version=0.0.4"  # the one format that every scraper takes without asking for it
STOP_WITHIN = 20  # seconds
HUNG_AFTER = 60  # seconds without a sign of life


class Health:
    """A role is healthy while each of its parts keeps turning. It says once when one fails, and when it is back."""

    def __init__(self, *parts: str) -> None:
        self._beats: dict[str, float | None] = dict.fromkeys(parts)
        self._faults: dict[str, str] = {}

    def beat(self, part: str) -> None:
        if part in self._beats:
            self._beats[part] = time.monotonic()
        if self._faults.pop(part, None):
            log.info("The %s works again.", part)

    def fail(self, part: str, fault: Unavailable) -> None:
        if part not in self._faults:
            log.error("%s Retrying.", fault)
        self._faults[part] = f"The {part} is unavailable."  # /healthz needs no token, so it names no address

    def faults(self) -> dict[str, str]:
        stalled = (part for part, beat in self._beats.items() if not beat or time.monotonic() - beat > HUNG_AFTER)
        return {part: f"The {part} is not ready." for part in stalled} | self._faults

    def parts(self) -> dict[str, bool]:
        return dict.fromkeys(self._beats, True) | dict.fromkeys(self.faults().keys() & self._beats.keys(), False)

    async def persist(self, part: str, work: Callable[[], Awaitable[Result]]) -> Result:
        """Does the work, waiting out any outage."""
        while True:
            try:
                result = await work()
            except Unavailable as fault:
                self.fail(part, fault)
                await asyncio.sleep(1)
            else:
                self.beat(part)
                return result

    async def repeat(self, part: str, work: Callable[[], Awaitable[object]], every: float = 1) -> None:
        while True:
            await self.persist(part, work)
            await asyncio.sleep(every)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        # Its connections inherit this. Without it, the body of a reply waits 40 ms for the client to confirm the head.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} on {host} is in use; choose another with --port.") from None
        cause = (error.strerror or "").partition(" (")[0].lower()
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}.") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def monitored_app(metrics: Metrics, health: Health) -> FastAPI:
    app = FastAPI(title="stallwatch", docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        faults = list(health.faults().values())
        return Response(" ".join(faults or ["ok"]) + "\n", 503 if faults else 200, media_type="text/plain")

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(metrics.text(health.parts()), media_type=EXPOSITION)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again, before the other parts have stopped


async def serve(app: FastAPI, listener: socket.socket, *work: Coroutine[Any, Any, None]) -> None:
    # Enough that some are free while each connection to the database hangs.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * CONNECTIONS + 2))
    # The modules' objects are most of what a search for cycles would go through, while every request waits.
    gc.freeze()
    gc.set_threshold(5000, 4, 10)
    server = _Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))

    async def answer() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True  # lets the requests in hand finish
            await serving

    await until_signalled(answer(), *work)


async def until_signalled(*work: Coroutine[Any, Any, None]) -> None:
    """Runs until SIGINT or SIGTERM, or until some of the work raises."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    tasks = [asyncio.create_task(part) for part in work]
    for task in tasks:
        task.add_done_callback(lambda done: stop.set() if not done.cancelled() and done.exception() else None)
    await stop.wait()
    for task in tasks:
        task.cancel()
    # A client that has lost its server may never finish stopping. All that was acknowledged is stored by now.
    last_resort = threading.Timer(STOP_WITHIN, os._exit, [2 if _first_error(tasks) else 0])
    last_resort.daemon = True
    last_resort.start()
    await asyncio.wait(tasks)
    if error := _first_error(tasks):
        raise error


def _first_error(tasks: list[asyncio.Task[None]]) -> BaseException | None:
    return next(filter(None, (task.exception() for task in tasks if task.done() and not task.cancelled())), None)
