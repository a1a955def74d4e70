"""An error, and the causes that many programs each say in their own words."""

import re
from typing import Literal, NamedTuple

from stallwatch.batch.recap.messages import first_sentence
from stallwatch.monitor.text import excerpt

Kind = Literal["lint", "compile", "missing", "path", "exception", "test", "command", "tool"]
"""`missing` is a program or module that is not installed, and `path` a file or folder that is not there. `tool` is the
refusal of a tool other than the shell."""

MESSAGE_KEPT = 200  # characters

_MISSING_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?(?P<name>[\w@][\w./-]{0,80})")
_MISSING_PROGRAM = re.compile(
    r"command not found: (?P<after>\S{1,80})|(?<!\S)(?P<before>[^\s:]{1,80}): command not found"
    r"|^(?P<alone>[^\s:]{1,80}): not found$"
)


class Error(NamedTuple):
    """One error in a step's output."""

    kind: Kind
    cause: str
    """Equal for errors of one cause, in whichever session. Empty if the error does not tell it."""
    message: str
    label: str = ""
    """What the message alone does not say: the linter's rule, the program that spoke, or the place."""
    wording: str = ""
    """Equal for the errors of a cause that say it in the same way."""


def quoted(message: str) -> str:
    return excerpt(message, MESSAGE_KEPT)


def not_installed(message: str) -> Error | None:
    """`pytest` and `python -m pytest` lack the same thing."""
    if found := _MISSING_MODULE.search(message):
        name = found["name"].rstrip(".")
        words = "No module named" if found[0].startswith("No") else "Cannot find module"
        return Error("missing", f"missing {plain_name(name)}", f"{words} '{name}'", wording=words)
    if found := _MISSING_PROGRAM.search(message):
        name = quoted(found["after"] or found["before"] or found["alone"])
        return Error("missing", f"missing {plain_name(name)}", f"{name}: command not found", wording=name)
    return None


def plain_name(name: str) -> str:
    """Equal for the spellings of a package's name."""
    return name.lower().replace("-", "").replace("_", "")


def no_such_path(message: str, wording: str, speaker: str = "") -> Error:
    return Error("path", "no such path", quoted(first_sentence(message)), quoted(speaker), wording)
