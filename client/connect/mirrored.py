"""What the harnesses share that take hooks only from their user's folder."""

from pathlib import Path

from stallwatch.client.connect import files, mirror
from stallwatch.client.connect.hooks import JsonHooks, load_settings
from stallwatch.client.connect.installation import Installation, Launch, Setup


class Mirrored(Installation):
    """A harness that gets a mirror of its folder for one command."""

    def for_one_command(self, setup: Setup) -> Launch:
        place = self.hooks_place
        self.logs().mkdir(mode=0o700, parents=True, exist_ok=True)  # so that its sessions are written where they stay
        home = mirror.make(setup.folder, place.folder(), place.path)
        if isinstance(self.hooks, JsonHooks):
            files.write_json(home / place.path, load_settings(self.file(), self.hooks.allows_comments))
        self.write_hooks(home / place.path, setup.forwarder)
        return Launch(variables={place.variable: str(home)})

    def after_one_command(self, folder: Path) -> None:
        mirror.give_back(folder)
