"""What keeps a harness from running installed hooks: the settings of a user, a project or an administrator."""

import os
import plistlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from xml.parsers.expat import ExpatError

from stallwatch.client.connect.hooks import load_settings
from stallwatch.client.errors import UserError

Check = tuple[Literal["ok", "note", "FIX"], str]
"""One line of `doctor`."""


class Setting(NamedTuple):
    """The value of a setting that is in force, and the file that gives it."""

    value: Any = None
    file: Path | None = None


def take_out(setting: str, file: Path | None) -> str:
    return f"`{setting}` switches our hooks off; take it out of {file}."


def in_force(layers: Sequence[Path], dotted_name: str) -> Setting:
    """A later file overrides an earlier one."""
    for layer in reversed(layers):
        value: Any = settings_in(layer)
        for name in dotted_name.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return Setting(value, layer)
    return Setting()


def settings_in(file: Path) -> dict[str, Any]:
    """Nothing, if the file cannot be read. The harness says so itself."""
    with suppress(OSError, UserError, ValueError, TypeError, ExpatError):
        if file.suffix == ".plist":
            return dict(plistlib.loads(file.read_bytes()))
        return load_settings(file, allows_comments=True)
    return {}


def project_files(folder: Path, name: str) -> list[Path]:
    """A person's own settings for a project may lie at the top of its repository."""
    top = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), folder)
    return [folder / name / "settings.json", top / name / "settings.local.json", folder / name / "settings.local.json"]
