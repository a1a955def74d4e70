"""A connection is a file in the data folder, and the hooks that name it. Only the file holds secrets."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from stallwatch.client import hook
from stallwatch.client.spool import Spool
from stallwatch.connect import files
from stallwatch.connect.harnesses import LocalHarness
from stallwatch.monitor.errors import UserError


class Connection(BaseModel):
    """What a harness's hooks need to reach the monitor, as the connection file has it."""

    v: Literal[1] = 1
    url: str = Field(pattern=r"^https?://[^/]")
    token: str
    key: str
    spool: Path
    logs: list[Path]
    labels: dict[str, Any]
    hooks_file: Path
    """Recorded, since a later command may run without the variable that moved it."""
    made_hooks_file: bool = False
    from_data_folder: list[str] = []
    """Which of `token` and `key` were not given. A later `connect` reads those anew, and keeps the others."""


def file_of(harness: LocalHarness, data: Path) -> Path:
    return data.absolute() / "connections" / f"{harness.name}.json"


def load(harness: LocalHarness, data: Path) -> Connection | None:
    """None if there is none, or if it is damaged."""
    with suppress(FileNotFoundError, ValidationError):
        return Connection.model_validate_json(file_of(harness, data).read_bytes())
    return None


def connect(harness: LocalHarness, data: Path, connection: Connection) -> None:
    file = connection.hooks_file
    forwarder = [sys.executable, "-I", "-S", hook.__file__, str(file_of(harness, data))]
    text = _edited(harness, file, forwarder)
    earlier = load(harness, data)
    made_earlier = earlier is not None and earlier.hooks_file == file and earlier.made_hooks_file
    connection.made_hooks_file = made_earlier or not file.exists()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        files.write(file_of(harness, data), connection.model_dump_json(indent=2) + "\n", mode=0o600)
    except ValueError:
        raise UserError("A label or a folder's name is not UTF-8; change it, and try again.") from None
    if text is not None:
        files.write(file, text)
    Spool(connection.model_dump(mode="json")).prepare()


def disconnect(harness: LocalHarness, data: Path) -> bool:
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
        if not text or (file == made_by_us and text.strip() == "{}"):
            file.resolve().unlink()
        else:
            files.write(file, text)
    file_of(harness, data).unlink(missing_ok=True)
    return found


def _edited(harness: LocalHarness, file: Path, command: list[str] | None) -> str | None:
    text = harness.hooks.edited(file, command)
    if text is not None:
        files.check_writable(file)
    return text
