"""Saves a few settings in the user's own file, and leaves the rest of its text as it is."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stallwatch.client.connect import files
from stallwatch.monitor.errors import UserError


def save(file: Path, values: Mapping[str, object]) -> None:
    """Each value is a text, a number or a list of texts. The file becomes private, since an address is a secret."""
    text = files.read(file).removeprefix("\ufeff")
    for name, value in values.items():
        text = _with(text, name, value) or _refuse(file, name)
    files.check_writable(file)
    files.write(file, text, mode=0o600)


def _with(text: str, name: str, value: object) -> str | None:
    """Each way of writing it is read back, so nothing else can change. None if no way does."""
    wanted = tomllib.loads(text) | {name: value}
    line = f"{name} = {json.dumps(value, ensure_ascii=False)}"
    lines = text.splitlines(keepends=True)
    earlier = next((one for one in lines if one.partition("=")[0].strip() == name), None)
    in_place = "".join(f"{line}\n" if one is earlier else one for one in lines)
    for edited in (in_place, f"{line}\n{text}"):
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(edited) == wanted:
                return edited
    return None


def _refuse(file: Path, name: str) -> str:
    raise UserError(f"{file} sets `{name}` in a way that cannot be rewritten; change it there, and leave out --{name}.")
