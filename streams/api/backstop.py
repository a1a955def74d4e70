"""Keeps on disk the payload of a hook that was answered before it was stored, and whose sender will not repeat it."""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from stallwatch.client import cutting
from stallwatch.client.redact import Redactor
from stallwatch.client.spool import Spool

WITHIN = 0.5  # seconds for which a halted agent's answer waits for the disk


class Backstop:
    """A gateway's own spool. The gateway sends it to itself as a forwarder would, also after a restart."""

    def __init__(self, connection: Mapping[str, Any]) -> None:
        """`connection` leads to this gateway."""
        self._connection = connection
        self._thread = ThreadPoolExecutor(1)  # the usual ones may all be waiting for the journal

    async def keep(self, route: str, token: str, payload: dict[str, Any]) -> None:
        writing = asyncio.get_running_loop().run_in_executor(self._thread, self._put, route, token, payload)
        await asyncio.wait([writing], timeout=WITHIN)

    def _put(self, route: str, token: str, payload: dict[str, Any]) -> None:
        body = json.dumps(payload)
        if len(body) > cutting.MAX_BYTES:
            body = json.dumps(cutting.fitted(payload, Redactor(self._connection["key"].encode()).text) or {})
        Spool({**self._connection, "token": token}).put(route, body.encode())
