"""Bounds what requests hold in memory while the database or the broker is slow. Past that, senders get a 503."""

from collections import Counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stallwatch.streams.store.errors import Unavailable

MOST_HELD = 32 * 2**20  # bytes of bodies, which take several times as much once they are events
A_REQUEST = 16 * 2**10  # counted for each, so that empty ones are bounded too
SMALL = 128 * 2**10  # requests have an allowance of their own for this much, so that an upload shuts out no hook
ASKING = ("/v1/hooks/", "/v1/signals")  # past their allowance these get another, in which they can only ask
CROWDED = "Too many events wait to be stored; send these again in a moment."


class Backpressure:
    """A middleware that counts the bytes that requests hold.

    A request is refused only for what the others hold, or a large one would never get in.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own: Counter[str] = Counter()

        def is_used_up(allowance: str) -> bool:
            return self._held[allowance] - own[allowance] >= MOST_HELD

        def hold(size: int) -> None:
            if not own:
                size += A_REQUEST
            allowance = "small" if own.total() + size <= SMALL else "large"
            if is_used_up(allowance) and scope["path"].startswith(ASKING):
                scope["state"]["is_crowded"] = True
                allowance = "asking"
            if is_used_up(allowance):
                raise Unavailable(CROWDED)
            own[allowance] += size
            self._held[allowance] += size

        async def counted() -> Message:
            message = await receive()
            hold(len(message.get("body", b"")))
            return message

        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        scope.setdefault("state", {})["hold"] = hold  # for what a body unpacks to
        scope["state"]["is_crowded"] = False
        try:
            await self._app(scope, counted, send)
        finally:
            self._held -= own
