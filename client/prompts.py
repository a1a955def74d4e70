"""Remembers the prompts that the monitor has yet to analyse, since one may lift a stop.

A call that follows a prompt asks for signals at once, while the prompt may still be in the spool or in Kafka. So the
call shows the prompt, and the stop does not refuse what a person has just asked for.
"""

from __future__ import annotations

import binascii
import os
import time

from stallwatch.client import quick
from stallwatch.client.outline import hook_owner
from stallwatch.client.quick import suppress
from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json, json_object

KEPT_FOR = 86_400  # seconds, for a session that is never heard of again
MOST_KEPT = 4  # since a machine's prompt may follow a person's
_PREFIX = "prompt-"
_PROMPT_HOOKS = ("UserPromptSubmit", "BeforeAgent", "chat.message")


def is_prompt(payload: Json) -> bool:
    return (payload.get("hook_event_name") or payload.get("hook")) in _PROMPT_HOOKS


def turn_boundary(payload: Json) -> str | None:
    """`start` or `end`, if the hook marks one of a turn."""
    match payload:
        case {"hook_event_name": "Stop" | "AfterAgent"} | {"event": {"type": "session.idle"}}:
            return "end"
    return "start" if is_prompt(payload) else None


class PendingPrompts:
    """The file in the spool's folder that holds the last such prompts of one session, one a line."""

    def __init__(self, spool: Spool, payload: Json) -> None:
        """`payload` is any of that session."""
        session = (hook_owner(payload) or {}).get("session_id", "")
        self._spool = spool
        self._name = f"{_PREFIX}{binascii.crc32(session.encode(errors='replace')):08x}"

    def read(self) -> list[Json]:
        try:
            with open(f"{self._spool.folder}/{self._name}", "rb") as file:
                return [prompt for line in file if (prompt := json_object(line))]
        except OSError:
            return []

    def add(self, body: bytes) -> None:
        lines = [*(quick.dumps(prompt).encode() for prompt in self.read()), body]
        with suppress(OSError, RecursionError):
            self._spool.set_aside(self._name, b"\n".join(lines[-MOST_KEPT:]))
            for entry in os.scandir(self._spool.folder):
                if entry.name.startswith(_PREFIX) and entry.stat().st_mtime < time.time() - KEPT_FOR:
                    os.remove(entry.path)

    def forget(self) -> None:
        with suppress(OSError):
            os.remove(f"{self._spool.folder}/{self._name}")
