"""Bounds what requests hold in memory while the database or the broker is slow. Past that, senders get a 503."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stallwatch.streams.database import Unavailable

MOST_HELD = 32 * 2**20  # bytes of bodies, which take several times as much once they are events
A_REQUEST = 16 * 2**10  # counted for each, so that small ones are bounded too


class Backpressure:
    """A request that is alone may be of any size, or a large one would never get in."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            size += 0 if own else A_REQUEST
            is_first = self._held == own
            if not is_first and self._held + size > MOST_HELD:
                raise Unavailable("Too many events wait to be stored; send these again in a moment.")
            own += size
            self._held += size

        async def counted() -> Message:
            message = await receive()
            hold(len(message.get("body", b"")))
            return message

        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        scope.setdefault("state", {})["hold"] = hold  # for what a body unpacks to
        try:
            await self._app(scope, counted, send)
        finally:
            self._held -= own
