"""What the editing tools of the harnesses do to a file's text. Each applies exactly, or not at all."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from stallwatch.monitor.operations import Write

_LOOSE = re.compile(r"""[\s'"‘’“”\\]+""")


class DoesNotApply(Exception):
    """An edit cannot be made to this text. The message follows the file's name."""

    def __init__(self, message: str, contradicts: bool = True) -> None:
        super().__init__(message)
        self.contradicts = contradicts
        """The logged edit cannot have been made to this text either."""


@dataclass(frozen=True)
class FileEdit:
    """A change to one file. A text of None is a file that is not there."""

    path: str
    change: Callable[[str | None], str | None]
    replaces_all: bool = False
    """The result does not depend on what was there."""
    moves_to: str | None = None


def tool_edits(writes: tuple[Write, ...], tool: str, args: dict[str, Any], harness: str) -> list[FileEdit] | None:
    """Those of a call to an editing tool, which `interpret` has read as `writes`. None if its way is not known."""
    parts = [part for name in ("edits", "replacements") for part in _list(args.get(name)) if isinstance(part, dict)]
    if tool == "replace_in_file":  # one text holds all its blocks
        parts = [args] * len(writes)
    if len(parts or [args]) != len(writes):
        return None
    edits = []
    for write, part in zip(writes, parts or [args], strict=True):
        change = _change(write, tool, part, harness)
        if change is None:
            return None
        edits.append(FileEdit(write.path, change, replaces_all=write.kind in ("create", "delete")))
    return edits


def _change(write: Write, tool: str, args: dict[str, Any], harness: str) -> Callable[[str | None], str | None] | None:
    match write.kind:
        case "create":
            is_for_a_window = tool == "create" and not write.new  # SWE-agent's, which has one empty line
            return lambda _: "\n" if is_for_a_window else write.new
        case "delete":
            return lambda _: None
        case "append":
            return lambda text: (text or "") + write.new
        case "replace" if write.old:
            takes_line = harness == "claude-code" and not write.new
            return partial(_replaced, old=write.old, new=write.new, every=_is_for_all(args), takes_line=takes_line)
        case "replace" if tool == "editor" and (line := _number(args, "insert_line")):  # Cline's goes before that line
            return partial(_spliced, first=line, last=line - 1, new=f"{write.new}\n")
        case "replace" if (after := _line_before_insert(args)) is not None:
            return partial(_spliced, first=after + 1, last=after, new=write.new)
    first = _number(args, "start", "start_line")
    last = _number(args, "end", "end_line")
    new = args.get("text", args.get("content"))
    if first and last is not None and isinstance(new, str):
        return partial(_spliced, first=first, last=last, new=new)
    return None


def _replaced(text: str | None, old: str, new: str, every: bool, takes_line: bool) -> str:
    """With `takes_line`, the newline after a deleted text goes too."""
    if text is None:
        raise DoesNotApply("is not there")
    if "\r\n" in text and "\r" not in old + new:  # the tools hide a file's line endings from the model
        return _replaced(text.replace("\r\n", "\n"), old, new, every, takes_line).replace("\n", "\r\n")
    count = text.count(old)
    if not count:
        # Some tools forgive the model its spaces and quotes, each in its own way.
        is_near = _LOOSE.sub("", old) in _LOOSE.sub("", text)
        raise DoesNotApply("lacks the text that was replaced", contradicts=not is_near)
    if count > 1 and not every:
        raise DoesNotApply(f"has the replaced text {count} times, and the log does not say which", contradicts=False)
    if takes_line and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"
    return text.replace(old, new)


def _spliced(text: str | None, first: int, last: int, new: str) -> str:
    """Lines `first` to `last` give way to the new ones."""
    if text is None:
        raise DoesNotApply("is not there")
    lines = text.split("\n")
    if first > len(lines) + 1:
        raise DoesNotApply(f"has no line {first - 1}")
    lines[first - 1 : last] = new.removesuffix("\n").split("\n")
    return "\n".join(lines)


def _line_before_insert(args: dict[str, Any]) -> int | None:
    start = _number(args, "start_line")
    return start - 1 if start else _number(args, "insert_line", "line")


def _is_for_all(args: dict[str, Any]) -> bool:
    is_asked = any(args.get(name) in (True, "true", "True") for name in ("replace_all", "replaceAll", "allow_multiple"))
    return is_asked or (_number(args, "expected_replacements") or 1) > 1


def _number(args: dict[str, Any], *names: str) -> int | None:
    numbers = (str(args.get(name)) for name in names)
    return next((int(number) for number in numbers if re.fullmatch(r"[0-9]{1,9}", number)), None)


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
