"""GitHub Copilot CLI. It reads each file in a folder of hooks, so ours have one of their own."""

import os
from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.connect import files
from stallwatch.client.connect.hooks import FlatHooks
from stallwatch.client.connect.installation import HOLD_TIMEOUT, HOOK_TIMEOUT, Installation, Launch, Place, Setup
from stallwatch.client.logs.files import Log, log_in

# The case of a name chooses the spelling of the payload; see client/spelling.py.
_QUICK_HOOKS = (
    *("SessionStart", "UserPromptSubmit", "Notification", "Stop", "SubagentStop", "SessionEnd"),
    *("permissionRequest", "postToolUse", "postToolUseFailure"),
)


class CopilotCli(Installation):
    """For one command, our hooks are a plugin that an option names."""

    name = "copilot-cli"
    aliases = ("copilot", "github-copilot")
    programs = ("copilot",)
    packages = ("@github/copilot",)
    hooks = FlatHooks(dict.fromkeys(_QUICK_HOOKS, HOOK_TIMEOUT) | {"preToolUse": HOLD_TIMEOUT})
    hooks_place = Place("COPILOT_HOME", "~/.copilot", "hooks/stallwatch.json")
    logs_place = Place("COPILOT_HOME", "~/.copilot", "session-state")

    def for_one_command(self, setup: Setup) -> Launch | None:
        if setup.arguments and not setup.arguments[0].startswith("-"):  # such as `login`, or AWS's program of that name
            return None
        files.write_json(setup.folder / "plugin.json", {"name": "stallwatch", "hooks": "hooks.json"})
        self.write_hooks(setup.folder / "hooks.json", setup.forwarder)
        return Launch(["--plugin-dir", str(setup.folder)])

    def session_logs(self, session: str, named: Path | None, logs: Path) -> Iterator[Log]:
        yield log_in(logs / os.path.basename(session) / "events.jsonl")
