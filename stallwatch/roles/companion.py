"""A `watch` that lasts as long as one `run`, for a machine on which no monitor runs. It stores in the usual journal."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

from stallwatch.client.forwarder import ping
from stallwatch.client.text import say

# All in seconds.
STARTS_WITHIN = 60
STOPS_WITHIN = 15
POLL = 0.1
LAST_NOTIFICATIONS = 1.0  # for which it goes on after the command, since its notifiers look twice a second


class Companion:
    """Its process, as `run` sees it."""

    def __init__(self, flags: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.command = [sys.executable, "-P", "-m", __name__, "--host=127.0.0.1", f"--port={port}", *flags]
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            if self._process is None:
                self._start()

    def stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                self._process.wait(STOPS_WITHIN)

    def _start(self) -> None:
        from stallwatch.batch.jobs import Schedule

        no_jobs = {f"STALLWATCH_SCHEDULE__{job.upper()}": "0" for job in Schedule.model_fields}
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                self.command,
                env=os.environ | no_jobs,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that it outlives a Ctrl-C, and takes the last events
            )
            give_up = time.monotonic() + STARTS_WITHIN
            while "status" not in ping(self.url, "", 1):
                if self._process.poll() is not None or time.monotonic() > give_up:
                    log.seek(0)
                    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    say(f"No monitor could be started. {last_line.removeprefix('stallwatch: ')}")
                    return
                time.sleep(POLL)


def _end_with_input() -> None:
    """The input closes however `run` ends."""
    while os.read(0, 1):
        pass
    time.sleep(LAST_NOTIFICATIONS)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from stallwatch.cli import main

    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # `run` has blocked those that it passes on
    threading.Thread(target=_end_with_input, daemon=True).start()
    main(["watch", *sys.argv[1:]])
