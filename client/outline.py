"""The few fields of a hook payload that say whose it is. They can be had from one that is huge or damaged."""

from __future__ import annotations

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from typing import Any

CHECKPOINT = "Checkpoint"  # a hook that tells nothing, but whose reply can end the turn
MAX_ID = 256  # characters, as in the standard event
READ_AT_EACH_END = 4096  # bytes
_NAMING_FIELD = r'"(session_id|sessionID|agent_id|turn_id|hook_event_name|hook)": ?"([\w.:-]+)"'

Owner = dict[str, str]
"""The fields that name a session: those of the standard event, or those of a hook payload."""


def outline(payload: dict[str, Any]) -> dict[str, str]:
    """The payload's session and its hook, which is all that asking for a pause or stop needs.

    >>> outline({"hook": "tool.execute.before", "input": {"sessionID": "s"}, "output": {"args": "…"}})
    {'session_id': 's', 'hook': 'tool.execute.before'}
    """
    return (hook_owner(payload) or {}) | ids_in(payload, "hook_event_name", "hook")


def hook_owner(payload: dict[str, Any]) -> Owner | None:
    match payload:
        case {"session_id": _}:
            owner = ids_in(payload, "session_id", "agent_id", "agent_type")
        case (  # OpenCode's
            {"sessionID": session}
            | {"input": {"sessionID": session}}
            | {"event": {"properties": {"sessionID": session}}}
            | {"event": {"properties": {"part": {"sessionID": session}}}}
            | {"event": {"properties": {"info": {"id": session}}}}
        ):
            owner = ids_in({"session_id": session}, "session_id")
        case _:
            return None
    return owner if "session_id" in owner else None


def ids_in(record: dict[str, Any], *names: str) -> Owner:
    return {name: record[name] for name in names if isinstance(record.get(name), str) and len(record[name]) <= MAX_ID}


def readable_part(text: bytes) -> dict[str, Any]:
    """The naming fields in JSON that is cut off, or cannot be decoded. Harnesses write them first, or else last.

    >>> readable_part(b'{"session_id": "s", "hook_event_name": "PreToolUse", "tool_input": {"comm')
    {'hook_event_name': 'PreToolUse', 'session_id': 's'}
    """
    import re

    ends = text[:READ_AT_EACH_END] + b"\n" + text[-READ_AT_EACH_END:]
    return dict(reversed(re.findall(_NAMING_FIELD, ends.decode(errors="replace"))))
