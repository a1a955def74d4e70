"""The processes below a harness, from /proc or, on macOS, from `ps`."""

from __future__ import annotations

import os
from contextlib import suppress

from stallwatch.client.ancestry import MAX_GENERATIONS, describe

MAX_DEPTH = 32
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "ash")


def harness_process() -> int:
    """The nearest ancestor that is neither the hook nor a shell."""
    process = os.getppid()
    for _ in range(MAX_GENERATIONS):
        parent, command = describe(process)
        is_shell = os.path.basename(command[0]).lstrip("-") in _SHELLS
        if not is_shell and not any(word.endswith("client/hook.py") for word in command):
            return process
        process = parent
    raise ProcessLookupError("there is no harness above the hook")


class NewProcesses:
    """Those that one process and its descendants start from now on."""

    def __init__(self, ancestor: int) -> None:
        self._ancestor = ancestor
        self._old = _all_processes()

    def has_ancestor(self) -> bool:
        """Whether that process is still there."""
        try:
            os.kill(self._ancestor, 0)
        except OSError:
            return False
        return True

    def started(self) -> list[str]:
        """The command lines of those that run now. One may be a copy of its parent yet, so each is given again."""
        present = _all_processes()
        self._old &= present
        lines = []
        for process in present - self._old:
            with suppress(OSError, ValueError, IndexError):  # it has just ended
                parent, command = describe(process)
                if self._is_ours(parent):
                    lines.append(" ".join(command))
                else:
                    self._old.add(process)
        return lines

    def _is_ours(self, process: int) -> bool:
        for _ in range(MAX_DEPTH):
            if process == self._ancestor or process <= 1:
                break
            process = describe(process)[0]
        return process == self._ancestor


def _all_processes() -> set[int]:
    if os.path.exists("/proc/self/cmdline"):
        return {int(name) for name in os.listdir("/proc") if name.isdecimal()}
    with os.popen("/bin/ps -x -o pid=") as output:
        return {int(word) for word in output.read().split()}
