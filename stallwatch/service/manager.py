"""What a service manager does for us."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import excerpt

PATIENCE = 60  # seconds for a manager's command, which may wait for the monitor to stop
RESTART_AFTER = 3  # seconds
LONGEST_COMPLAINT = 300  # characters


@dataclass(frozen=True)
class Job:
    """The process that is to be kept running."""

    command: list[str]
    variables: Mapping[str, str]
    log: Path
    """For a manager that keeps no log of its own."""


class Manager(Protocol):
    """The service manager of the user who runs the command. A method that it refuses raises `UserError`."""

    name: str
    file: Path
    """Where it finds the description of our service."""

    def describe(self, job: Job) -> str:
        """The text of `file`."""

    def start(self) -> list[str]:
        """Starts the service anew from `file`, now and after each reboot. Gives what the user should know of that."""

    def stop(self) -> None:
        """Stops the service for good."""

    def forget(self) -> None:
        """Called once `file` is gone."""

    def is_running(self) -> bool: ...

    def where_the_log_is(self, log: Path) -> str:
        """Completes "Its log is …". `log` is the job's."""


def run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=PATIENCE, check=False
        )
    except FileNotFoundError:
        raise UserError(f"There is no {command[0]} on this machine.") from None
    except subprocess.TimeoutExpired:
        raise UserError(f"`{' '.join(command)}` did not answer.") from None


def insist(*command: str) -> None:
    """Runs a command that must succeed."""
    done = run(*command)
    if done.returncode:
        complaint = excerpt(done.stderr or done.stdout, LONGEST_COMPLAINT).rstrip(".") or f"status {done.returncode}"
        raise UserError(f"`{' '.join(command)}` failed: {complaint}.")
