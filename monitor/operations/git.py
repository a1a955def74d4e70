"""What git does to the working tree."""

import re
from dataclasses import replace

from stallwatch.monitor.operations import editing, looking
from stallwatch.monitor.operations.action import WHOLE_TREE, Write
from stallwatch.monitor.operations.catalogue import by_name
from stallwatch.monitor.operations.invocation import Invocation, Options, has, values

_LIKE_OTHER_PROGRAMS = {
    "grep": looking.grep,
    "ls-files": looking.listing,
    "apply": editing.patch,
    "mv": editing.copy_or_move,
    "rm": editing.remove,
}
# Without `--`, only its looks tell a file from a branch.
_LOOKS_LIKE_PATH = re.compile(r"\.[A-Za-z]\w{0,9}$|^\.$|/$")


def git(call: Invocation) -> None:
    options, words = call.options("C c git-dir work-tree", leading=True)
    before = call.effects.directory
    for directory in values(options, "C"):
        call.effects.enter(directory)
    _subcommand(replace(call, args=words or ["help"]))
    call.effects.directory = before


def _subcommand(call: Invocation) -> None:
    verb = call.args[0]
    inner = replace(call, name=f"git {verb}", args=call.args[1:])
    options, operands = inner.options("s source m message b B")
    changes_only_index = "cached" in options and verb not in ("grep", "ls-files")
    if verb in _LIKE_OTHER_PROGRAMS and not changes_only_index:
        _LIKE_OTHER_PROGRAMS[verb](inner)
    elif restored := _restored(call.args, options, operands):
        revision, paths = restored
        call.edit(paths, Write("", "restore") if revision == "HEAD" else Write("", "change", new=revision))
    elif _only_shows(verb, options, operands):
        call.effects.does("vcs")
    else:
        by_name(call)


def _only_shows(verb: str, options: Options, operands: list[str]) -> bool:
    if verb == "config":
        return len(operands) < 2 and "unset" not in options
    return verb in ("branch", "tag", "remote") and (not operands or has(options, "l list contains merged points-at"))


def _restored(words: list[str], options: Options, operands: list[str]) -> tuple[str, list[str]] | None:
    """The revision and the paths that are put back."""
    match words[0], operands:
        case "restore", _ if has(options, "W worktree") or not has(options, "S staged"):
            revisions = values(options, "s source")
            return revisions[0] if revisions else "HEAD", operands
        case "stash", ["push", *paths] if paths:
            return "HEAD", paths
        case "stash", [] | ["push" | "save", *_]:
            return "HEAD", [WHOLE_TREE]
        case "reset", [] | ["HEAD"] if "hard" in options:
            return "HEAD", [WHOLE_TREE]
        case "checkout", [first, *paths] if not has(options, "b B"):
            if words[1] == "--" or _LOOKS_LIKE_PATH.search(first):
                return "HEAD", operands
            return (first, paths) if paths else None
    return None
