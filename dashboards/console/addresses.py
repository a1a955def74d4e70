"""The console's own addresses. Each is made by `url`, so that all work under a path, behind a proxy."""

import re
from contextvars import ContextVar
from functools import partial
from urllib.parse import quote, unquote, urlencode, urlsplit

from fastapi import Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_prefix: ContextVar[str] = ContextVar("prefix", default="")
_PLAIN_PATH = re.compile(r"(?a)(?:/[\w~%-][\w.~%-]{0,200}){1,20}")


class UnderPrefix:
    """A middleware that serves the app under a path too. A proxy may pass that path on, or take it off."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        """A proxy's X-Forwarded-Prefix counts before `prefix`. It changes only the answer to its own request."""
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        forwarded = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
        prefix = forwarded if _PLAIN_PATH.fullmatch(forwarded) else self._prefix
        path = scope["raw_path"].decode("latin-1")
        if prefix and f"{path}/".startswith(f"{prefix}/"):
            bare = path.removeprefix(prefix) or "/"
            scope = {**scope, "path": unquote(bare), "raw_path": bare.encode("latin-1")}
        before = _prefix.set(prefix)
        try:
            await self._app(
                {**scope, "prefix": prefix}, receive, partial(_send_under, prefix, send) if prefix else send
            )
        finally:
            _prefix.reset(before)


async def _send_under(prefix: str, send: Send, message: Message) -> None:
    """The router's own redirect, which adds or drops a last slash, knows nothing of the prefix."""
    if message.get("status") == 307:
        headers = MutableHeaders(scope=message)
        headers["location"] = prefix + urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
    await send(message)


def url(path: str, /, **query: object) -> str:
    """The address of one of the console's paths, as the browser must ask for it.

    >>> url("/", q="a&b", page=None, show=["1-2", "7-9"])
    '/?q=a%26b&show=1-2&show=7-9'
    """
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    address = _prefix.get() + path
    return f"{address}?{given}" if given else address


def session_url(session: str, /, **query: object) -> str:
    return url(f"/sessions/{quote(session, safe='')}", **query)


def step_url(session: str, step: int, /, **query: object) -> str:
    """A session's page, opened at a step."""
    return f"{session_url(session, step=step, **query)}#step-{step}"


def here(request: Request, /, **changes: object) -> str:
    """The address of the page that was asked for, with some changes to its query."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return url(request.scope["raw_path"].decode("latin-1"), **query | changes)
