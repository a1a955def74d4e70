"""Finds a hook's harness among the processes that it descends from, and tells how that was started.

Codex runs the sessions of all terminals in one daemon, which the first of them starts. Hooks inherit the daemon's
environment, and nothing in a payload says so.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

PREFIX = "STALLWATCH_SESSION_"
MAX_GENERATIONS = 8  # a shell or two lie between a harness and its hook


class Process:
    """A harness's process. Where none was found, the command is empty."""

    def __init__(self, id: int = 0, command: list[str] | None = None) -> None:
        self.id = id
        self.command = command or []

    def has_option(self, *options: str) -> bool:
        return any(word.partition("=")[0] in options for word in self.command)

    @property
    def lacks_terminal(self) -> bool:
        """Whether its input is known to be no terminal. Only Linux tells."""
        try:
            return not os.readlink(f"/proc/{self.id}/fd/0").startswith(("/dev/pts/", "/dev/tty", "/dev/console"))
        except OSError:
            return False


def codex() -> Process:
    return _nearest(_is_codex)


def gemini_cli() -> Process:
    """Node's own options may stand before its script."""
    return _nearest(lambda command: _runs(command[:4], "gemini", "gemini.js"))


def qwen_code() -> Process:
    return _nearest(lambda command: _runs(command[:4], "qwen") or any("/qwen-code/" in word for word in command[:4]))


def copilot_cli() -> Process:
    return _nearest(lambda command: _runs(command[:2], "copilot"))


def opencode() -> Process:
    return _nearest(lambda command: _runs(command[:2], "opencode", "opencode.exe", ".opencode"))


def session_variables(harness: str) -> dict[str, str]:
    """The STALLWATCH_SESSION_* variables, unless they may have been set for another session."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
    if variables and harness == "codex":
        try:
            command = codex().command
        except (OSError, ValueError):
            return {}
        if is_shared_server(command):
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


def is_codex_exec(command: list[str]) -> bool:
    """
    >>> lines = ["exec resume 1 Go", "-m o3 exec Go", "--yolo e Go", "-p exec", "resume 1 exec", ""]
    >>> [is_codex_exec(["codex", *line.split()]) for line in lines]
    [True, True, True, False, False, False]
    """
    with_value = "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd --enable --disable"
    return _subcommand(command, with_value) in ("exec", "e", "review")


def is_opencode_run(command: list[str]) -> bool:
    return _subcommand(command, "-m --model -s --session --agent --prompt --log-level") == "run"


def _subcommand(command: list[str], options_with_value: str) -> str | None:
    """The first word that is neither an option nor its value."""
    for position, word in enumerate(command[1:]):
        if not word.startswith("-") and command[position] not in options_with_value.split():
            return word
    return None


def _runs(words: list[str], *programs: str) -> bool:
    return any(os.path.basename(word) in programs for word in words)


def _nearest(is_harness: Callable[[list[str]], bool]) -> Process:
    return next((process for process in _ancestors() if is_harness(process.command)), Process())


def _is_codex(command: list[str]) -> bool:
    """Its name comes second if an interpreter runs it, and `ps` splits a path that has spaces."""
    return "app-server" in command or any(os.path.basename(word).startswith("codex") for word in command[:2])


def _ancestors() -> Iterator[Process]:
    """The nearest first."""
    process = os.getppid()
    for _ in range(MAX_GENERATIONS):
        if process == 0:
            return
        parent, command = describe(process)
        yield Process(process, command)
        process = parent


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
