"""Cline. It takes a plugin, since it runs no hook scripts when it needs no approvals."""

import os
from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.connect.hooks import Plugin
from stallwatch.client.connect.installation import Launch, Place, Setup
from stallwatch.client.connect.mirrored import Mirrored
from stallwatch.client.logs.files import Log, log_in


class Cline(Mirrored):
    """For one command it runs the session itself, and not in the daemon that all its terminals share."""

    name = "cline"
    programs = ("cline",)
    packages = ("cline",)
    hooks = Plugin("cline.js")
    hooks_place = Place("CLINE_DIR", "~/.cline", "plugins/stallwatch.js")
    logs_place = Place("CLINE_DIR", "~/.cline", "data/sessions")

    def logs(self) -> Path:
        data = Place("CLINE_DATA_DIR", str(self.logs_place.folder() / "data"), "sessions")
        return Place("CLINE_SESSION_DATA_DIR", str(data.located()), "").located()

    def for_one_command(self, setup: Setup) -> Launch:
        return Launch(variables={**super().for_one_command(setup).variables, "CLINE_SESSION_BACKEND_MODE": "local"})

    def session_logs(self, session: str, named: Path | None, logs: Path) -> Iterator[Log]:
        return map(log_in, sorted((logs / os.path.basename(session)).glob("*.messages.json")))
