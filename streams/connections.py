"""The harnesses that `connect` has connected on this machine."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.client.connect.harnesses import HARNESSES
from stallwatch.client.spool import drain

DRAIN_EVERY = 2  # seconds


class Connections:
    """The connection files of a data folder. They are read anew each time, so a later `connect` needs no restart."""

    def __init__(self, data: Path) -> None:
        self._folder = data / "connections"

    def all(self) -> list[dict[str, Any]]:
        found = []
        for file in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError, TypeError):  # `doctor` explains a damaged one
                found.append(dict(json.loads(file.read_bytes())))
        return found

    def logs(self) -> list[Path]:
        logs = [Path(log) for connection in self.all() for log in connection.get("logs", [])]
        return logs + [archive for log in logs for archive in _archives_of(log)]


async def drain_spools(connections: Callable[[], list[dict[str, Any]]]) -> None:
    """Hooks send their backlog a little at a time, but the last of a session would wait for the next session."""
    while True:
        await asyncio.sleep(DRAIN_EVERY)
        for connection in connections():
            await asyncio.to_thread(drain, connection, DRAIN_EVERY)


def _archives_of(logs: Path) -> Iterator[Path]:
    for harness in HARNESSES:
        if harness.archive and logs.name == harness.logs_place.path:
            yield logs.with_name(harness.archive)
