"""Qoder CLI, whose hooks and logs follow Claude Code's."""

from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.connect.harnesses.claude_code import with_subagents
from stallwatch.client.connect.hooks import JsonHooks
from stallwatch.client.connect.installation import COMMON_HOOKS, HOOK_TIMEOUT, Installation, Place
from stallwatch.client.logs.files import Log


class Qoder(Installation):
    """It has to be connected for good."""

    name = "qoder"
    aliases = ("qoder-cli", "qodercli")
    programs = ("qodercli",)
    hooks = JsonHooks(COMMON_HOOKS | dict.fromkeys(("PostToolUseFailure", "Notification"), HOOK_TIMEOUT))
    hooks_place = Place("QODER_CONFIG_DIR", "~/.qoder", "settings.json")
    logs_place = Place("QODER_CONFIG_DIR", "~/.qoder", "projects")
    project_folder = ".qoder"

    def session_logs(self, session: str, named: Path | None, logs: Path) -> Iterator[Log]:
        return with_subagents(named)
