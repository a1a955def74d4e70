"""What keeps a harness from running hooks that are installed: the settings of a user, a project or an administrator.

Each function looks at a session that would start in `folder`, from this shell, and gives a sentence for each cause.
"""

import os
import plistlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from stallwatch.connect.hooks import FORWARDER, load_settings
from stallwatch.monitor.errors import UserError

IS_MAC = sys.platform == "darwin"
CLAUDE_MANAGED = Path("/Library/Application Support/ClaudeCode" if IS_MAC else "/etc/claude-code")
CLAUDE_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
GEMINI_SYSTEM = Path("/Library/Application Support/GeminiCli" if IS_MAC else "/etc/gemini-cli")


def claude_code(file: Path, folder: Path) -> Iterator[str]:
    managed = [CLAUDE_MANAGED / "managed-settings.json", *sorted(CLAUDE_MANAGED.glob("managed-settings.d/*.json"))]
    managed += [CLAUDE_PROFILE, file.with_name("remote-settings.json")]  # the last is a copy of the organisation's
    yield from _all_disabled([file, *_project_files(folder, ".claude"), *managed])
    for name in ("allowManagedHooksOnly", "strictPluginOnlyCustomization"):
        value, source = _in_force(managed, name)
        if value is True or (isinstance(value, list) and "hooks" in value):
            yield f"`{name}` in {source} switches our hooks off; ask your administrator to allow them."
    yield from _variables("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


def qoder(file: Path, folder: Path) -> Iterator[str]:
    yield from _all_disabled([file, *_project_files(folder, ".qoder")])


def opencode(file: Path, folder: Path) -> Iterator[str]:
    yield from _variables("OPENCODE_PURE")


def gemini_cli(file: Path, folder: Path) -> Iterator[str]:
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or GEMINI_SYSTEM / "settings.json")
    defaults = Path(os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json"))
    layers = [defaults, file, system]
    if distrust := _gemini_distrust(file, folder, layers):
        yield f"Gemini CLI runs no hooks in {folder}, since the folder is not trusted; {distrust}."
    else:
        layers.insert(2, folder / ".gemini/settings.json")
    is_enabled, source = _in_force(layers, "hooksConfig.enabled")
    if is_enabled is False:
        yield _take_out("hooksConfig.enabled", source)
    for layer in dict.fromkeys(layers):  # these lists add up
        if FORWARDER in str(_in_force([layer], "hooksConfig.disabled")[0]):
            yield _take_out("hooksConfig.disabled", layer)


def gemini_trust_rules(file: Path) -> dict[str, Any]:
    """By path, `TRUST_FOLDER`, `TRUST_PARENT` or `DO_NOT_TRUST`. `file` has the user's settings."""
    return _settings(Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or file.with_name("trustedFolders.json")))


def _gemini_distrust(file: Path, folder: Path, layers: Sequence[Path]) -> str | None:
    """The remedy, if the folder is untrusted. So is one that no rule covers. The rule with the longest path wins."""
    for name, value in (("GEMINI_RESTRICTED_MODE", "true"), ("GEMINI_CLI_TRUST_WORKSPACE", "false")):
        if os.environ.get(name) == value:
            return f"unset {name}"
    if os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return None
    if _in_force(layers, "security.folderTrust.enabled")[0] is False:
        return None
    rules = gemini_trust_rules(file)
    covering = [path for path, level in rules.items() if _covers(path, level, folder)]
    if covering and rules[max(covering, key=len)] in ("TRUST_FOLDER", "TRUST_PARENT"):
        return None
    return "start it there and trust the folder, when it asks or with /permissions"


def _covers(rule: str, level: object, folder: Path) -> bool:
    top = os.path.realpath(os.path.dirname(os.path.abspath(rule)) if level == "TRUST_PARENT" else rule)
    place = os.path.realpath(folder)
    return Path(place.lower()).is_relative_to(top.lower()) if IS_MAC else Path(place).is_relative_to(top)


def _project_files(folder: Path, name: str) -> list[Path]:
    """A person's own settings for a project may lie at the top of its repository."""
    top = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), folder)
    return [folder / name / "settings.json", top / name / "settings.local.json", folder / name / "settings.local.json"]


def _all_disabled(layers: Sequence[Path]) -> Iterator[str]:
    is_disabled, source = _in_force(layers, "disableAllHooks")
    if is_disabled is True:
        yield _take_out("disableAllHooks", source)


def _variables(*names: str) -> Iterator[str]:
    for name in names:
        if os.environ.get(name, "").lower() in ("1", "true", "yes", "on"):
            yield f"{name} switches our hooks off; unset it."


def _take_out(setting: str, source: Path | None) -> str:
    return f"`{setting}` switches our hooks off; take it out of {source}."


def _in_force(layers: Sequence[Path], dotted_name: str) -> tuple[Any, Path | None]:
    """A setting's value and its file. A later file overrides an earlier one."""
    for layer in reversed(layers):
        value: Any = _settings(layer)
        for name in dotted_name.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return value, layer
    return None, None


def _settings(file: Path) -> dict[str, Any]:
    """Nothing, if the file cannot be read. The harness says so itself."""
    with suppress(OSError, UserError, ValueError, TypeError, ExpatError):
        if file.suffix == ".plist":
            return dict(plistlib.loads(file.read_bytes()))
        return load_settings(file, allows_comments=True)
    return {}
