"""Reads the body of a request, within limits on its size and on the time that it takes."""

import asyncio
import gzip
import io
import zlib
from typing import Any

from fastapi import HTTPException, Request

from stallwatch.monitor.errors import TooLarge, UserError
from stallwatch.monitor.sources.bounds import MAX_RECORDS, MAX_VALUES, TooManyValues, check_values
from stallwatch.monitor.sources.intake import json_in

MAX_BODY = 64 * 2**20
BODY_WITHIN = 120  # seconds
_PIECE = 64 * 2**10  # small, since every request at once may unpack one before it is counted as held
_PARSED_IN_A_THREAD_FROM = 2**20  # bytes; more than our clients send, so their answers wait for no free thread


async def body(request: Request) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "Send the body as it is, or with gzip.")
    _check_size(int(request.headers.get("content-length", 0)))
    received = await _receive(request)
    if encoding == "gzip":
        return bytes(await _unpack(received, request))
    return bytes(received)


async def lines_body(request: Request) -> bytes:
    """A body of JSON Lines. The values of all lines count together, since their events are in memory together."""
    content = await body(request)
    if content.count(b"\n") > MAX_RECORDS:
        raise TooLarge(f"The body has more than {MAX_RECORDS:,} lines; send it in parts.")
    if len(content) > MAX_VALUES:
        try:
            await asyncio.to_thread(lambda: check_values(content.decode("latin-1")))
        except TooManyValues:
            raise TooLarge(f"The body has more than {MAX_VALUES:,} values; send it in parts.") from None
    return content


async def json_body(request: Request) -> dict[str, Any]:
    return await json_object_in(await body(request))


async def json_object_in(content: bytes) -> dict[str, Any]:
    try:
        if len(content) < _PARSED_IN_A_THREAD_FROM:
            value = json_in(content)
        else:
            value = await asyncio.to_thread(json_in, content)
    except UserError as error:
        raise type(error)(f"The body is {error}.") from None
    if not isinstance(value, dict):
        raise UserError("The body is not a JSON object.")
    return value


async def _receive(request: Request) -> bytearray:
    received = bytearray()
    try:
        async with asyncio.timeout(BODY_WITHIN):
            async for chunk in request.stream():
                received += chunk
                _check_size(len(received))
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {BODY_WITHIN} seconds.") from None
    return received


async def _unpack(received: bytearray, request: Request) -> bytearray:
    packed = gzip.GzipFile(fileobj=io.BytesIO(received))
    unpacked = bytearray()
    try:
        while piece := await asyncio.to_thread(packed.read, _PIECE):
            request.state.hold(len(piece))
            unpacked += piece
            _check_size(len(unpacked))
    except (OSError, EOFError, zlib.error):
        raise UserError("The body's gzip data is damaged.") from None
    return unpacked


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"The body is larger than {MAX_BODY // 2**20} MiB; send it in parts.")
