"""Snapshots of the agent's workspace, from which `stallwatch attribute` restores a session.

A snapshot is the commit that is checked out, and a copy of each file that differs from it. One is taken when a turn
starts, and one when it ends, which tells the agent's changes from a person's and proves a restored turn right or wrong.

The copies are not redacted. So they lie in a private folder of the agent's machine, and no event tells of them.

    taking.py   reads the workspace, and never writes to it
    store.py    the folder, with its bounds on size and age
"""

from __future__ import annotations

import os
import time

from stallwatch.client.outline import hook_owner
from stallwatch.client.transport import Json, is_loopback

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Mapping

VARIABLE = "STALLWATCH_SESSION_SNAPSHOT"
FOLDER = "snapshots"  # in the data folder


def asked_for(variables: Mapping[str, str]) -> bool | None:
    """What the user has said, if anything."""
    said = variables.get(VARIABLE, "").strip().lower()
    return said in ("1", "true", "yes", "on") if said else None


def are_wanted(url: str, variables: Mapping[str, str]) -> bool:
    """By default only for a monitor on this machine, since no other could delete them with their session."""
    asked = asked_for(variables)
    return (url.startswith("http") and is_loopback(url)) if asked is None else asked


def begin(connection: Json, payload: Json, moment: str, variables: Mapping[str, str]) -> None:
    """For a hook at a turn's `start` or `end`. It takes the snapshot in a process that nothing waits for."""
    owner = hook_owner(payload)
    if not owner or "agent_id" in owner or not are_wanted(str(connection["url"]), variables):
        return
    began = time.time()
    try:
        if os.fork():
            return
    except OSError:
        return
    try:
        _leave_the_hook()
        from stallwatch.client.snapshots.store import SnapshotStore
        from stallwatch.client.snapshots.taking import take

        store = SnapshotStore(os.path.join(os.path.dirname(str(connection["spool"])), FOLDER))
        take(store, owner["session_id"], str(payload.get("cwd") or os.getcwd()), moment, began)
    finally:
        os._exit(0)


def _leave_the_hook() -> None:
    """The harness and the hook each wait until all who hold their pipes have closed them."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    os.closerange(3, 256)
