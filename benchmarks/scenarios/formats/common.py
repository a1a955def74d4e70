"""What several harnesses do alike."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from shlex import quote
from typing import Any

from benchmarks.scenarios.story import Step

Json = dict[str, Any]


def document(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1) + "\n"


def json_lines(records: Iterable[Json]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)


def has_failed(step: Step) -> bool:
    """A call to a tool other than the shell was refused."""
    return step.kind in ("edit", "tool") and bool(step.code)


def stamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def in_shell(step: Step) -> tuple[str, str, int | None]:
    """The command, output and exit code of a step that is done with the shell alone."""
    match step.kind:
        case "read":
            command = f"nl -ba {step.subject} | sed -n '{step.first},{step.last}p'"
            return command, step.lines(step.first, step.last, "{:6}\t{}"), 0
        case "search":
            return f"grep -rnF {quote(step.subject)} .", step.output, step.code
        case "write":
            return f"cat > {step.subject} <<'EOF'\n{step.text}EOF", "", 0
        case "edit":  # sed is silent whether or not it matched
            old = re.sub(r"[][\\.*^$/]", r"\\\g<0>", step.old)
            new = re.sub(r"[\\&/]", r"\\\g<0>", step.new)
            script = f"s/{old}/{new}/".replace("\n", r"\n")
            flags = "-z -i" if "\n" in old else "-i"
            return f"sed {flags} {quote(script)} {step.subject}", "", 0
    return step.subject, step.output, step.code


def in_editor(step: Step, path: str) -> tuple[Json, str]:
    """The arguments and answer of `str_replace_editor`."""
    listing = "Here's the result of running `cat -n` on"
    if step.kind == "read":
        lines = step.lines(step.first, step.last, "{:6}\t{}")
        return {"command": "view", "view_range": [step.first, step.last]}, f"{listing} {path}:\n{lines}\n"
    if step.kind == "write":
        return {"command": "create", "file_text": step.text}, f"File created successfully at: {path}"
    args = {"command": "str_replace", "old_str": step.old, "new_str": step.new}
    if step.code:
        return args, f"No replacement was performed, old_str `{step.old}` did not appear verbatim in {path}."
    lines = step.lines(step.first - 4, step.first + step.new.count("\n") + 4, "{:6}\t{}")
    advice = "Review the changes and make sure they are as expected. Edit the file again if necessary."
    return args, f"The file {path} has been edited. {listing} a snippet of {path}:\n{lines}\n{advice}"
