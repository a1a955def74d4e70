"""Asks Codex whether it will run our hooks. It skips untrusted ones without a word."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.client.ancestry import PREFIX
from stallwatch.client.transport import json_object
from stallwatch.connect.hooks import FORWARDER
from stallwatch.connect.switches import Check, HookChecks

ANSWER_WITHIN = 15  # seconds
_LISTING = 2  # the id of our request for the hooks
_REQUESTS = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "stallwatch", "version": "1"}}},
    {"method": "initialized"},
    {"id": _LISTING, "method": "hooks/list", "params": {}},
)


class CodexChecks(HookChecks):
    """The checks for Codex, whose settings are not read: it is asked instead."""

    def for_doctor(self, file: Path, folder: Path) -> Iterator[Check]:
        yield _trust(_hook_states(file.parent, folder))
        if any(name.startswith(PREFIX) for name in os.environ):
            yield "note", f"{PREFIX}* labels only `codex exec` and `codex --no-daemon`; terminals share the daemon."


def _trust(states: list[str] | None) -> Check:
    if states is None:
        return "note", "`codex app-server` did not tell whether our hooks are trusted; look at /hooks in Codex."
    if not states:
        return "FIX", "Codex loads no hook of ours here; see that no config.toml or requirements.toml forbids hooks."
    if faults := sorted(set(states) - {"trusted", "managed"}):
        return "FIX", f"Codex skips our hooks as {' or '.join(faults)}; start it, and allow them with /hooks."
    return "ok", "Codex trusts our hooks."


def _hook_states(home: Path, folder: Path) -> list[str] | None:
    """For each hook of ours that Codex loads in `folder`, `disabled` or its trust status. None if it does not tell."""
    with (
        suppress(OSError, LookupError, TypeError, AttributeError),
        subprocess.Popen(
            ["codex", "app-server"],
            cwd=folder,
            env=os.environ | {"CODEX_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,  # `codex` is a launcher, and its child must end too
        ) as server,
    ):
        assert server.stdin and server.stdout
        watchdog = threading.Timer(ANSWER_WITHIN, os.killpg, [server.pid, signal.SIGKILL])
        watchdog.start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in _REQUESTS).encode())
            server.stdin.flush()
            for line in server.stdout:
                answer: dict[str, Any] = json_object(line) or {}
                if answer.get("id") == _LISTING:
                    hooks = answer["result"]["data"][0]["hooks"]
                    ours = [hook for hook in hooks if FORWARDER in str(hook.get("command"))]
                    return [hook["trustStatus"] if hook["enabled"] else "disabled" for hook in ours]
        finally:
            watchdog.cancel()
            os.killpg(server.pid, signal.SIGKILL)
    return None
