"""The limits of a sandbox, and how its use of memory, processes and disk is measured from outside.

Control groups would be exact, but few users may make one. So the use is measured several times a second, and resource
limits stop what could grow too fast for that.
"""

import os
import resource
import shutil
import signal
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stallwatch.batch.attribution.protocol import ReplayFailed

GB = 10**9
_WALK_EVERY = 10.0  # seconds
_BLOCK = 512  # bytes, the unit of st_blocks
_MOST_OPEN_FILES = 2**16
_MOST_THREADS_OF_A_USER = 2**15  # as many as there are process ids by default, beyond which Podman fails
_OWN_MEMORY = ("Pss_Anon:", "Pss_Shmem:", "SwapPss:")


@dataclass(frozen=True)
class Limits:
    """What all the commands in one sandbox may use together."""

    memory_gb: float = 4
    processes: int = 1024
    """With their threads."""
    disk_gb: float = 4
    """Beyond the files that it began with."""


class OverLimit(ReplayFailed):
    """The commands in a sandbox have used more than it allows, and were ended."""

    def __init__(self, used: str, flag: str) -> None:
        super().__init__(f"the sandbox's commands used more than {used}; {flag} sets that limit")


class _Process(NamedTuple):
    id: int
    name: str
    parent: int
    threads: int
    resident: int
    """In bytes, with the pages that it shares."""


def resource_limits(limits: Limits) -> list[str]:
    """The words that put a command under the kernel's limits. Root is exempt from that on processes."""
    program = shutil.which("prlimit", path=os.defpath)
    if not program:
        return []
    # Older kernels count all of the user's threads, and not only the sandbox's.
    others = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    threads = _at_most(resource.RLIMIT_NPROC, 2 * limits.processes + others)
    size = _largest_file(limits)
    return [program, f"--nproc={threads}", f"--fsize={size}", "--core=0", "--"]


def container_limits(limits: Limits) -> list[str]:
    """The options of Docker and Podman. Left to itself, Podman asks for higher limits than we may have."""
    memory = int(limits.memory_gb * GB)
    kernel = {
        "fsize": _largest_file(limits),
        "nofile": _at_most(resource.RLIMIT_NOFILE, _MOST_OPEN_FILES),
        "nproc": _at_most(resource.RLIMIT_NPROC, _MOST_THREADS_OF_A_USER),
    }
    options = [f"--memory={memory}", f"--memory-swap={memory}", f"--pids-limit={limits.processes}"]
    return options + [f"--ulimit={name}={most}:{most}" for name, most in kernel.items()]


def _largest_file(limits: Limits) -> int:
    """In bytes. It lies above the limit, so that a file which is cut off there is also reported."""
    return _at_most(resource.RLIMIT_FSIZE, int(2 * limits.disk_gb * GB))


def _at_most(kind: int, wanted: int) -> int:
    _, hard = resource.getrlimit(kind)
    return wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)


def hold_processes(mark: str, limits: Limits) -> None:
    """Ends the bubblewrap sandboxes that have `mark` in their arguments, and raises, if they use too much."""
    processes = list(_processes_of(mark))
    most = limits.memory_gb * GB
    if sum(process.threads for process in processes) > limits.processes:
        fault = OverLimit(f"{limits.processes:,} processes and threads", "--max-processes")
    elif sum(process.resident for process in processes) > most and sum(map(_own_memory, processes)) > most:
        fault = OverLimit(f"{limits.memory_gb:g} GB of memory", "--max-memory")
    else:
        return
    end_processes(mark)
    raise fault


def end_processes(mark: str) -> None:
    """With a sandbox's first process, the kernel ends all the others."""
    for process in _processes_of(mark):
        if process.name == "bwrap":
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.id, signal.SIGKILL)


def _processes_of(mark: str) -> Iterator[_Process]:
    """None can leave the tree, since a sandbox's first process adopts its orphans."""
    children = defaultdict(list)
    for process in _all_processes():
        children[process.parent].append(process)
    waiting = [(process, False) for process in children.pop(os.getpid(), [])]
    while waiting:
        process, is_inside = waiting.pop()
        is_inside = is_inside or (process.name == "bwrap" and mark in _read(process.id, "cmdline"))
        if is_inside:
            yield process
        waiting += [(child, is_inside) for child in children.pop(process.id, [])]


def _all_processes() -> Iterator[_Process]:
    page = resource.getpagesize()
    for id in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if status := _read(id, "stat"):
            name, _, rest = status.partition("(")[2].rpartition(")")
            fields = rest.split()
            yield _Process(id, name, parent=int(fields[1]), threads=int(fields[17]), resident=int(fields[21]) * page)


def _own_memory(process: _Process) -> int:
    """In bytes. Forks count their common pages once, and mapped files do not count."""
    lines = _read(process.id, "smaps_rollup").splitlines()
    sizes = [int(line.split()[1]) * 1024 for line in lines if line.startswith(_OWN_MEMORY)]
    return sum(sizes) if len(sizes) == len(_OWN_MEMORY) else process.resident


def _read(process: int, name: str) -> str:
    try:
        with open(f"/proc/{process}/{name}", "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""  # it has ended


class DiskQuota:
    """Holds a sandbox to its limit of disk.

    Measuring takes a walk over all its files. So that is done at once only if the disk has lost enough free space for
    the limit to have been passed, and otherwise now and then.
    """

    def __init__(self, folder: Path, measure: Callable[[], Awaitable[int]], limits: Limits) -> None:
        self._folder = folder
        self._measure = measure
        self._limits = limits
        self._most = 0.0
        self._room = limits.disk_gb * GB
        self._free = shutil.disk_usage(folder).free
        self._measured = time.monotonic()

    async def begin(self) -> None:
        self._most = await self._measure() + self._room

    async def hold(self) -> None:
        free = shutil.disk_usage(self._folder).free
        self._free = max(self._free, free)  # what others give back is no room of ours
        if self._free - free <= self._room and time.monotonic() - self._measured < _WALK_EVERY:
            return
        self._free = free
        self._room = self._most - await self._measure()
        self._measured = time.monotonic()
        if self._room < 0:
            raise OverLimit(f"{self._limits.disk_gb:g} GB of disk", "--max-disk")


def size_of(folders: Iterable[Path]) -> int:
    """The bytes that they take on disk. No link is followed."""
    size = 0
    waiting = list(map(str, folders))
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    size += max(1, entry.stat(follow_symlinks=False).st_blocks) * _BLOCK
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
    return size
