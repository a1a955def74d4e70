"""Reads the settings by which an administrator can keep Claude Code from running our hooks."""

from collections.abc import Iterator
from pathlib import Path

from stallwatch.connect.switches import HookChecks, in_force
from stallwatch.monitor.sources.harnesses.claude_code import MANAGED_FOLDER, MANAGED_PROFILE


class ClaudeCodeChecks(HookChecks):
    """The usual checks, and those of the managed settings, which override all others."""

    def switched_off(self, file: Path, folder: Path) -> Iterator[str]:
        managed = [
            MANAGED_FOLDER / "managed-settings.json",
            *sorted(MANAGED_FOLDER.glob("managed-settings.d/*.json")),
            MANAGED_PROFILE,
            file.with_name("remote-settings.json"),  # a copy of the organisation's
        ]
        yield from self._disabled_by_settings(file, folder, managed)
        for name in ("allowManagedHooksOnly", "strictPluginOnlyCustomization"):
            value, source = in_force(managed, name)
            if value is True or (isinstance(value, list) and "hooks" in value):
                yield f"`{name}` in {source} switches our hooks off; ask your administrator to allow them."
        yield from self._disabled_by_variables()
