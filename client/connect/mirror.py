"""A stand-in for a harness's folder, for one that reads hooks from its user's settings and nowhere else.

The mirror links to all that the folder holds, but for one file, which is our own. What the harness writes through a
link reaches the folder at once. What it adds, or renames over a link, is moved there when the command has ended.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from stallwatch.client.connect import files
from stallwatch.client.transport import json_object

_PREFIX = "mirror-"


def make(within: Path, original: Path, own_file: str) -> Path:
    """A new mirror of `original`, which lacks the file at the relative path `own_file`."""
    holder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=within))
    mirror = holder / "folder"
    for level in reversed(Path(own_file).parents):
        (mirror / level).mkdir(mode=0o700)
        with suppress(FileNotFoundError):
            for entry in (original / level).iterdir():
                if not Path(own_file).is_relative_to(level / entry.name):
                    (mirror / level / entry.name).symlink_to(entry.resolve())
    files.write_json(holder / "origin.json", {"original": str(original), "own_file": own_file})
    return mirror


def give_back(within: Path) -> None:
    """Moves what is new in each mirror to its original, such as a login that was renewed."""
    notes = within.glob(f"{_PREFIX}*/origin.json")
    for note in sorted(notes, key=os.path.getmtime, reverse=True):  # a later one may be the mirror of a mirror
        origin = json_object(note.read_bytes()) or {}
        own_file = Path(str(origin["own_file"]))
        for level in own_file.parents:
            for entry in (note.with_name("folder") / level).iterdir():
                if not entry.is_symlink() and not own_file.is_relative_to(level / entry.name):
                    _move(entry, Path(str(origin["original"])) / level / entry.name)


def _move(entry: Path, target: Path) -> None:
    with suppress(OSError):  # the original may be read-only, or another run may have used it meanwhile
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if entry.is_dir():
            shutil.copytree(entry, target, symlinks=True, dirs_exist_ok=True)
        elif not target.exists() or target.stat().st_mtime <= entry.stat().st_mtime:
            shutil.move(entry, os.path.realpath(target))
