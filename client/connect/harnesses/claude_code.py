"""Claude Code, and the Agent SDK, which runs it."""

import glob
import os
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from stallwatch.client.connect import files
from stallwatch.client.connect.hooks import Command, JsonHooks
from stallwatch.client.connect.installation import COMMON_HOOKS, HOOK_TIMEOUT, Installation, Launch, Place, Setup
from stallwatch.client.connect.switches import in_force
from stallwatch.client.logs.files import Log, log_in

MANAGED_FOLDER = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
MANAGED_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
# An edit whose old text is missing fires only PostToolBatch.
_OWN_HOOKS = ("PostToolUseFailure", "PostToolBatch", "Notification", "StopFailure")
_CHOOSING_A_SESSION = ("--session-id", "--resume", "-r", "--continue", "-c", "--from-pr", "--teleport")
_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"


class ClaudeCode(Installation):
    """For one command it gets our hooks as a plugin, since a second `--settings` would replace the user's."""

    name = "claude-code"
    aliases = ("claude",)
    programs = ("claude",)
    packages = ("@anthropic-ai/claude-code",)
    hooks = JsonHooks(COMMON_HOOKS | dict.fromkeys(_OWN_HOOKS, HOOK_TIMEOUT))
    hooks_place = Place("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json")
    logs_place = Place("CLAUDE_CONFIG_DIR", "~/.claude", "projects")
    project_folder = ".claude"
    off_variables = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
    is_inherited = True

    def for_one_command(self, setup: Setup) -> Launch:
        """Older versions know only the flag, and the Agent SDK hands on only the variable."""
        files.write_json(setup.folder / ".claude-plugin/plugin.json", {"name": "stallwatch"})
        self.write_hooks(setup.folder / "hooks/hooks.json", setup.forwarder)
        plugins = dict.fromkeys([*os.environ.get(_PLUGINS, "").split(os.pathsep), str(setup.folder)])
        variables = {_PLUGINS: os.pathsep.join(filter(None, plugins))}
        flags = [f"--plugin-dir={setup.folder}"]
        if not (setup.program and self._runs_no_hooks(setup.arguments)):
            return Launch(flags, variables)
        session = _session_in(setup.arguments)
        if {word.partition("=")[0] for word in setup.arguments}.isdisjoint(_CHOOSING_A_SESSION):
            session = str(uuid.uuid4())
            flags.append(f"--session-id={session}")
        return Launch(flags, variables, session)

    def session_logs(self, session: str, named: Path | None, logs: Path) -> Iterator[Log]:
        return with_subagents(named or next(logs.glob(f"*/{glob.escape(session)}.jsonl"), None))

    def _runs_no_hooks(self, arguments: Command) -> bool:
        return "--bare" in arguments or "--safe-mode" in arguments or any(self.switched_off(self.file(), Path.cwd()))

    def switched_off(self, file: Path, folder: Path) -> Iterator[str]:
        """An administrator's settings override all others."""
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


def _session_in(arguments: Command) -> str | None:
    """
    >>> id = "0" * 36
    >>> [_session_in(line.split()) == id for line in (f"-r {id}", f"--session-id={id}", f"-r {id} --fork-session")]
    [True, True, False]
    """
    ids = dict(re.findall(r"(?:^|\0)(--session-id|--resume|-r)[=\0]([\da-f-]{36})(?=\0|$)", "\0".join(arguments)))
    resumed = None if "--fork-session" in arguments else ids.get("--resume") or ids.get("-r")
    return ids.get("--session-id") or resumed


def with_subagents(transcript: Path | None) -> Iterator[Log]:
    if transcript:
        yield log_in(transcript)
        yield from map(log_in, sorted(transcript.with_suffix("").glob("subagents/**/agent-*.jsonl")))
