"""Changes files that other programs may be reading."""

import json
import os
import tempfile
from pathlib import Path

from stallwatch.client.errors import UserError


def read(file: Path) -> str:
    """A missing file is an empty one."""
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise UserError(f"{file} is not in UTF-8; save it so, and try again.") from None


def check_writable(file: Path) -> None:
    if file.exists() and not os.access(file, os.W_OK):
        raise UserError(f"{file} is read-only; make it writable, and try again.")


def write_json(file: Path, value: object) -> None:
    """For its owner alone."""
    write(file, json.dumps(value, indent=2) + "\n", mode=0o600)


def write(file: Path, text: str, mode: int | None = None) -> None:
    """Replaces the file, or what it links to, in one step. Without a `mode` it keeps its own; a new one is private."""
    file = Path(os.path.realpath(file))
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".stallwatch-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as stream:
            stream.write(text.encode(errors="backslashreplace"))  # a lone surrogate becomes its JSON escape again
            stream.flush()
            os.fsync(stream.fileno())
        if not mode:
            mode = file.stat().st_mode if file.exists() else 0o600
        draft.chmod(mode)
        draft.replace(file)
