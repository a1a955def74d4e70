"""The sandbox that needs no image: bubblewrap over this machine's own programs."""

import glob
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path, PurePath

from stallwatch.batch.attribution.runners.box import HOME, Box, Mount, outermost_first
from stallwatch.batch.attribution.runners.limits import end_processes, hold_processes, resource_limits
from stallwatch.batch.attribution.runners.processes import program_among

_SHARED_MEMORY = PurePath("/dev/shm")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*")
# Not all of /etc, which holds keys.
_SETTINGS = "alternatives ld.so.* passwd group nsswitch.conf localtime os-release mime.types ssl/certs python* java*"


def bubblewrap() -> str:
    return program_among(["bwrap"], "Commands are run again in a sandbox: install bubblewrap, or give --image.")


def confined(mounts: Sequence[Mount], own: Path, *options: str) -> list[str]:
    """The start of a command that sees only the system's programs and the mounts. End it with `--`.

    `own` is a folder for what the sandbox needs. Its commands must not be able to write there.
    """
    words = [bubblewrap(), "--unshare-all", *options, "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    for pattern in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS.split())):
        for path in sorted(glob.glob(pattern)):
            words += ["--ro-bind-try", path, path]
    (own / "hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
    words += ["--hostname", "localhost", "--ro-bind", str(own / "hosts"), "/etc/hosts"]
    # Root may write to some of /proc even without capabilities.
    words += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    for outside, inside, writable in outermost_first(mounts):
        words += ["--bind" if writable else "--ro-bind", str(outside), str(inside)]
    # Or a file written elsewhere would seem saved, and be gone at the next command.
    words += ["--remount-ro", "/dev", "--remount-ro", "/"]
    variables = {"HOME": HOME, "PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
    words += [word for item in variables.items() for word in ("--setenv", *item)]
    # `env -i` and not `--clearenv`, which would leave the user's variables in /proc/1/environ.
    return ["/usr/bin/env", "-i", *words]


class BubblewrapBox(Box):
    """A sandbox for each command, over the same files. So a background job ends with its command."""

    _words: list[str]

    def inside(self, cwd: PurePath | None = None) -> list[str]:
        return [*self._words, "--chdir", str(cwd or self.cwd), "--"]

    async def end_commands(self) -> None:
        end_processes(str(self._own))

    @asynccontextmanager
    async def _running(self, mounts: Sequence[Mount]) -> AsyncIterator[None]:
        # bubblewrap's own /dev/shm is held in memory, where no limit would see what is written.
        shared_memory = Mount(self.folder_at(_SHARED_MEMORY), _SHARED_MEMORY, writable=True)
        self._words = [*resource_limits(self._setup.limits), *confined([shared_memory, *mounts], self._own)]
        yield

    @asynccontextmanager
    async def _twin(self, files: Path, own: Path) -> AsyncIterator[Box]:
        yield BubblewrapBox(self._setup, files, self.top, self.cwd, own)

    def _timer(self, seconds: float | None) -> list[str]:
        return []

    def _hold_processes(self) -> None:
        hold_processes(str(self._own), self._setup.limits)
