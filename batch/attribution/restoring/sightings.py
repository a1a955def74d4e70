"""What a step has seen of a file, by which a restored file is known to be wrong.

A harness adds notes to an output and cuts it, so only a plain difference counts. Where in doubt, there is none.
"""

import re
from dataclasses import dataclass

from stallwatch.batch.attribution.restoring.calls import Call, in_sandbox
from stallwatch.batch.runs.originals import ALTERED
from stallwatch.monitor.operations import Action, Read
from stallwatch.monitor.steps.results import parse_result

COMPARED = 200  # characters at the start of a line, since tools cut long ones
_NUMBERED = re.compile(r" {0,9}(\d{1,7})(?:\t|→|$)(.*)")
_NUMBERED_BY_A_TOOL = re.compile(r" {0,9}(\d{1,7})(?:\t|→|[:|] ?|$)(.*)")
_CUT = re.compile(r"(?i)truncated|elided|omitted|clipped|characters cut|too (?:long|large)|abbreviated")
_PRINTS = re.compile(r"cat(?: -n)? \S+|nl -ba \S+|head(?: -n)?(?: -?\d+)?(?: \S+)?|sed -n \d+(?:,\d+)?p(?: \S+)?")
_REDACTED = re.compile(rf"{ALTERED.pattern}|REDACTED|\ufffd")


@dataclass(frozen=True)
class Sighting:
    """Lines of one file, as a step's output has them."""

    path: str
    numbered: dict[int, str]
    plain: list[str]
    """If the lines have no numbers, the output up to any cut."""
    read: Read
    is_cut: bool

    def difference(self, text: str | None) -> str | None:
        """In words that follow the file's name. They quote nothing, since the file may hold secrets."""
        if text is None:
            return "is not there"
        lines = _lines(text.removeprefix("\ufeff"))
        if len(lines) != len(text.splitlines()) + text.endswith("\n") or "\0" in text:
            return None  # tools do not agree on where such a file's lines end
        number = self._first_wrong_numbered(lines) if self.numbered else self._first_wrong_plain(lines)
        return None if number is None else f"differs at line {number}"

    def _first_wrong_numbered(self, lines: list[str]) -> int | None:
        wrong = (n for n, seen in self.numbered.items() if not _is_same(seen, lines[n - 1] if n <= len(lines) else ""))
        return next(wrong, None)

    def _first_wrong_plain(self, lines: list[str]) -> int | None:
        first = self.read.first or 1
        expected = [(n, line) for n, line in enumerate(lines[first - 1 : self.read.last], first) if line.strip()]
        seen = [line for line in self.plain if line.strip()]
        if not (expected and seen):
            return None
        # What the shell's own start has printed comes first.
        start = next((place for place, line in enumerate(seen) if _is_same(line, expected[0][1])), 0)
        for (number, line), other in zip(expected, seen[start:], strict=False):
            if not _is_same(other, line):
                return number
        count = len(seen) - start
        if count < len(expected):
            return None if self.is_cut else expected[count][0]
        has_more = count > len(expected) and not seen[start + len(expected)].startswith(("[", "<", "Shell cwd", "("))
        return expected[-1][0] + 1 if has_more else None


def sighting_of(call: Call, cwd: str) -> Sighting | None:
    """For a call that does nothing but print lines of one file."""
    action = call.action(cwd)
    result = call.logged.result
    if len(action.reads) != 1 or action.operation != "read" or action.executes or call.tool == "bash_command":
        return None
    if not (result and result.output and parse_result(result, action).worked):
        return None
    (read,) = action.reads
    if re.search(r"[*?$~{\[]|\.ipynb$", read.path) or (action.in_shell and not _only_prints(action)):
        return None
    lines = _lines(result.output.removeprefix("\ufeff"))
    cut = next((place for place, line in enumerate(lines) if _CUT.search(line)), None)
    lines = lines if cut is None else lines[: max(cut - 1, 0)]
    has_numbers = not action.in_shell or any(
        words[0] == "nl" or words[:2] == ("cat", "-n") for words in action.commands
    )
    if not has_numbers:
        return Sighting(in_sandbox(read.path), {}, lines, read, cut is not None) if read.first and lines else None
    numbered = _numbered(lines, action, read)
    return Sighting(in_sandbox(read.path), numbered, [], read, cut is not None) if numbered else None


def _only_prints(action: Action) -> bool:
    """One program reads the file, and any others pick lines from that."""
    if not all(_PRINTS.fullmatch(" ".join(words)) for words in action.commands):
        return False
    is_one_pipe = action.subject.count("|") == len(action.commands) - 1
    return is_one_pipe and not any(words[0] in ("nl", "cat") for words in action.commands[1:])


def _numbered(lines: list[str], action: Action, read: Read) -> dict[int, str]:
    """The first run of lines whose numbers count up."""
    numbered: dict[int, str] = {}
    for line in lines:
        found = (_NUMBERED if action.in_shell else _NUMBERED_BY_A_TOOL).fullmatch(line)
        if found and int(found[1]) and (not numbered or int(found[1]) - 1 in numbered):
            numbered[int(found[1])] = found[2]
        elif numbered:
            break
    # In a file that a tool shows without numbers, a few lines may look as if they had them.
    return numbered if 2 * len(numbered) >= len(lines) - 8 and (read.first or 0) - 1 not in numbered else {}


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _is_same(seen: str, line: str) -> bool:
    """Some tools turn tabs into spaces, and some logs lose the spaces at an output's ends."""
    return "".join(seen.split())[:COMPARED] == "".join(line.split())[:COMPARED] or bool(_REDACTED.search(seen))
