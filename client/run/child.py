"""The command's process. It shares our streams, our terminal and our process group, as if we were not in between."""

import os
import signal
import sys
import termios
from contextlib import suppress
from typing import Any

from stallwatch.client.connect.hooks import Command
from stallwatch.client.run import tree
from stallwatch.client.run.launching import NOT_EXECUTABLE, Variables, execute, path_without_shims

PASSED_ON = {signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
BY_SIGNAL = 128  # plus the signal's number is the exit status, as in a shell
_AWAITED = {*PASSED_ON, signal.SIGCHLD}
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
_SI_KERNEL = 0x80
_PLAIN_SCREEN = b"\x1b[?1049l\x1b[?25h\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[0m"


class Child:
    """Starts the command. Make it before any thread, so that all threads leave the signals to `wait`."""

    def __init__(self, command: Command, variables: Variables) -> None:
        self._terminal_modes: list[Any] | None = None
        with suppress(termios.error):
            self._terminal_modes = termios.tcgetattr(0)
        tree.adopt_orphans()
        signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop a signal that has no handler
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self._id = os.fork()
        if not self._id:
            try:
                tree.die_with_parent()
                signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
                execute(command, variables, path_without_shims(variables.get("PATH", os.defpath)))
            finally:
                os._exit(NOT_EXECUTABLE)

    def wait(self) -> int:
        """Passes signals on until it has ended, and gives its exit status. After that they raise KeyboardInterrupt."""
        while (status := self._reap()) is None:
            number, has_reached_it = _next_signal()
            if number != signal.SIGCHLD and not has_reached_it:
                with suppress(OSError):
                    os.kill(self._id, number)
        for number in PASSED_ON:
            was_ignored = signal.signal(number, signal.SIG_IGN) == signal.SIG_IGN  # drops one that is pending
            if not was_ignored and number not in (signal.SIGUSR1, signal.SIGUSR2):
                signal.signal(number, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        return status if status >= 0 else BY_SIGNAL - status

    def mend_terminal(self) -> None:
        """A program that was killed may have left it raw, and on its second screen."""
        with suppress(OSError, termios.error):
            if self._terminal_modes and _is_in_foreground() and termios.tcgetattr(0) != self._terminal_modes:
                termios.tcsetattr(0, termios.TCSANOW, self._terminal_modes)
                if os.isatty(1):
                    os.write(1, _PLAIN_SCREEN)

    def _reap(self) -> int | None:
        """Collects the adopted orphans too."""
        while True:
            process, status = os.waitpid(-1, os.WNOHANG)
            if process == self._id:
                return os.waitstatus_to_exitcode(status)
            if not process:
                return None


def _next_signal() -> tuple[int, bool]:
    """With whether it came from the keyboard. That reaches the whole group, and twice means more to a harness."""
    if sys.platform == "linux":
        arrival = signal.sigwaitinfo(_AWAITED)
        return arrival.si_signo, arrival.si_signo in _FROM_KEYS and arrival.si_code == _SI_KERNEL
    else:
        number = signal.sigwait(_AWAITED)
        return number, number in _FROM_KEYS and _is_in_foreground()


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
