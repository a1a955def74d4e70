"""Tells the person at a harness that the monitor is down, in words that the model never gets."""

from __future__ import annotations

import binascii
import os
import time

from stallwatch.client.outline import hook_owner
from stallwatch.client.quick import suppress
from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json, request

# All in seconds.
PATIENCE = 0.1  # a port that is closed says so at once
STALLED_AFTER = 60  # for which a payload has waited, before a monitor that is not gone counts as down
AGAIN_AFTER = 3600

WARNING = "stallwatch is not watching this session, since its monitor takes no events. Run `stallwatch doctor`."
_PREFIX = "warned-"
# The person is most likely looking when a turn begins or ends.
_HOOKS = ("UserPromptSubmit", "Stop", "BeforeAgent", "AfterAgent", "chat.message")


def warning(spool: Spool, url: str, payload: Json) -> Json | None:
    """The reply to a hook that the monitor has not answered. A session gets it once an hour at most."""
    if (payload.get("hook_event_name") or payload.get("hook")) not in _HOOKS:
        return None
    session = (hook_owner(payload) or {}).get("session_id", "")
    name = f"{_PREFIX}{binascii.crc32(session.encode(errors='replace')):08x}"
    if name in _recently_warned(spool) or not (_is_stalled(spool) or _is_gone(url)):
        return None
    with suppress(OSError):
        os.close(os.open(f"{spool.folder}/{name}", os.O_CREAT | os.O_WRONLY, 0o600))
    return {"systemMessage": WARNING}


def _recently_warned(spool: Spool) -> set[str]:
    """The files that say so. It removes the others."""
    names = set()
    with suppress(OSError), os.scandir(spool.folder) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX):
                if entry.stat().st_mtime > time.time() - AGAIN_AFTER:
                    names.add(entry.name)
                else:
                    os.remove(entry.path)
    return names


def _is_stalled(spool: Spool) -> bool:
    with suppress(OSError, IndexError):
        return os.path.getmtime(spool.backlog()[0]) < time.time() - STALLED_AFTER
    return False


def _is_gone(url: str) -> bool:
    """A monitor that is only slow is not."""
    try:
        request(f"{url.rstrip('/')}/healthz", "", None, PATIENCE)
    except OSError as error:
        return isinstance(getattr(error, "reason", error), ConnectionRefusedError)
    return False
