"""Tells from the output of an instance's eval.sh whether it is resolved.

The script's own exit status is that of its cleaning up. And its tests may hold some that fail even after the real fix,
so where the output names the tests, only those that the instance lists count.
"""

import re
from collections.abc import Iterator, Sequence

_START = ">>>>> Start Test Output"
_END = ">>>>> End Test Output"
_STATUS = re.compile(r"(?m)^>>>>> Status (\d{1,3})$")
_COLOUR = re.compile(r"\x1b?\[\d{1,3}(?:;\d{1,3}){0,4}m")
_VERDICTS = {
    "passed": ("PASSED", "XFAIL", "ok", "OK", "expected failure"),
    "failed": ("FAILED", "ERROR", "FAIL", "F", "E"),
    "skipped": ("SKIPPED", "skipped"),
}
_VERDICT_OF = {word: verdict for verdict, words in _VERDICTS.items() for word in words}
_PROGRESS = re.compile(r" \[ {0,2}\d{1,3}%\]$")
_NAMED_BY_PYTHON = re.compile(r"\.py::|^test_\w+(?: \(|$)")


def with_status(script: str) -> str:
    """The script, made to print the exit status of its tests."""
    lines = script.split("\n")
    place = next((place for place, line in enumerate(lines) if _END in line), None)
    if place is None:  # older scripts have no marks, and end by checking the tests out again
        last = len(script.rstrip().split("\n")) - 1
        place = last if lines[last].startswith("git checkout") else last + 1
    return "\n".join([*lines[:place], "printf '\\n>>>>> Status %d\\n' $?", *lines[place:]])


def is_resolved(output: str, to_fix: Sequence[str], to_keep: Sequence[str]) -> bool:
    r"""
    >>> output = "PASSED a.py::new\nFAILED a.py::unlisted - oops\n>>>>> Status 1"
    >>> is_resolved(output, ["a.py::new"], []), is_resolved(output, ["a.py::new"], ["a.py::unlisted"])
    (True, False)
    """
    statuses = _STATUS.findall(output)
    has_passed = statuses[-1:] == ["0"]
    verdicts = dict(_verdicts(output.rpartition(_START)[2]))
    if not any(name in verdicts for name in (*to_fix, *to_keep)):
        # Python's runners name every test, so there this means that none has run.
        return has_passed and not any(map(_NAMED_BY_PYTHON.search, to_fix))
    unseen = "passed" if has_passed else "failed"  # the lists spell a few names in their own way
    is_fixed = all(verdicts.get(name, unseen) == "passed" for name in to_fix)
    return is_fixed and all(verdicts.get(name, unseen) != "failed" for name in to_keep)


def _verdicts(output: str) -> Iterator[tuple[str, str]]:
    """As pytest, unittest and SymPy print them."""
    running = None
    for line in _COLOUR.sub("", output).splitlines():
        line = _PROGRESS.sub("", line.strip()).strip()
        first, _, rest = line.partition(" ")
        name, dots, said = line.partition(" ... ")
        if dots:
            running = name
            said = "skipped" if said.startswith("skipped") else said.strip()
        if running and (verdict := _VERDICT_OF.get(said if dots else line)):  # a test may print before its verdict
            yield running, verdict
            running = None
        elif first.isupper() and first in _VERDICT_OF and rest:
            # The lists cut most names at their first space.
            yield from ((one, _VERDICT_OF[first]) for one in (rest.partition(" - ")[0], rest.split()[0]))
        elif not dots and (verdict := _VERDICT_OF.get(_last_word(line))):
            yield from ((one, verdict) for one in (line.rpartition(" ")[0], first))


def _last_word(line: str) -> str:
    """SymPy puts the verdict of a whole file after that of its last test."""
    return line.removesuffix("[OK]").removesuffix("[FAIL]").rstrip().rpartition(" ")[2]
