"""A snapshot has nothing that git ignores, but a check needs the installed packages. They are lent, read-only."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.restoring.checkout import ignored_among
from stallwatch.batch.attribution.runners.box import Mount

_FOLDERS = (".venv", "venv", "node_modules")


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
