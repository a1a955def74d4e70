"""Where a model's commands run: no network, none of the user's files or variables, and a copy of the repository."""

import glob
import os
import shutil
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path, PurePath
from typing import NamedTuple, Protocol

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.runners.processes import finish, last_line
from stallwatch.monitor.errors import UserError

HOME = "/tmp/home"
_CONTAINER_LIFE = "86400"  # seconds, after which it ends even if we were killed
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*")
# Not all of /etc, which holds keys.
_SETTINGS = "alternatives ld.so.* passwd group nsswitch.conf localtime os-release mime.types ssl/certs python* java*"


class Mount(NamedTuple):
    """A file or folder of this machine that is visible in the sandbox."""

    outside: Path
    inside: PurePath
    writable: bool = False


class Sandbox(Protocol):
    """A way to run commands apart from the user's machine."""

    def around(self, mounts: Sequence[Mount], cwd: PurePath) -> AbstractAsyncContextManager[list[str]]:
        """Gives the words to put before a command, so that it runs inside."""


def sandbox_for(image: str | None) -> Sandbox:
    if image is None:
        return Bubblewrap(_program("Replays need a sandbox: install bubblewrap, or give --image.", "bwrap"))
    return ContainerSandbox(_program("--image needs docker or podman on PATH.", "docker", "podman"), image)


class Bubblewrap:
    """A sandbox for each command, over the same files. So a background job ends with its command."""

    def __init__(self, program: str) -> None:
        self._program = program

    @asynccontextmanager
    async def around(self, mounts: Sequence[Mount], cwd: PurePath) -> AsyncIterator[list[str]]:
        words = [self._program, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        for pattern in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS.split())):
            for path in sorted(glob.glob(pattern)):
                words += ["--ro-bind-try", path, path]
        # Root may write to some of /proc even without capabilities.
        words += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        for outside, inside, writable in mounts:
            words += ["--bind" if writable else "--ro-bind", str(outside), str(inside)]
        words += ["--remount-ro", "/"]  # or a file written elsewhere would seem saved, and be gone at the next command
        variables = {"HOME": HOME, "PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        settings = [word for item in variables.items() for word in ("--setenv", *item)]
        # `env -i` and not `--clearenv`, which would leave the user's variables in /proc/1/environ.
        yield ["/usr/bin/env", "-i", *words, *settings, "--chdir", str(cwd), "--"]


class ContainerSandbox:
    """A sandbox that is one container for each replay."""

    def __init__(self, engine: str, image: str) -> None:
        self._engine = engine
        self._image = image

    @asynccontextmanager
    async def around(self, mounts: Sequence[Mount], cwd: PurePath) -> AsyncIterator[list[str]]:
        name = f"stallwatch-{uuid.uuid4().hex}"
        words = [self._engine, "run", "--detach", "--rm", "--name", name, "--network", "none", "--cap-drop", "ALL"]
        words += ["--security-opt", "no-new-privileges", "--env", f"HOME={HOME}", "--entrypoint", "sleep"]
        if self._engine.endswith("podman") and os.getuid():
            words += ["--userns", "keep-id"]
        words += ["--user", f"{os.getuid()}:{os.getgid()}"]  # so that we can delete what it writes
        for outside, inside, writable in mounts:
            words += ["--volume", f"{outside}:{inside}:{'rw' if writable else 'ro'}"]
        try:
            status, said = await finish([*words, "--", self._image, _CONTAINER_LIFE])
            if status:
                raise ReplayFailed(f"the container did not start: {last_line(said)}")
            yield [self._engine, "exec", "--workdir", str(cwd), name]
        finally:
            await finish([self._engine, "rm", "--force", name])


def _program(otherwise: str, *names: str) -> str:
    if found := next(filter(None, map(shutil.which, names)), None):
        return os.path.abspath(found)
    raise UserError(otherwise)
