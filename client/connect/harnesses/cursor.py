"""Cursor. The editor and the command line read the same hooks."""

from pathlib import Path

from stallwatch.client.connect.hooks import FlatHooks
from stallwatch.client.connect.installation import HOLD_TIMEOUT, HOOK_TIMEOUT, Installation, Place

_QUICK_HOOKS = (
    *("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure"),
    *("preCompact", "stop", "sessionEnd"),
)


class Cursor(Installation):
    """It has to be connected for good."""

    name = "cursor"
    aliases = ("cursor-agent", "cursor-cli")
    programs = ("cursor-agent",)
    hooks = FlatHooks(dict.fromkeys(_QUICK_HOOKS, HOOK_TIMEOUT) | {"preToolUse": HOLD_TIMEOUT}, allows_comments=True)
    hooks_place = Place("HOME", "~", ".cursor/hooks.json")
    logs_place = Place("HOME", "~", ".cursor/projects")

    def connected_logs(self) -> list[Path]:
        """None, since its transcripts tell less than its hooks."""
        return []
