"""A snapshot has nothing that git ignores, but a check needs the installed packages. They are lent, read-only."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.restoring.checkout import ignored_among
from stallwatch.batch.attribution.runners.box import Mount

_FOLDERS = (".venv", "venv", "node_modules")
# What marks a virtual environment, an installed Python (as conda's), pyenv, and an installed Node.js (as nvm's).
_MARKS = ("pyvenv.cfg", "lib/python3*/os.py", "libexec/pyenv", "lib/node_modules/npm")
# Its folder may hold other files too.
_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg", "shims", "version", "versions")
_PROGRAMS_FOLDER = re.compile(r"""(?<![^\s;&|('"])(/[^\s;&|()'"]{1,1000}/bin)/""")


def dependencies(project: Path, top: PurePosixPath, cwd: PurePosixPath) -> list[Mount]:
    """Those in the project as it is now, at its top and where the agent worked."""
    places = {PurePosixPath(), cwd.relative_to(top) if cwd.is_relative_to(top) else PurePosixPath()}
    mounts = []
    for path in sorted(place / name for place in places for name in _FOLDERS):
        folder = project / path
        # A virtual environment may ignore itself, from the inside.
        if folder.is_dir() and folder.resolve() == project.resolve() / path and ignored_among([f"{path}/x"], project):
            mounts += [Mount(folder, top / path), *_python_of(folder)]
    return mounts


def environments(test: str, top: PurePosixPath) -> list[Mount]:
    """The environments outside the project that are on PATH, or that the check takes a program from."""
    mounts = []
    for programs in map(Path, [*os.get_exec_path(), *_PROGRAMS_FOLDER.findall(test)]):
        folder = programs.parent
        is_outside = folder.is_absolute() and not folder.is_relative_to(top)
        if is_outside and programs.name in ("bin", "shims") and _is_environment(folder):
            parts = [folder / name for name in _OF_AN_ENVIRONMENT]
            mounts += [*(Mount(part.resolve(), part) for part in parts if part.exists()), *_python_of(folder)]
    return list(dict.fromkeys(mounts))


def _is_environment(folder: Path) -> bool:
    """The sandbox has the system's programs already, and a home folder is no environment."""
    if folder.is_relative_to("/usr") or Path.home().is_relative_to(folder):
        return False
    return any(glob.glob(mark, root_dir=folder) for mark in _MARKS)


def _python_of(environment: Path) -> Iterator[Mount]:
    """The installation that a virtual environment links to. The agent could have named any folder as that."""
    with suppress(OSError, ValueError):
        for line in (environment / "pyvenv.cfg").read_text().splitlines():
            name, _, value = line.partition("=")
            prefix = Path(value.strip()).parent
            if name.strip() != "home" or not prefix.is_absolute() or prefix.is_relative_to("/usr"):
                continue
            if any(prefix.glob("lib/python3*/os.py")) and not Path.home().is_relative_to(prefix.resolve()):
                yield Mount(prefix.resolve(), prefix)
