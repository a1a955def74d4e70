"""Lets the harness go on at a deadline, without ending the work that it has asked for.

The hook reads its input and forks. The child does the work, cut off from the harness, and hands its answer back. The
parent passes that on if it comes in time, and exits either way. So neither a large payload nor a busy machine can keep
the agent waiting, or leave a payload half delivered.

The child writes lines to the parent. Each is an answer, which replaces any earlier one, or one of two words.
"""

from __future__ import annotations

import _socket
import _thread
import os
import select
import time

from stallwatch.client.quick import suppress

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Callable

# All in seconds.
DEADLINE = 1.3  # for the answer; leaves time to spool after the wait for git and the monitor
READING = 8.0  # for input that keeps coming, since a harness stops writing when its hook exits; its time-out is 10
LATE_INPUT = 10.0  # for which the child waits for the rest of an input that has stalled

_KEEP_WAITING = b"wait\n"
_RELEASE = b"go\n"
_CHUNK = 2**20


class Caller:
    """The harness that waits for the hook, as the work sees it."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.ready = self.start
        """When the payload had come in. The time for an answer counts from then."""
        self.called = time.time_ns()
        self.line: _socket.socket | None = None
        """To the parent."""

    def offer(self, answer: bytes) -> None:
        """Gives the line that the harness gets if the work is not done by the deadline."""
        self._tell(answer)

    def release(self) -> None:
        """Lets the harness go on with what was offered, while the work continues."""
        self._tell(_RELEASE)

    def wait_out_deadline(self, is_needed: Callable[[], bool]) -> None:
        """Returns when the harness has gone on with what was offered, or sooner if that is no longer needed."""
        while time.monotonic() < self.ready + DEADLINE and is_needed():
            time.sleep(0.02)

    def keep_waiting(self) -> None:
        """Lifts the deadline. From now on the work is only for the caller, so it ends if that gives up."""
        if line := self.line:
            line.sendall(_KEEP_WAITING)
            _thread.start_new_thread(_end_with, (line,))

    def _tell(self, message: bytes) -> None:
        with suppress(OSError):  # the parent may have gone
            if self.line:
                self.line.sendall(message)


def answer(work: Callable[[bytes, Caller], bytes]) -> bytes:
    """The line that `work` makes of standard input. If it takes too long, what it has offered, or nothing."""
    caller = Caller()
    text = bytearray()
    is_whole = _read_input(text, DEADLINE, caller.start + READING)
    if is_whole:
        caller.ready = time.monotonic()
    try:
        to_child, to_parent = _socket.socketpair()
        child = os.fork()
    except OSError:  # out of processes; each wait of the work has a bound of its own
        return work(bytes(text), caller)
    if child:
        to_parent.close()
        return _await(child, to_child, caller.ready + DEADLINE)
    try:
        to_child.close()
        _leave_harness()
        caller.line = to_parent
        if not is_whole:
            _read_input(text, LATE_INPUT, time.monotonic() + LATE_INPUT)
        to_parent.sendall(work(bytes(text), caller) or b"\n")
    finally:
        os._exit(0)


def _read_input(text: bytearray, silence: float, deadline: float) -> bool:
    """Adds to `text`, and says whether the input has ended."""
    while time.monotonic() < deadline and select.select([0], [], [], silence)[0]:
        if not (chunk := os.read(0, _CHUNK)):
            return True
        text += chunk
    return False


def _leave_harness() -> None:
    """A harness waits for its hook's output to be closed, and may kill its process group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def _await(child: int, line: _socket.socket, deadline: float) -> bytes:
    received = b""
    lines: list[bytes] = []
    while _RELEASE not in lines:
        seconds = None if _KEEP_WAITING in lines else max(0, deadline - time.monotonic())
        if not select.select([line], [], [], seconds)[0]:
            break
        if not (chunk := line.recv(_CHUNK)):
            os.waitpid(child, 0)  # in a container, nobody else may collect it
            break
        received += chunk
        lines = received.splitlines(keepends=True)
    answers = [one for one in lines if one.endswith(b"\n") and one not in (_KEEP_WAITING, _RELEASE)]
    return answers[-1].lstrip() if answers else b""


def _end_with(line: _socket.socket) -> None:
    line.recv(1)
    os._exit(0)
