"""What the hooks of a command and its `run` tell each other, by files in the run's folder."""

from __future__ import annotations

import binascii
import os

from stallwatch.client import quick
from stallwatch.client.quick import suppress
from stallwatch.client.transport import json_object

FOLDER = "STALLWATCH_RUN"
CONNECTIONS = "STALLWATCH_RUN_CONNECTIONS"
"""The connection files of the harnesses that `run` has given hooks, like the folders in PATH."""
SDK = "sdk"
"""Stands for the harness of an agent that reports by itself."""


class Mark:
    """A session of the command, as one of its hooks has told of it, or whoever started it."""

    def __init__(
        self,
        harness: str,
        session: str,
        notes: str | None = None,
        is_subagent: bool = False,
        has_hooks: bool = True,
        time: float = 0,
    ) -> None:
        self.harness = harness
        self.session = session
        self.notes = notes
        """The folder that says how far its logs have been sent."""
        self.is_subagent = is_subagent
        self.has_hooks = has_hooks
        """Without them it is only expected, until it has a log."""
        self.time = time
        """Of its last hook."""


class Marks:
    """The marks in one run's folder. One that cannot be written is left out."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def add(self, mark: Mark) -> None:
        name = binascii.crc32(f"{mark.session} {mark.notes}".encode(errors="replace"))
        file = f"{self._folder}/session-{name:08x}"
        with suppress(OSError):
            if os.path.exists(file):
                os.utime(file)
                return
            with open(f"{self._folder}/draft-{os.getpid()}-{name}", "w") as draft:
                draft.write(quick.dumps(vars(mark)))
            os.replace(draft.name, file)

    def sessions(self) -> list[Mark]:
        """The one with the latest hook comes last."""
        marks = []
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.name.startswith("session-"):
                    with suppress(OSError, TypeError), open(entry, "rb") as file:
                        fields = (json_object(file.read()) or {}) | {"time": entry.stat().st_mtime}
                        marks.append(Mark(**fields))  # type: ignore[arg-type]
        return sorted(marks, key=lambda mark: mark.time)

    def has(self, flag: str) -> bool:
        """`stop`: a hook has been answered with one. `unreachable`: hooks need not wait for the monitor."""
        return os.path.exists(f"{self._folder}/{flag}")

    def set(self, flag: str, is_so: bool = True) -> None:
        with suppress(OSError):
            if is_so:
                os.close(os.open(f"{self._folder}/{flag}", os.O_CREAT | os.O_WRONLY, 0o600))
            else:
                os.remove(f"{self._folder}/{flag}")


def connection_file(folder: str | os.PathLike[str], harness: str) -> str:
    return f"{folder}/connections/{harness}.json"


def is_replaced(own_file: str) -> bool:
    """Whether a `run` has given this harness other hooks. Then those of this connection would report all twice."""
    name = os.path.basename(own_file)
    in_force = [file for file in os.environ.get(CONNECTIONS, "").split(os.pathsep) if os.path.basename(file) == name]
    return bool(in_force) and in_force[-1] != own_file and os.path.exists(in_force[-1])
