"""Lets a request's work go on after its answer has left."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from fastapi import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.errors import Unavailable

log = logging.getLogger(__name__)
Result = TypeVar("Result")

RETRY_FOR = 60  # seconds
RETRY_AFTER = 1  # seconds


class Afterwork:
    """The tasks of one request that its answer need not wait for."""

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[Any]] = []

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.append(task)
        return task

    async def finish(self) -> None:
        """A refusal is not logged: the sender has heard of it, or will when it sends the same again."""
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, UserError | HTTPException):
                log.error("A request has met an error in stallwatch.", exc_info=outcome)


class FinishAfterwork:
    """A middleware that keeps a request open until its work is done. So the work counts towards backpressure."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        afterwork = Afterwork()
        scope.setdefault("state", {})["afterwork"] = afterwork
        try:
            await self._app(scope, receive, send)
        finally:
            await afterwork.finish()


def has_succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and task.exception() is None


async def persist(work: Callable[[], Awaitable[object]], what: str) -> None:
    """Does what no sender will ask for again, through a short outage or a used-up quota. `what` is for the log."""
    give_up = asyncio.get_running_loop().time() + RETRY_FOR
    while True:
        try:
            await work()
            return
        except (UserError, HTTPException) as refusal:
            is_passing = isinstance(refusal, Unavailable) or getattr(refusal, "status_code", None) == 429
            if not is_passing or asyncio.get_running_loop().time() > give_up:
                log.warning("%s was not stored. %s", what, getattr(refusal, "detail", refusal))
                return
        await asyncio.sleep(RETRY_AFTER)
