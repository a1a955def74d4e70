"""Who gets a log's text in /metrics, and of which sessions."""

import asyncio

from fastapi import HTTPException, Request

from stallwatch.streams.api.gateway import holder_of
from stallwatch.streams.metrics import Readable
from stallwatch.streams.store.errors import Unavailable
from stallwatch.streams.store.tokens import AccessTokens

ANSWER_WITHIN = 3  # seconds, of the 10 that Prometheus gives a scrape


async def readable_by(tokens: AccessTokens, request: Request) -> Readable:
    """A bad token is not refused: Prometheus would take the process for dead, and every alert would end."""
    try:
        async with asyncio.timeout(ANSWER_WITHIN):
            holder = await holder_of(tokens, request.headers.get("authorization", ""))
    except (HTTPException, Unavailable, TimeoutError):
        return Readable(has_text=False)
    return Readable(holder.is_scraper or holder.may("read"), holder.binding)
