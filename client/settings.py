"""The few settings that an agent's machine needs. They come from a flag, a STALLWATCH_* variable or the TOML file."""

import os
import re
import secrets
import sys
import tempfile
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stallwatch.client.errors import UserError
from stallwatch.client.redact import OWN_PREFIX
from stallwatch.client.transport import is_loopback

HIGHEST_PORT = 65535
MONITOR_PORT = 7447
_NAMES = ("data", "to", "port", "token", "redaction_key")


@dataclass(frozen=True)
class ClientSettings:
    """Where the monitor is, the secrets for it, and the folder for what waits."""

    data: Path
    to: str | None = None
    port: int | None = None
    token: str | None = None
    redaction_key: str | None = None

    @classmethod
    def load(cls, config: Path | None, flags: Mapping[str, object]) -> "ClientSettings":
        """Other settings in the file are a monitor's, and are passed over."""
        usual_file = _usual_folder("XDG_CONFIG_HOME", "~/.config") / "config.toml"
        if config is None and os.path.lexists(usual_file):
            config = usual_file
        from_file = read_toml(config) if config else {}
        variables = {name: os.environ.get(f"STALLWATCH_{name.upper()}") for name in _NAMES}
        if str(variables["port"]).startswith("tcp://"):
            variables["port"] = None  # Kubernetes sets it so, beside a service named stallwatch
        found = {name: str(flags.get(name) or variables[name] or from_file.get(name) or "") for name in _NAMES}
        if found["port"] and not (found["port"].isdecimal() and int(found["port"]) <= HIGHEST_PORT):
            raise UserError(f"The setting `port` must be a number up to {HIGHEST_PORT}.")
        try:
            token = checked_token(found["token"]) if found["token"] else None
        except ValueError as error:
            raise UserError(f"The setting `token` is wrong: {error}.") from None
        data = Path(found["data"]).expanduser() if found["data"] else usual_data_folder()
        port = int(found["port"]) if found["port"] else None
        return cls(data, found["to"] or None, port, token, found["redaction_key"] or None)

    @property
    def local_url(self) -> str:
        return f"http://127.0.0.1:{self.port or MONITOR_PORT}"

    def key(self) -> str:
        return self.redaction_key or own_secret(self.data / "redaction.key")

    def token_for(self, url: str) -> str:
        """This machine's token is made if no monitor has started yet. It is not handed to another machine unasked."""
        if self.token:
            return self.token
        if is_loopback(url):
            return own_secret(self.data / "token")
        raise UserError(f"Set STALLWATCH_TOKEN to the token of {url}.")


def checked_url(url: str) -> str:
    parts = re.fullmatch(r"(?a)https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(?P<port>\d{1,5}))?(?:/[\w./~%-]*)?", url)
    if not parts or (parts["port"] and not 0 < int(parts["port"]) <= HIGHEST_PORT):
        raise UserError("Hooks go to `watch` or a gateway: give --to http://HOST:PORT or --to https://HOST.")
    return url.rstrip("/")


def checked_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise ValueError("a token goes in an HTTP header, so it must be ASCII without spaces")
    return token.strip()


def usual_data_folder() -> Path:
    return _usual_folder("XDG_DATA_HOME", "~/.local/share")


def own_secret(file: Path) -> str:
    """Made on first use, and readable by its owner alone."""
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            print(OWN_PREFIX + secrets.token_hex(24), file=draft, flush=True)
            os.link(draft.name, file)  # of two processes that start together, one wins and both read the same
    if secret := file.read_text(encoding="utf-8-sig").strip():
        return secret
    raise UserError(f"{file} is empty; delete it, and a new one is made.")


def read_toml(file: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{file}: not TOML in UTF-8: {error}.") from None
    return {name.replace("-", "_"): value for name, value in table.items()}


def _usual_folder(variable: str, on_linux: str) -> Path:
    default = "~/Library/Application Support" if sys.platform == "darwin" else on_linux
    return Path(os.path.expanduser(os.environ.get(variable, "").strip() or default), "stallwatch")
