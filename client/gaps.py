"""Tells whose session a lost line belonged to, and words the report of its loss for the monitor."""

from __future__ import annotations

import json
import re

from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

HOOK_ROUTES = "/v1/hooks/"
LOSS = "StallwatchLoss"  # the name of a hook payload that only reports a gap
MAX_ID = 256  # characters, as in the standard event

Owner = dict[str, str]
"""The fields that name a session: those of the standard event, or those of a hook payload."""


def by_owner(route: str, lines: Iterable[bytes]) -> list[tuple[Owner | None, int]]:
    """How many events each session loses with these lines. None stands for lines that name no session."""
    counts: dict[str, int] = {}
    for line in lines:
        record: dict[str, Any] = json_object(line) or _readable_part(line)
        owner = json.dumps(_hook_owner(record) if route.startswith(HOOK_ROUTES) else _event_owner(record))
        lost = record.get("lost") if record.get("type") == "gap" else None
        counts[owner] = counts.get(owner, 0) + (lost if isinstance(lost, int) else 1)
    return [(json.loads(owner), count) for owner, count in counts.items()]


def report(gap: dict[str, Any]) -> bytes:
    """A body for the gap's route. See `Losses` for what a gap holds."""
    told = {name: gap[name] for name in ("id", "time", "lost")}
    if gap["route"].startswith(HOOK_ROUTES):
        return json.dumps({**gap["owner"], "hook_event_name": LOSS, "hook": LOSS, "stallwatch": told}).encode()
    return json.dumps({"v": 1, "type": "gap", **gap["owner"], **told}).encode()


def _event_owner(event: dict[str, Any]) -> Owner | None:
    owner = _ids(event, "session", "parent", "root")
    return owner if "session" in owner else None


def _hook_owner(payload: dict[str, Any]) -> Owner | None:
    match payload:
        case {"session_id": _}:
            owner = _ids(payload, "session_id", "agent_id", "agent_type")
        case (  # OpenCode's
            {"sessionID": session}
            | {"input": {"sessionID": session}}
            | {"event": {"properties": {"sessionID": session}}}
            | {"event": {"properties": {"part": {"sessionID": session}}}}
            | {"event": {"properties": {"info": {"id": session}}}}
        ):
            owner = _ids({"session_id": session}, "session_id")
        case _:
            return None
    return owner if "session_id" in owner else None


def _ids(record: dict[str, Any], *names: str) -> Owner:
    return {name: record[name] for name in names if isinstance(record.get(name), str) and len(record[name]) <= MAX_ID}


def _readable_part(line: bytes) -> dict[str, Any]:
    """The ids in JSON that is cut off, or cannot be decoded. Harnesses write them first."""
    found = re.findall(r'"(session_id|sessionID|agent_id)": ?"([\w.:-]+)"', line[:4096].decode(errors="replace"))
    return dict(reversed(found))
