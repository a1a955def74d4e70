"""The job that the service runs, and the manager that runs it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from stallwatch.service.launchd import Launchd
from stallwatch.service.manager import Job, Manager
from stallwatch.service.systemd import Systemd
from stallwatch.settings import Settings

# Besides our own, those that say where files and programs are, and how to reach a webhook.
_KEPT = ("PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSL_CERT_FILE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_NAME_FILES = ("STALLWATCH_DATA", "STALLWATCH_CONFIG")


def own_manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def log_file(settings: Settings) -> Path:
    return settings.data.absolute() / "service.log"


def watching(settings: Settings, paths: Sequence[Path], flags: Sequence[str], left_out: Sequence[str]) -> Job:
    """`watch` as it would run in this shell, without the variables of the settings that are `left_out`."""
    # -P, so that no folder named stallwatch in the working folder is taken for the package.
    command = [sys.executable, "-P", "-m", "stallwatch", "watch", *flags, *(str(path.absolute()) for path in paths)]
    overruled = {f"STALLWATCH_{name.upper()}" for name in left_out}
    variables = {}
    for name, value in sorted(os.environ.items()):
        is_setting = name.startswith("STALLWATCH_") and not name.startswith("STALLWATCH_SESSION_")
        if value and ((is_setting and name not in overruled) or name.upper() in _KEPT):
            variables[name] = os.path.abspath(os.path.expanduser(value)) if name in _NAME_FILES else value
    return Job(command, variables, log_file(settings))
