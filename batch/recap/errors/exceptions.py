"""The exceptions that have ended a program or a test."""

import re
from collections.abc import Iterator, Sequence

from stallwatch.batch.recap.errors.error import Error, no_such_program, not_installed, quoted
from stallwatch.batch.recap.messages import cause_in, first_sentence, kind_of_diagnostic, names_in

_EXCEPTION = re.compile(
    r'(?P<mark>E {2,12}|Caused by: |Exception in thread "[^"]{0,80}" |Uncaught )?'
    r"(?:[\w$]{1,60}\.){0,12}(?P<type>[A-Z]\w{0,80}|error|panic)(?: \[\w{1,40}\])?: (?P<message>\S.*)"
)
_NAMED_AS_EXCEPTION = re.compile(r"\w(?:Error|Exception)$|^panic$")
_FRAME = re.compile(r'E? {0,12}File "(?P<file>[^"]{1,300})", line \d{1,7}(?:, in (?P<function>\S{1,80}))?')
_ASSERTIONS = ("Assertion", "Failed", "ComparisonFailure")
_OF_ANY_PROGRAM = re.compile(
    r"(?:Type|Value|Index|Key|Attribute|ZeroDivision|Recursion|Overflow|NotImplemented|Range)Error$|panic$|Exception$"
    r"|(?:NullPointer|IllegalArgument|IllegalState|ClassCast|Runtime|\w{0,9}IndexOutOfBounds)Exception$"
)
_BUILT_IN_TYPES = frozenset(["NoneType", "int", "str", "float", "list", "dict", "tuple", "bool", "bytes", "function"])
# Python's own checkers, and scripts that catch it, print such an error within a line.
_BAD_SYNTAX = re.compile(r"\b(?P<type>(?:Indentation|Tab|Syntax)Error): (?P<message>\S.*)")
_OF_A_LIBRARY = re.compile(r"/(?:site|dist)-packages/")
_STARTS_A_PROGRAM = "_execute_child"  # in Python's subprocess
_ABSENT_PROGRAM = re.compile(r"No such file or directory: '(?P<name>[\w.+-]{1,80})'")
_FILE_AFTER = re.compile(r" \((?P<file>[^\s,]{1,300}), line \d{1,7}\)$")


def exceptions(lines: Sequence[str], is_flagged: bool) -> Iterator[Error]:
    """`is_flagged`: the harness says that the call has failed."""
    frame: re.Match[str] | None = None
    for before, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        frame = _FRAME.match(line) or frame
        if _is_indented(line):
            continue
        if found := _BAD_SYNTAX.search(line):
            yield _bad_syntax(found["type"], found["message"], frame)
        elif (found := _EXCEPTION.match(line)) and not following.startswith("During handling of the above"):
            ends_traceback = frame is not None and _is_indented(before)
            # A script may print an exception that it has caught and expects. It then has no stack.
            has_stack = found["mark"] or following.lstrip().startswith(("at ", "goroutine ", "panic", "[signal"))
            is_named = _NAMED_AS_EXCEPTION.search(found["type"]) or found["mark"]
            is_fatal = (is_flagged and not following) or found["type"] == "ModuleNotFoundError"
            if ends_traceback or (is_named and (has_stack or is_fatal)):
                yield _exception(found["type"], found["message"], frame)
        if found or not line.startswith("E "):  # pytest marks each line of an error so, also those of its stack
            frame = None


def _is_indented(line: str) -> bool:
    return line.startswith((" ", "\t", 'File "'))


def _bad_syntax(name: str, message: str, frame: re.Match[str] | None) -> Error:
    """In a file, every such error has one cause: the agent has written or edited it badly."""
    place = _FILE_AFTER.search(message) or frame
    whole = quoted(f"{name}: {first_sentence(_FILE_AFTER.sub('', message))}")
    if place is None:
        return Error("compile", "", whole)
    if _OF_A_LIBRARY.search(place["file"]):
        return Error("compile", f"library {place['file'].rpartition('/')[2]}", whole, "in a library")
    if place["file"].startswith("<"):
        kind = kind_of_diagnostic(message) if name == "SyntaxError" else "indentation"
        return Error("compile", f"script {kind}", whole, "in code within a command")
    return Error("compile", "broken file", whole, "in a file that was written or edited", name)


def _exception(name: str, message: str, frame: re.Match[str] | None) -> Error:
    whole = quoted(f"{name}: {first_sentence(message)}")
    if missing := not_installed(message):
        return missing
    if frame and frame["function"] == _STARTS_A_PROGRAM and (program := _ABSENT_PROGRAM.search(message)):
        return no_such_program(program["name"], "No such file or directory")
    if name.startswith(_ASSERTIONS):
        return Error("exception", "", whole)  # a check has failed, as checks should
    cause = f"{name} {cause_in(message, keeps_files=True)}"
    if _OF_ANY_PROGRAM.match(name) and _BUILT_IN_TYPES.issuperset(names_in(message)):
        if frame is None or frame["function"] in (None, "<module>"):
            return Error("exception", "", whole)
        place = quoted(f"in {frame['function']} of {frame['file'].rpartition('/')[2]}")
        return Error("exception", f"{cause} {place}", whole, place)
    return Error("exception", cause, whole)
