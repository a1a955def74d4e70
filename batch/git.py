"""Runs git's plumbing, which changes nothing in a repository and runs none of its hooks or filters."""

import os
import subprocess
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import excerpt


class GitError(UserError):
    pass


def git(folder: Path, *arguments: str, input: bytes = b"", **variables: str) -> bytes:
    # Inside a hook, GIT_DIR and its like would point to another repository.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
    kept["LC_ALL"] = "C"
    command = ["git", "--literal-pathspecs", "-c", "protocol.allow=never", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=input, capture_output=True, env=kept | variables, check=False)
    except FileNotFoundError:
        raise UserError("A profile needs git, which is not on the PATH.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace("error: ", "").replace("fatal: ", "")
        raise GitError(excerpt(said.partition("\n")[0], 200).rstrip("."))
    return done.stdout


def names_in(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]
