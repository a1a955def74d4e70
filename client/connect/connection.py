"""A connection is a file in the data folder, and the hooks that name it. Only the file holds secrets."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from stallwatch.client import hook
from stallwatch.client.connect import files
from stallwatch.client.connect.hooks import Command
from stallwatch.client.connect.installation import Installation
from stallwatch.client.errors import UserError
from stallwatch.client.spool import Spool

_EMPTY = ("{}", '{"version":1,"hooks":{}}')


@dataclass
class Connection:
    """What a harness's hooks need to reach the monitor, as the connection file has it."""

    url: str
    token: str
    key: str
    spool: Path
    logs: list[Path]
    labels: dict[str, Any]
    hooks_file: Path
    """Recorded, since a later command may run without the variable that moved it."""
    made_hooks_file: bool = False
    from_data_folder: list[str] = field(default_factory=list)
    """Which of `token` and `key` were not given. A later `connect` reads those anew, and keeps the others."""

    def as_json(self) -> dict[str, Any]:
        paths = {"spool": str(self.spool), "logs": [*map(str, self.logs)], "hooks_file": str(self.hooks_file)}
        return {"v": 1, **vars(self), **paths}

    def given(self, secret: str) -> str | None:
        """The `token` or `key`, if the user gave it."""
        return None if secret in self.from_data_folder else str(getattr(self, secret))


def file_of(harness: Installation, data: Path) -> Path:
    return data.absolute() / "connections" / f"{harness.name}.json"


def forwarder_for(connection_file: Path) -> Command:
    return [sys.executable, "-I", "-S", hook.__file__, str(connection_file)]


def load(harness: Installation, data: Path) -> Connection | None:
    """None if there is none, or if it is damaged."""
    with suppress(FileNotFoundError, ValueError, TypeError, LookupError, RecursionError):
        match stored := json.loads(file_of(harness, data).read_bytes()):
            case {"url": str(url), "token": str(), "key": str(), "logs": list(logs), "labels": dict()}:
                if stored.get("v", 1) == 1 and url.startswith(("http://", "https://")):
                    known = {one.name: stored[one.name] for one in fields(Connection) if one.name in stored}
                    paths = {name: Path(stored[name]) for name in ("spool", "hooks_file")}
                    known |= {**paths, "logs": [*map(Path, logs)]}
                    return Connection(**known)
    return None


def connect(harness: Installation, data: Path, connection: Connection) -> None:
    file = connection.hooks_file
    text = _edited(harness, file, forwarder_for(file_of(harness, data)))
    earlier = load(harness, data)
    made_earlier = earlier is not None and earlier.hooks_file == file and earlier.made_hooks_file
    connection.made_hooks_file = made_earlier or not file.exists()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        json.dumps(connection.as_json(), ensure_ascii=False).encode()
    except ValueError:
        raise UserError("A label or a folder's name is not UTF-8; change it, and try again.") from None
    files.write_json(file_of(harness, data), connection.as_json())
    if text is not None:
        files.write(file, text)
    harness.write_companions(file)
    Spool(connection.as_json()).prepare()


def disconnect(harness: Installation, data: Path) -> bool:
    """Whether there was anything to undo. What waits in the spool stays, since other harnesses share it."""
    connection = load(harness, data)
    places = {harness.file()}
    if connection:
        places.add(connection.hooks_file)
    made_by_us = connection.hooks_file if connection and connection.made_hooks_file else None
    found = file_of(harness, data).exists()
    for file in places:
        text = _edited(harness, file, None)
        if text is None:
            continue
        found = True
        if not text or (file == made_by_us and "".join(text.split()) in _EMPTY):
            file.resolve().unlink()
            for name in harness.companions:
                file.with_name(name).unlink(missing_ok=True)
        else:
            files.write(file, text)
    file_of(harness, data).unlink(missing_ok=True)
    return found


def _edited(harness: Installation, file: Path, command: list[str] | None) -> str | None:
    text = harness.hooks.edited(file, command)
    if text is not None:
        files.check_writable(file)
    return text
