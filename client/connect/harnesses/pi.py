"""Pi, which takes an extension in place of hooks."""

import os
from pathlib import Path

from stallwatch.client.connect.hooks import Plugin
from stallwatch.client.connect.installation import Installation, Launch, Place, Setup

_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


class Pi(Installation):
    """For one command, an option names the extension."""

    name = "pi"
    aliases = ("pi-coding-agent",)
    programs = ("pi",)
    packages = ("@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent")
    hooks = Plugin("pi.js")
    hooks_place = Place("PI_CODING_AGENT_DIR", "~/.pi/agent", "extensions/stallwatch.js")
    logs_place = Place("PI_CODING_AGENT_DIR", "~/.pi/agent", "sessions")

    def logs(self) -> Path:
        moved = os.environ.get("PI_CODING_AGENT_SESSION_DIR")
        return Path(moved).expanduser().absolute() if moved else super().logs()

    def for_one_command(self, setup: Setup) -> Launch | None:
        if setup.arguments and setup.arguments[0] in _SUBCOMMANDS:
            return None
        extension = setup.folder / "stallwatch-run.js"
        self.write_hooks(extension, setup.forwarder)
        return Launch(["--extension", str(extension)])
