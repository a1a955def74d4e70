"""An error, and the causes that many programs each say in their own words."""

import re
from typing import Literal, NamedTuple

from stallwatch.batch.recap.messages import first_sentence
from stallwatch.monitor.text import excerpt

Kind = Literal["lint", "compile", "missing", "path", "exception", "test", "command", "tool"]
"""`missing` is a program or module that is not installed, and `path` a file or folder that is not there. `tool` is the
refusal of a tool other than the shell."""

MESSAGE_KEPT = 200  # characters
TO_LOOK = "to look at"

_MISSING_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?(?P<name>[\w@][\w./-]{0,80})")
_MISSING_PROGRAM = re.compile(
    r"command not found: (?P<after>\S{1,80})|(?<!\S)(?P<before>[^\s:]{1,80}): command not found"
    r"|^(?P<alone>[^\s:]{1,80}): not found$"
)
_NO_JAVA_HOME = re.compile(r"JAVA_HOME (?:environment variable )?is (?:not (?:set|defined)|set to an invalid)")
# These programs are installed together.
_TOOLCHAINS = {
    **dict.fromkeys(("java", "javac", "jar", "jshell"), "a JDK"),
    **dict.fromkeys(("node", "npm", "npx"), "Node.js"),
    **dict.fromkeys(("cargo", "rustc", "rustup"), "Rust"),
    **dict.fromkeys(("go", "gofmt"), "Go"),
}
_LACKS_A_SPACE = re.compile(r"[a-z]{2,9}\.{1,2}(?:/|$)")  # as `cd..` does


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
        return Error("missing", f"missing {plain_name(name)}", f"{words} '{name}'", wording=f"module {name}")
    if found := _MISSING_PROGRAM.search(message):
        return no_such_program(found["after"] or found["before"] or found["alone"], "command not found")
    if _NO_JAVA_HOME.search(message):
        return Error("missing", f"missing {_TOOLCHAINS['java']}", quoted(first_sentence(message)), wording="JAVA_HOME")
    return None


def no_such_program(name: str, words: str) -> Error:
    name = quoted(name)
    message = f"{name}: {words}"
    if _LACKS_A_SPACE.match(name):
        return Error("command", "no space after the program", message, wording=message)
    return Error("missing", f"missing {_TOOLCHAINS.get(name) or plain_name(name)}", message, wording=message)


def plain_name(name: str) -> str:
    """Equal for the spellings of a package's name."""
    return name.lower().replace("-", "").replace("_", "")


def no_such_path(message: str, wording: str, speaker: str = "", purpose: str = TO_LOOK) -> Error:
    """A path that was guessed, a script that was never written and a folder that was never made are three causes."""
    return Error("path", f"no such path {purpose}", quoted(first_sentence(message)), quoted(speaker), wording)
