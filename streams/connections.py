"""The harnesses that `connect` has connected on this machine."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.client.spool import drain

DRAIN_EVERY = 2  # seconds


class Connections:
    """Read anew each time, so a harness that is connected later needs no restart."""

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
        # Codex moves a thread's log there, perhaps before we have read its end.
        archives = [log.with_name("archived_sessions") for log in logs if log.name == "sessions"]
        return logs + archives

    async def drain_spools(self, *more: dict[str, Any]) -> None:
        """Hooks send their backlog a little at a time, but the last of a session would wait for the next session."""
        while True:
            await asyncio.sleep(DRAIN_EVERY)
            for connection in (*self.all(), *more):
                await asyncio.to_thread(drain, connection, DRAIN_EVERY)
