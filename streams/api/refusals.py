"""Counts the API's error replies. An agent with a wrong token is otherwise unwatched, and nobody knows."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stallwatch.streams.metrics import Metrics


class CountRefusals:
    """A middleware that counts the error replies of the routes under /v1."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            if message.get("status", 0) >= 400:
                self._metrics.refused.labels(message["status"]).inc()
            await send(message)

        await self._app(scope, receive, counting if scope.get("path", "").startswith("/v1/") else send)
