"""Sends a session's logs in the background of a hook, once the harness has its reply.

A harness writes some lines only after the hook that tells of them. So the sender stays for a moment after the last
hook. Hooks that come meanwhile only touch the session's note, which keeps it there.
"""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.client.connect.harnesses import named
from stallwatch.client.connect.installation import Installation
from stallwatch.client.logs.sender import Sender
from stallwatch.client.logs.sessions import NotedSession, folder_of_sessions, noted_sessions
from stallwatch.client.spool import Spool

# All in seconds.
LINGER = 3.0
LOOK_EVERY = 0.2
LONGEST_PASS = 300.0
SWEEP_EVERY = 600.0
KEPT_WHEN_SENT = 86_400  # a session that is resumed after that is sent from its start
KEPT_AT_MOST = 30 * 86_400

_SWEPT = "swept"  # the file whose time is that of the last sweep


def linger(connection: Mapping[str, Any], harness_name: str, session: NotedSession) -> None:
    """Call it with the session's lock. What the monitor does not take waits for a later hook."""
    os.chdir("/")  # so that the project's disk can be unmounted
    harness = named(harness_name)
    try:
        while True:
            touched = _send_until_quiet(connection, harness, session)
            session.unlock()
            # A hook may have found the lock taken just now.
            if session.touched() == touched or not session.lock():
                break
        sweep(connection, harness, time.monotonic() + LONGEST_PASS)
    except OSError:
        ask_for_sweep(connection, harness_name)


def send_in_order(connection: Mapping[str, Any], sender: Sender, deadline: float) -> None:
    """After the hooks' payloads that wait, since those bring the session's tags. Raises OSError if it cannot."""
    if sender.is_behind():
        if not Spool(connection).send_backlog(deadline, deadline):
            raise TimeoutError("no time is left")
        sender.send(deadline)


def ask_for_sweep(connection: Mapping[str, Any], harness: str) -> None:
    """Has the next sender look at all sessions, since one has left lines behind."""
    with suppress(OSError):
        Path(folder_of_sessions(connection, harness), _SWEPT).unlink()


def sweep(connection: Mapping[str, Any], harness: Installation, deadline: float) -> None:
    """Now and then, sends what sessions have left that ended during an outage, and forgets old ones."""
    swept = Path(folder_of_sessions(connection, harness.name), _SWEPT)
    if swept.exists() and abs(time.time() - swept.stat().st_mtime) < SWEEP_EVERY:
        return
    for session in noted_sessions(connection, harness.name):
        if not session.lock():
            continue
        try:
            age = time.time() - session.touched()
            if age < KEPT_AT_MOST:
                send_in_order(connection, Sender(connection, harness, session), deadline)
            if age > KEPT_WHEN_SENT:
                shutil.rmtree(session.folder, ignore_errors=True)
        finally:
            session.unlock()
    swept.touch(0o600)


def _send_until_quiet(connection: Mapping[str, Any], harness: Installation, session: NotedSession) -> float:
    """Gives the time of the last hook that it has waited for."""
    sender = Sender(connection, harness, session)
    touched = session.touched()
    leave = time.monotonic() + LINGER
    while True:
        is_last = time.monotonic() > leave
        send_in_order(connection, sender, time.monotonic() + LONGEST_PASS)
        if session.touched() != touched:
            touched = session.touched()
            leave = time.monotonic() + LINGER
        elif is_last:
            return touched
        time.sleep(LOOK_EVERY)
