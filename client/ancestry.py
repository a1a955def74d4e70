"""Tells whether a hook's environment is its session's own, by the processes that it descends from.

Codex runs the sessions of all terminals in one daemon, which the first of them starts. Hooks inherit the daemon's
environment, and nothing in a payload says so.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Iterator

PREFIX = "STALLWATCH_SESSION_"
MAX_GENERATIONS = 8  # a shell or two lie between a harness and its hook


def session_variables(harness: str) -> dict[str, str]:
    """The STALLWATCH_SESSION_* variables, unless they may have been set for another session."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
    if variables and harness == "codex":
        try:
            codex = next(filter(_is_codex, _ancestors()), [])
        except (OSError, ValueError):
            return {}
        if is_shared_server(codex):
            return {}
    return variables


def is_shared_server(command: list[str]) -> bool:
    """A server on standard input has one client, which has started it. One on a socket has any number.

    >>> lines = ["exec", "app-server", "app-server --listen stdio://", "app-server --listen=unix://"]
    >>> [is_shared_server(["codex", *line.split()]) for line in lines]
    [False, False, False, True]
    """
    if "app-server" not in command:
        return command[1:2] == ["remote-control"]
    listens = any(word.startswith("--listen") for word in command)
    return "--managed-daemon" in command or (listens and not any(word.endswith("stdio://") for word in command))


def _is_codex(command: list[str]) -> bool:
    """Its name comes second if an interpreter runs it, and `ps` splits a path that has spaces."""
    return "app-server" in command or any(os.path.basename(word).startswith("codex") for word in command[:2])


def _ancestors() -> Iterator[list[str]]:
    """Their command lines, the nearest first."""
    process = os.getppid()
    for _ in range(MAX_GENERATIONS):
        if process == 0:
            return
        process, command = describe(process)
        yield command


def describe(process: int) -> tuple[int, list[str]]:
    """Its parent and its command line."""
    return _from_proc(process) if os.path.exists("/proc/self/cmdline") else _from_ps(process)


def _from_proc(process: int) -> tuple[int, list[str]]:
    with open(f"/proc/{process}/stat", "rb") as file:
        parent = file.read().rpartition(b")")[2].split()[1]
    with open(f"/proc/{process}/cmdline", "rb") as file:
        return int(parent), os.fsdecode(file.read()).split("\0")


def _from_ps(process: int) -> tuple[int, list[str]]:
    with os.popen(f"/bin/ps -ww -o ppid= -o args= -p {process:d}") as output:
        parent, *command = output.read().split()
    return int(parent), command
