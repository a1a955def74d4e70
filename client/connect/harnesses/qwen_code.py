"""Qwen Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.connect.hooks import JsonHooks
from stallwatch.client.connect.installation import COMMON_HOOKS, HOOK_TIMEOUT, Place
from stallwatch.client.connect.mirrored import Mirrored
from stallwatch.client.logs.files import Log, log_in

_SECONDS = COMMON_HOOKS | dict.fromkeys(("PostToolUseFailure", "StopFailure"), HOOK_TIMEOUT)


class QwenCode(Mirrored):
    """Its time-outs are in milliseconds. Newer versions take only a number below 1000 for seconds."""

    name = "qwen-code"
    aliases = ("qwen",)
    programs = ("qwen",)
    packages = ("@qwen-code/qwen-code",)
    hooks = JsonHooks({hook: seconds * 1000 for hook, seconds in _SECONDS.items()}, allows_comments=True)
    hooks_place = Place("QWEN_HOME", "~/.qwen", "settings.json")
    logs_place = Place("QWEN_HOME", "~/.qwen", "projects")
    project_folder = ".qwen"

    def logs(self) -> Path:
        moved = Place("QWEN_RUNTIME_DIR", str(self.logs_place.folder()), self.logs_place.path)
        return moved.located()

    def session_logs(self, session: str, named: Path | None, logs: Path) -> Iterator[Log]:
        if named:
            yield log_in(named)
            subagents = named.parent.parent / "subagents" / os.path.basename(session)
            yield from map(log_in, sorted(subagents.glob("*.jsonl")))
