"""A user unit of systemd."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from stallwatch.monitor.errors import UserError
from stallwatch.service.manager import RESTART_AFTER, Job, insist, run

UNIT = "stallwatch.service"
_SYSTEMCTL = ("systemctl", "--user")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_TEXT = """\
# Written by `stallwatch service install`, which overwrites it; `stallwatch service uninstall` removes it.
[Unit]
Description=stallwatch, which watches coding agents
# It is started again however often it fails, as while another program has its port.
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}Restart=always
RestartSec={restart_after}

[Install]
WantedBy=default.target
"""


class Systemd:
    """The user's own instance of systemd."""

    name = "systemd"

    def __init__(self) -> None:
        self.file = user_config_path("systemd") / "user" / UNIT

    def describe(self, job: Job) -> str:
        program, *arguments = job.command
        # systemd expands $NAME in the arguments, and nowhere else.
        words = [program, *(argument.replace("$", "$$") for argument in arguments)]
        variables = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in job.variables.items())
        return _TEXT.format(command=" ".join(map(_quoted, words)), variables=variables, restart_after=RESTART_AFTER)

    def start(self) -> list[str]:
        insist(*_SYSTEMCTL, "daemon-reload")
        # By its path, since the manager may not have this shell's XDG_CONFIG_HOME.
        insist(*_SYSTEMCTL, "enable", str(self.file) if os.environ.get("XDG_CONFIG_HOME") else UNIT)
        insist(*_SYSTEMCTL, "restart", UNIT)
        return [_linger()]

    def stop(self) -> None:
        insist(*_SYSTEMCTL, "disable", "--now", UNIT)

    def forget(self) -> None:
        insist(*_SYSTEMCTL, "daemon-reload")

    def is_running(self) -> bool:
        return run(*_SYSTEMCTL, "is-active", UNIT).returncode == 0

    def where_the_log_is(self, log: Path) -> str:
        return "shown by `journalctl --user -u stallwatch`"


def _linger() -> str:
    """Without lingering, systemd ends a user's services at logout, while agents in tmux go on."""
    with suppress(UserError):
        insist("loginctl", "--no-ask-password", "enable-linger")
        return "It starts at boot and outlasts a logout, since `loginctl enable-linger` is now on for you."
    return "It runs while you are logged in. For it to outlast a logout, run `loginctl enable-linger`."


def _quoted(word: str) -> str:
    r"""
    >>> print(_quoted("watch"), _quoted('/my "logs"/100%'))
    watch "/my \"logs\"/100%%"
    """
    is_plain = all(character.isalnum() or character in "/._-=:" for character in word)
    return word if word and is_plain else f'"{word.translate(_ESCAPES)}"'
