"""The harnesses that take hooks, as they are on this machine."""

import os
from collections.abc import Iterator
from pathlib import Path

from stallwatch.connect import claude_code, codex, gemini_cli
from stallwatch.connect.hooks import HooksFile, JsonHooks, Plugin
from stallwatch.connect.switches import HookChecks
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.harness import Installation, Place
from stallwatch.monitor.sources.registry import HOOKS

_OWN_CHECKS: dict[str, type[HookChecks]] = {
    "claude-code": claude_code.ClaudeCodeChecks,
    "codex": codex.CodexChecks,
    "gemini-cli": gemini_cli.GeminiCliChecks,
}


class LocalHarness:
    """A harness that takes hooks, with the paths that it has when it is started from this shell."""

    def __init__(self, name: str, installation: Installation) -> None:
        self.name = name
        self.installation = installation
        self.checks = _OWN_CHECKS.get(name, HookChecks)(installation)
        self.hooks: HooksFile
        if installation.plugin:
            self.hooks = Plugin(installation.plugin)
        else:
            self.hooks = JsonHooks(installation.timeouts, installation.allows_comments)

    def file(self) -> Path:
        """The file that holds its hooks."""
        return _located(self.installation.hooks_file)

    def logs(self) -> Path:
        return _located(self.installation.logs)

    def switched_off(self, file: Path, folder: Path) -> Iterator[str]:
        """A sentence for each cause that keeps the hooks in `file` from running in `folder`."""
        return self.checks.switched_off(file, folder)


HARNESSES = tuple(LocalHarness(name, hooks.installation) for name, hooks in HOOKS.items())


def named(name: str) -> LocalHarness:
    for harness in HARNESSES:
        if name.lower().replace("_", "-") in (harness.name, *harness.installation.aliases):
            return harness
    raise UserError(f"There are no hooks for `{name}`; choose one of {', '.join(HOOKS)}, or use the SDK.")


def _located(place: Place) -> Path:
    folder = Path(os.environ.get(place.variable) or place.default).expanduser().absolute()
    path = folder / place.path
    other_name = place.name_variable and os.environ.get(place.name_variable)
    return path.parent / other_name if other_name else path
