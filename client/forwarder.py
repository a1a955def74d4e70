"""Hands a harness's hook payload to the monitor.

It prints the monitor's reply or nothing, and exits with 0 whatever happens: a harness takes any other status, or stray
output, as an order to block the tool. The harness waits no longer than `background.DEADLINE`, unless its session is
paused. The work goes on after that, until the payload is sent, spooled or counted as lost.
"""

import json
import os
import sys
import time

from stallwatch.client import background, cutting
from stallwatch.client.ancestry import session_variables
from stallwatch.client.context import git_facts, labels, rule_files
from stallwatch.client.holding import PATIENCE, hold, is_held
from stallwatch.client.project import project_of, project_on_disk
from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json, json_object, request

PLUGIN_TIMEOUT = 600  # as in opencode_plugin.js
SHORT_TIMEOUT = 10  # taken for a hook whose own cannot be found
LATE_PATIENCE = 3.0  # seconds for the monitor, when the time for a reply has gone before the payload could leave
SHORTEST_WAIT = 0.05  # seconds; less is no time for a reply
PING = {"stallwatch": "ping"}  # what `doctor` gives as the payload


def forward(connection_file: str, text: bytes, variables: dict[str, str], caller: background.Caller) -> Json | None:
    with open(connection_file, "rb") as file:
        connection = json.load(file)
    payload = json_object(text)
    if payload == PING:
        return ping(connection["url"], connection["token"], PATIENCE)
    harness = _harness_of(connection_file)
    route = f"/v1/hooks/{harness}"
    spool = Spool(connection)
    spool.prepare()
    if payload and len(text) > cutting.MAX_BYTES:
        payload = _fitted(payload, connection["key"])
    if not payload:
        spool.count_lost(route, [text] if text.lstrip().startswith(b"{") else [])
        return None

    added: Json = {"id": os.urandom(12).hex(), "time": _formatted(caller.called)}
    added["labels"] = labels(connection.get("labels"), variables)
    if folder := _starts_in(payload):
        added |= _about_folder(harness, folder, variables)
    body = json.dumps(payload | {"stallwatch": {name: value for name, value in added.items() if value}}).encode()
    seconds = caller.start + PATIENCE - time.monotonic()
    if seconds < SHORTEST_WAIT:
        spool.deliver(route, body, LATE_PATIENCE)
        return None
    reply = spool.deliver(route, body, seconds, hold="can")
    if not is_held(reply):
        return reply
    caller.keep_waiting()
    # When its time-out ends the tool runs, so the call is denied well before.
    timeout = _timeout(connection, harness, payload)
    reply = hold(spool, route, body, reply, caller.start + timeout - max(2.5, timeout / 20))
    return reply and {name: value for name, value in reply.items() if name != "stallwatch"}


def ping(url: str, token: str, seconds: float) -> Json:
    """The `status` and `answer` of the monitor, or the `error` that kept it from answering."""
    try:
        status, answer = request(f"{url}/v1/ping", token, None, seconds)
    except OSError as error:
        return {"error": str(error)}
    return {"status": status, "answer": answer}


def _fitted(payload: Json, key: str) -> Json | None:
    from stallwatch.client.redact import Redactor

    return cutting.fitted(payload, Redactor(key.encode(errors="replace")).text)


def _harness_of(connection_file: str) -> str:
    return os.path.basename(connection_file).removesuffix(".json")


def _about_folder(harness: str, folder: str, variables: dict[str, str]) -> Json:
    """What only the agent's machine can tell."""
    project = project_on_disk(folder)
    return {
        "git": git_facts(folder, PATIENCE / 2, variables),
        "rules": rule_files(harness, folder),
        "project": project if project != project_of(folder) else None,  # a worktree whose path does not show it
    }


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


def _formatted(time_ns: int) -> str:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{nanoseconds // 1000:06}Z", time.gmtime(seconds))


def main() -> None:
    def work(text: bytes, caller: background.Caller) -> bytes:
        reply = forward(sys.argv[1], text, variables, caller)
        return b"" if reply is None else json.dumps(reply).encode() + b"\n"

    try:
        variables = session_variables(_harness_of(sys.argv[1]))  # now, while the harness is still our ancestor
        sys.stdout.buffer.write(background.answer(work))
        sys.stdout.flush()
    finally:
        os._exit(0)  # also silences any exception
