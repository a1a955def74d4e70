"""Walks the way of a hook payload, and says at each point what to fix."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from stallwatch.client.forwarder import PING
from stallwatch.client.spool import Spool
from stallwatch.client.transport import is_loopback, json_object
from stallwatch.connect import codex
from stallwatch.connect.connection import Connection, file_of, load
from stallwatch.connect.harnesses import TIMEOUT, Harness
from stallwatch.connect.hooks import Command, shell_line
from stallwatch.monitor.errors import UserError

Check = tuple[Literal["ok", "note", "FIX"], str]


def is_connected(harness: Harness, data: Path) -> bool:
    """Also if only the hooks are left."""
    file = file_of(harness, data)
    try:
        return file.exists() or str(file) in (harness.hooks.installed(harness.file()) or [])
    except (UserError, OSError):
        return False


def examine(harness: Harness, data: Path) -> Iterator[Check]:
    file = file_of(harness, data)
    try:
        if (connection := load(harness, data)) is None:
            yield "FIX", f"{file} is missing or damaged; run `stallwatch connect {harness.name}`."
            return
        again = f"`{_connect_command(harness, connection)}`"
        if file.stat().st_mode & 0o077:
            yield "FIX", f"Others can read the token in {file}; run {again}."
        if harness.file() != connection.hooks_file:
            yield "note", f"Started from this shell, it reads {harness.file()}, which is not the connected file."
        command = harness.hooks.installed(connection.hooks_file)
        if command and command[-1] == str(file):
            yield from _hooks(harness, connection.hooks_file, command, again)
            yield _forwarder(command, connection.url, again)
        else:
            yield "FIX", f"{connection.hooks_file} has no hooks for this connection; run {again}."
        yield from _logs(connection)
        yield from _spool(connection)
    except UserError as error:
        yield "FIX", str(error)
    except OSError as error:
        yield "FIX", f"{error.filename}: {str(error.strerror).lower()}."


def _connect_command(harness: Harness, connection: Connection) -> str:
    words = ["stallwatch", "connect", harness.name, "--to", connection.url]
    for flag, name in (("--session-config", "config"), ("--task", "task")):
        words += [flag, connection.labels[name]] if name in connection.labels else []
    for key, value in connection.labels.get("tags", {}).items():
        words += ["--tag", f"{key}={value}"]
    return shlex.join(words)


def _hooks(harness: Harness, file: Path, command: Command, again: str) -> Iterator[Check]:
    if harness.hooks.edited(file, command) is None:
        yield "ok", f"{file} holds our hooks."
    else:
        yield "FIX", f"Our hooks in {file} are incomplete or out of date; run {again}."
    if setting := harness.hooks.switched_off(file):
        yield "FIX", f"`{setting}` switches our hooks off; take it out of {file}."
    if harness.name == "codex":
        yield _trust(codex.hook_states(file.parent))


def _trust(states: list[str] | None) -> Check:
    if states is None:
        return "note", "`codex app-server` did not tell whether our hooks are trusted; look at /hooks in Codex."
    if not states:
        return "FIX", "Codex loads no hook of ours; see that its config.toml does not switch off `features.hooks`."
    if faults := sorted(set(states) - {"trusted", "managed"}):
        return "FIX", f"Codex skips our hooks as {' or '.join(faults)}; start it, and allow them with /hooks."
    return "ok", "Codex trusts our hooks."


def _forwarder(command: Command, url: str, again: str) -> Check:
    for part in command[:-1]:
        if os.path.isabs(part) and not os.path.exists(part):
            return "FIX", f"The hooks run {part}, which is gone; run {again}."
    try:
        ping = json.dumps(PING).encode()
        run = subprocess.run(
            shell_line(command), shell=True, input=ping, capture_output=True, timeout=TIMEOUT, check=False
        )
        report = json_object(run.stdout)
    except subprocess.TimeoutExpired:
        report = None
    match report:
        case {"status": 200, "json": True}:
            return "ok", f"The forwarder runs, and {url} takes its token."
        case {"status": 401 | 403}:
            return (
                "FIX",
                f"{url} refuses the token; set STALLWATCH_TOKEN to the one that it runs with, and run {again}.",
            )
        case {"status": status}:
            return "FIX", f"{url} answers HTTP {status}, and not as a stallwatch monitor; connect with the right --to."
        case {"error": str(error)}:
            remedy = "start `stallwatch watch`" if is_loopback(url) else "see that it runs and can be reached from here"
            return "FIX", f"Cannot reach {url} ({error.rpartition('] ')[2].lower()}); {remedy}."
    return "FIX", f"The forwarder does not run with {command[0]}; run {again}."


def _logs(connection: Connection) -> Iterator[Check]:
    for path in connection.logs:
        try:
            os.close(os.open(path, os.O_RDONLY))
            yield "ok", f"Its logs in {path} can be read."
        except FileNotFoundError:
            yield "note", f"There is no {path} yet; the first session makes it."
        except OSError:
            yield "FIX", f"Its logs in {path} cannot be read, so tokens and some failures are missed; allow reading."
    if not is_loopback(connection.url):
        yield (
            "note",
            f"Its logs reach the monitor only while `stallwatch send --follow --to {connection.url}` runs here.",
        )


def _spool(connection: Connection) -> Iterator[Check]:
    fields = connection.model_dump(mode="json")
    spool = Spool(fields)
    folder = Path(spool.folder)
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield "FIX", f"Nothing can be spooled while the monitor is down; make {nearest} a writable folder."
    elif waiting := len(spool.backlog()):
        yield "note", f"Waiting in the spool: {waiting:,}. `watch`, `send --follow` and later hook calls send them."
    else:
        yield "ok", "The spool is empty."
    if lost := spool.lost():
        yield "note", f"Lost from the spool: {lost:,}. The next hook call reports that as a gap."
