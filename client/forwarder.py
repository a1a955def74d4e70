"""Hands a harness's hook payload to the monitor.

It prints the monitor's reply or nothing, and exits with 0 by its deadline whatever happens: a harness takes any other
status, or stray output, as an order to block the tool. Only a pause moves the deadline, up to the hook's time-out.
"""

import json
import os
import sys
import threading
import time

from stallwatch.client.context import git_facts, labels, rule_files
from stallwatch.client.holding import PATIENCE, hold, is_held
from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json, json_object, request

DEADLINE = 1.3  # seconds; leaves time to spool after PATIENCE, which is for git and the monitor
PLUGIN_TIMEOUT = 600  # as in opencode_plugin.js
SHORT_TIMEOUT = 10  # taken for a hook whose own cannot be found
PING = {"stallwatch": "ping"}  # what `doctor` gives as the payload


def forward(connection_file: str, payload: Json, backstop: threading.Timer) -> Json | None:
    start = time.monotonic()
    with open(connection_file, "rb") as file:
        connection = json.load(file)
    if payload == PING:
        return _ping(connection["url"], connection["token"])
    spool = Spool(connection)
    harness = os.path.basename(connection_file).removesuffix(".json")
    added = {
        "id": os.urandom(12).hex(),
        "time": _now(),
        "labels": labels(connection.get("labels")),
        "git": (folder := _starts_in(payload)) and git_facts(folder, PATIENCE / 2),
        "rules": folder and rule_files(harness, folder),
        "lost": (lost := spool.take_lost()),
    }
    body = json.dumps(payload | {"stallwatch": {name: value for name, value in added.items() if value}})
    route = f"/v1/hooks/{harness}"
    reply = spool.deliver(route, body.encode(), start + PATIENCE - time.monotonic(), lost, hold="can")
    if not is_held(reply):
        return reply
    backstop.cancel()
    # When its time-out ends the tool runs, so the call is denied well before.
    timeout = _timeout(connection, harness, payload)
    reply = hold(spool, route, body.encode(), reply, start + timeout - max(2.5, timeout / 20))
    return reply and {name: value for name, value in reply.items() if name != "stallwatch"}


def _timeout(connection: Json, harness: str, payload: Json) -> float:
    """In seconds, as the harness's settings have it now: a user may have changed it."""
    if harness == "opencode":
        return PLUGIN_TIMEOUT
    try:
        with open(str(connection["hooks_file"]), "rb") as file:
            groups = json.load(file)["hooks"][payload["hook_event_name"]]
        ours = (hook for group in groups for hook in group["hooks"] if "client/hook.py" in hook.get("command", ""))
        return min(float(hook["timeout"]) for hook in ours) / (1000 if harness == "gemini-cli" else 1)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return SHORT_TIMEOUT


def _starts_in(payload: Json) -> str | None:
    """The working folder, if this is a session's start."""
    match payload:
        case {"hook_event_name": "SessionStart", "cwd": str(folder)}:
            return folder
        case {"event": {"type": "session.created", "properties": {"info": {"directory": str(folder)}}}}:
            return folder
    return None


def _now() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{nanoseconds // 1000:06}Z", time.gmtime(seconds))


def _ping(url: str, token: str) -> Json:
    try:
        status, answer = request(f"{url}/v1/ping", token, None, PATIENCE)
    except OSError as error:
        return {"error": str(error)}
    return {"status": status, "json": answer is not None}


def main() -> None:
    try:
        backstop = threading.Timer(DEADLINE, os._exit, [0])
        backstop.start()
        payload = json_object(sys.stdin.buffer.read())
        if payload and (reply := forward(sys.argv[1], payload, backstop)) is not None:
            print(json.dumps(reply), flush=True)
    finally:
        os._exit(0)  # also silences any exception
