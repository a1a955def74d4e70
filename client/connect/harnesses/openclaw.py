"""OpenClaw, which takes a plugin in place of hooks."""

import json
import os
from pathlib import Path
from types import MappingProxyType

from stallwatch.client.connect import files
from stallwatch.client.connect.hooks import Plugin
from stallwatch.client.connect.installation import Installation, Launch, Place, Setup

_SETTINGS = "OPENCLAW_CONFIG_PATH"
_INCLUDABLE = "OPENCLAW_INCLUDE_ROOTS"
_MANIFEST = {"id": "stallwatch", "activation": {"onStartup": True}, "configSchema": {"type": "object"}}


class OpenClaw(Installation):
    """For one command it gets settings that include the user's. That is only for an agent outside its gateway."""

    name = "openclaw"
    aliases = ("open-claw",)
    programs = ("openclaw",)
    packages = ("openclaw",)
    hooks = Plugin("openclaw.js")
    hooks_place = Place("OPENCLAW_STATE_DIR", "~/.openclaw", "extensions/stallwatch/index.js")
    logs_place = Place("OPENCLAW_STATE_DIR", "~/.openclaw", "agents")
    companions = MappingProxyType({"openclaw.plugin.json": json.dumps(_MANIFEST) + "\n"})
    sends_logs = False  # its database has compressed rows, which Python's own library cannot unpack
    first_step = (
        "Run `openclaw config set plugins.entries.stallwatch.hooks.allowConversationAccess true`, so that the plugin "
        "learns when a turn begins and ends, and restart the gateway."
    )

    def for_one_command(self, setup: Setup) -> Launch | None:
        settings = setup.folder / "openclaw.json"
        own = Path(os.environ.get(_SETTINGS) or self.hooks_place.folder() / "openclaw.json").expanduser().absolute()
        if "--local" not in setup.arguments or own == settings:
            return None
        plugin = setup.folder / "stallwatch"
        self.write_hooks(plugin / "index.js", setup.forwarder)
        entry = {"enabled": True, "hooks": {"allowConversationAccess": True}}
        ours = {"plugins": {"load": {"paths": [str(plugin)]}, "entries": {"stallwatch": entry}}}
        files.write_json(settings, {"$include": str(own), **ours} if own.exists() else ours)
        roots = os.pathsep.join(filter(None, (os.environ.get(_INCLUDABLE), str(own.parent))))
        return Launch(variables={_SETTINGS: str(settings), _INCLUDABLE: roots})
