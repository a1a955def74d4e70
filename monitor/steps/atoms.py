"""What a step did, in a word that is the same for every harness: `cat` and a tool for reading are both `read`."""

from typing import Literal, NamedTuple, get_args

from stallwatch.monitor.operations import Action

Kind = Literal[
    "list", "search", "read", "edit", "create", "delete", "revert", "test", "run",
    "install", "vcs", "fetch", "plan", "spawn", "ask", "wait", "submit", "other",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)


class Atom(NamedTuple):
    step: int
    kind: Kind
    failed: bool = False
    repeated: bool = False
    """The same call had the same result before."""


def atoms_of(step: int, action: Action, failed: bool, repeated: bool) -> tuple[Atom, ...]:
    """Of several atoms, the failure is the last one's: it is mostly the check after the edit that fails."""
    *before, last = kinds_of(action)
    return *(Atom(step, kind, False, repeated) for kind in before), Atom(step, last, failed, repeated)


def kinds_of(action: Action) -> tuple[Kind, ...]:
    """One, but for a command that does what would be several steps with tools: write, then check, then submit.

    >>> from stallwatch.monitor.operations import interpret
    >>> [kinds_of(interpret("bash", {"command": c})) for c in ("ls; cat a", "rm a", "sed -i s/a/b/ a.py && pytest")]
    [('read',), ('delete',), ('edit', 'test')]
    """
    operation = action.operation
    if operation == "noop":
        return ("other",)
    if operation not in ("edit", "submit"):
        return (operation,)
    kinds: list[Kind] = [_writing(action)] if "edit" in action.parts else []
    if action.executes:
        kinds.append("test" if "test" in action.parts else "run")
    return (*kinds, "submit") if operation == "submit" else tuple(kinds)


def _writing(action: Action) -> Kind:
    ways = {write.kind for write in action.writes}
    if not ways or ways - {"create", "delete", "restore"}:
        return "edit"
    return "create" if "create" in ways else "revert" if "restore" in ways else "delete"
