"""Tells whose session a lost line belonged to, and words the report of its loss for the monitor."""

from __future__ import annotations

from stallwatch.client import quick
from stallwatch.client.outline import Owner, hook_owner, ids_in, readable_part
from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

HOOK_ROUTES = "/v1/hooks/"
LOSS = "StallwatchLoss"  # the name of a hook payload that only reports a gap


def by_owner(route: str, lines: Iterable[bytes]) -> list[tuple[Owner | None, int]]:
    """How many events each session loses with these lines. None stands for lines that name no session."""
    counts: dict[str, int] = {}
    for line in lines:
        record: dict[str, Any] = json_object(line) or readable_part(line)
        owner = quick.dumps(hook_owner(record) if route.startswith(HOOK_ROUTES) else _event_owner(record))
        lost = record.get("lost") if record.get("type") == "gap" else None
        counts[owner] = counts.get(owner, 0) + (lost if isinstance(lost, int) else 1)
    return [(quick.loads(owner), count) for owner, count in counts.items()]


def report(gap: dict[str, Any]) -> bytes:
    """A body for the gap's route. See `Losses` for what a gap holds."""
    told = {name: gap[name] for name in ("id", "time", "lost")}
    if gap["route"].startswith(HOOK_ROUTES):
        return quick.dumps({**gap["owner"], "hook_event_name": LOSS, "hook": LOSS, "stallwatch": told}).encode()
    return quick.dumps({"v": 1, "type": "gap", **gap["owner"], **told}).encode()


def _event_owner(event: dict[str, Any]) -> Owner | None:
    owner = ids_in(event, "session", "parent", "root")
    return owner if "session" in owner else None
