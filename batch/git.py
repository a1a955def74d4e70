"""The one way to run git: with no hooks, network or maintenance, and without the caller's GIT_ variables."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import excerpt

_SETTINGS = (f"core.hooksPath={os.devnull}", "maintenance.auto=false", "protocol.allow=never")
_QUOTED = 200  # characters


class GitError(UserError):
    """A git command has failed. The message is the first line of its complaint."""

    def __init__(self, stderr: str) -> None:
        first_line = stderr.replace("error: ", "").replace("fatal: ", "").partition("\n")[0]
        super().__init__(excerpt(first_line, _QUOTED).rstrip("."))
        self.last_line = stderr.strip().rpartition("\n")[2]


def git(
    folder: Path,
    *arguments: str,
    input: bytes = b"",
    variables: Mapping[str, str] | None = None,
    for_copy: bool = False,
) -> bytes:
    """Returns what the command has printed. On a user's repository, run only plumbing, which starts no filters.

    `for_copy` is for making a copy of a repository. It allows a fetch from a local folder. It also drops the
    GIT_CONFIG variables, with which `git config` would write to a file of the user's.
    """
    command = ["git", "--literal-pathspecs", "-C", str(folder)]
    for setting in _SETTINGS:
        command += ["-c", setting]
    if for_copy:
        command += ["-c", "protocol.file.allow=user"]
    environment = _environment(keeps_config=not for_copy) | dict(variables or {})
    done = subprocess.run([*command, *arguments], input=input, capture_output=True, env=environment, check=False)
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace"))
    return done.stdout


def names_in(output: bytes) -> list[str]:
    """The entries that a command has printed with `-z`."""
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _environment(keeps_config: bool) -> dict[str, str]:
    """Inside a git hook, GIT_DIR and its like would turn every command on the user's own repository."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or (keeps_config and "CONFIG" in name)
    }
    return kept | {"LC_ALL": "C"}
