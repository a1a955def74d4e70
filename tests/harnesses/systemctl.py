"""Stands in for `systemctl --user`, which needs a login session. It runs the unit's own command with its variables."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

UNIT = Path.home() / ".config/systemd/user/stallwatch.service"
PID = Path.home() / "service.pid"


def values(key):
    lines = UNIT.read_text().splitlines()
    return [word for line in lines if line.startswith(f"{key}=") for word in shlex.split(line.partition("=")[2])]


def is_active():
    try:
        return Path(f"/proc/{PID.read_text()}/cmdline").read_bytes() != b""
    except OSError:
        return False


def stop():
    if is_active():
        os.kill(int(PID.read_text()), signal.SIGTERM)
    while is_active():
        time.sleep(0.1)


def start():
    variables = {"HOME": str(Path.home())} | dict(pair.split("=", 1) for pair in values("Environment"))
    with (Path.home() / "service.log").open("ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        PID.write_text(str(subprocess.Popen(values("ExecStart"), env=variables, cwd=Path.home(), **streams).pid))


if __name__ == "__main__":
    verb = sys.argv[2]
    if verb in ("restart", "disable"):
        stop()
    if verb == "restart":
        start()
    sys.exit(3 if verb == "is-active" and not is_active() else 0)
