"""Asks Codex whether it will run our hooks. It skips untrusted ones without a word."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.client.transport import json_object
from stallwatch.connect.hooks import FORWARDER

PATIENCE = 15  # seconds
_REQUESTS = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "stallwatch", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {}},
)


def hook_states(home: Path, folder: Path) -> list[str] | None:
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
        watchdog = threading.Timer(PATIENCE, os.killpg, [server.pid, signal.SIGKILL])
        watchdog.start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in _REQUESTS).encode())
            server.stdin.flush()
            for line in server.stdout:
                answer: dict[str, Any] = json_object(line) or {}
                if answer.get("id") == 2:
                    hooks = answer["result"]["data"][0]["hooks"]
                    ours = [hook for hook in hooks if FORWARDER in str(hook.get("command"))]
                    return [hook["trustStatus"] if hook["enabled"] else "disabled" for hook in ours]
        finally:
            watchdog.cancel()
            os.killpg(server.pid, signal.SIGKILL)
    return None
