"""A launch agent of macOS."""

import os
import plistlib
import time
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.service.manager import PATIENCE, RESTART_AFTER, Job, insist, run

LABEL = "local.stallwatch"
POLL = 0.2  # seconds


class Launchd:
    """The launchd domain of the user's login, in which a process may show notifications."""

    name = "launchd"

    def __init__(self) -> None:
        self.file = Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{LABEL}"

    def describe(self, job: Job) -> str:
        description = {
            "Label": LABEL,
            "ProgramArguments": job.command,
            "EnvironmentVariables": dict(job.variables),
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": RESTART_AFTER,
            "ProcessType": "Interactive",  # hooks wait for it, and any other type is throttled
            "StandardOutPath": str(job.log),
            "StandardErrorPath": str(job.log),
        }
        try:
            return plistlib.dumps(description).decode()
        except ValueError:
            raise UserError("A path or a variable has a control character, which launchd cannot take.") from None

    def start(self) -> list[str]:
        self.stop()  # launchd reads the file only when it loads the service
        insist("launchctl", "enable", self._service)
        insist("launchctl", "bootstrap", self._domain, str(self.file))
        return ["It starts whenever you log in."]

    def stop(self) -> None:
        if run("launchctl", "bootout", self._service).returncode:
            return  # it was not loaded
        # `bootout` returns before the process has ended, and until then `bootstrap` fails.
        give_up = time.monotonic() + PATIENCE
        while LABEL in run("launchctl", "print", self._service).stdout and time.monotonic() < give_up:
            time.sleep(POLL)

    def forget(self) -> None:
        pass

    def is_running(self) -> bool:
        return "state = running" in run("launchctl", "print", self._service).stdout

    def where_the_log_is(self, log: Path) -> str:
        return f"in {log}"
