"""The errors that a step's output tells of, each with its cause.

The output is read, since a pipe to `tail` hides the exit code. It is read for the shapes that tools give their errors,
from the most telling to the least:

1. A linter's or compiler's diagnostic, with its place. The cause is the rule, or the kind of message.
2. An exception. The cause is its message, and its place if the message could be any program's.
3. A failed test. The cause is the test.
4. A line in which a command or tool says why it gave up.

A failure that has none of these has no cause that we could name, and so is part of no theme.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from stallwatch.batch.recap.commands import main_command
from stallwatch.batch.recap.messages import cause_in, first_sentence, kind_of_diagnostic, names_in, plain_words
from stallwatch.monitor.operations.catalogue import program_name
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

Kind = Literal["lint", "compile", "missing", "exception", "test", "command", "tool"]
"""`missing` is a program or module that is not installed. `tool` is the refusal of a tool other than the shell."""

LINE_KEPT = 400  # characters
MESSAGE_KEPT = 200
MOST_ERRORS = 12  # of one step
FEW_LINES = 12
FEWEST_WORDS = 4  # with which a tool's message is understood without the tool's name

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_TASK_LABEL = re.compile(r"\[(?!WARN|INFO)[\w:./@-]{1,40}\] ")  # as task runners and Maven put before each line

_FILE = r"[^\s:(]{1,200}\.\w{1,6}"
_DIAGNOSTIC = re.compile(
    rf"(?:vet: |e: )?{_FILE}(?::\d{{1,7}}:\d{{1,4}}(?::| -)|\(\d{{1,7}},\d{{1,4}}\):|:\[\d{{1,7}},\d{{1,4}}\]"
    rf"|:\d{{1,7}}:(?= (?:fatal )?error)|:\d{{1,7}}:(?= \S.{{0,400}} \([a-z]{{3,30}}\)$))"
    r" (?:(?:fatal )?error(?:: | (?=[A-Z]{2}\d)))?(?P<message>\S.*)"
)
_ESLINT = re.compile(r" {1,8}\d{1,7}:\d{1,4} {1,8}error {1,8}(?P<message>\S.{0,300}?) {2,200}(?P<rule>[@\w/-]{1,80})$")
_POINTED_AT = re.compile(r"(?:error(?:\[(?P<code>\w{1,9})\])?: |(?=[A-Z]{1,4}\d{3,4} ))(?P<message>\S.*)")
_POINTER = re.compile(rf" {{0,9}}--> {_FILE}:\d")  # Rust's and ruff's place, on the next line
_RULE_AFTER = re.compile(r" [(\[](?P<rule>[a-z][a-z\d-]{2,40})[)\]]$")
_CODE_BEFORE = re.compile(r"(?P<rule>[A-Z]{1,4}\d{3,5}):? (?:\[\*\] )?")
_PART_OF_RULE = re.compile(r"(?P<part>[\w-]{3,40}): ")
_RULE_COUNT = re.compile(r"\* (?P<rule>[a-z]{3,30}): \d{1,6}$")  # golangci-lint's summary, which `tail` leaves
_NO_ERROR = re.compile(r"(?i:warning|note|info|help)\b|too many errors|: #")
_OF_THE_COMPILER = "typecheck"

_EXCEPTION = re.compile(
    r'(?P<mark>E {2,12}|Caused by: |Exception in thread "[^"]{0,80}" |Uncaught )?'
    r"(?:[\w$]{1,60}\.){0,12}(?P<type>[A-Z]\w{0,80}|error|panic)(?: \[\w{1,40}\])?: (?P<message>\S.*)"
)
_NAMED_AS_EXCEPTION = re.compile(r"\w(?:Error|Exception)$|^panic$")
_FRAME = re.compile(r' {0,8}File "(?P<file>[^"]{1,300})", line \d{1,7}(?:, in (?P<function>\S{1,80}))?')
_ASSERTIONS = ("Assertion", "Failed", "ComparisonFailure")
_INLINE = ("<string>", "<stdin>")
_OF_ANY_PROGRAM = re.compile(
    r"(?:Type|Value|Index|Key|Attribute|ZeroDivision|Recursion|Overflow|NotImplemented|Range)Error$|panic$|Exception$"
    r"|(?:NullPointer|IllegalArgument|IllegalState|ClassCast|Runtime|\w{0,9}IndexOutOfBounds)Exception$"
)
_BUILT_IN_TYPES = frozenset(["NoneType", "int", "str", "float", "list", "dict", "tuple", "bool", "bytes", "function"])

_FAILED_TEST = re.compile(
    r"--- FAIL: (\w{1,200})|FAILED (\S{1,200}::[\w:]{1,200})|(?:FAIL|ERROR): (\w{1,200} \([\w.]{1,200}\))"
    r"|test (\S{1,200}) \.\.\. FAILED| {0,4}● (.{1,200} › .{1,200})|(\w{1,200}\([\w.]{1,200}\)) .{0,60}<<< FAILURE"
)

_SHELL = re.compile(
    r"(?:/\w{1,9}){0,3}/?(?:bash|zsh|sh|dash|\(eval\)):(?: -c:| eval:)?(?: ?(?:line )?\d{1,7}:)? "
    r"|[\w./-]{1,120}: (?:line )?\d{1,7}: "  # in a script
)
_MISSING_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?(?P<name>[\w@][\w./-]{0,80})")
_MISSING_PROGRAM = re.compile(
    r"command not found: (?P<after>\S{1,80})|(?<!\S)(?P<before>[^\s:]{1,80}): command not found"
    r"|^(?P<alone>[^\s:]{1,80}): not found$"
)
_PROGRAM = re.compile(r"(?P<program>[\w./+-]{1,120}): (?=\S)")
_SEVERITY = re.compile(
    r"(?i:error|fatal)(?: response from daemon)?[:!] |CONFLICT \(|npm (?:ERR!|error) | ?ERR_\w| ?! \[rejected\]"
    r"|level=error |\w{1,20} ERROR |E: "
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:error|fatal|failed|cannot|can't|could not|couldn't|unable to|denied|refused|not found|no such|invalid"
    r"|unknown|unrecognized|unterminated|unexpected|unmatched|no matches|not a|is a directory|extra characters)\b"
)
_BAD_SHELL_SYNTAX = re.compile(r"syntax error|unexpected EOF|parse error|unmatched ['\"]")
_TIMED_OUT = re.compile(r"(?i)(?:command|execution|['\]]) timed out|was cancelled because it took")
# These only say that something else has failed.
_ECHO = re.compile(
    r"(?i)task failed|command failed|exit (?:code|status)|exited with|^make.{0,9}: \*\*\* \[|build fail|tests? failed"
    r"|failed to push some refs|could not apply|complete log of this run|^npm \S{1,9} (?:code|path|errno) "
)


class Error(NamedTuple):
    """One error in a step's output."""

    kind: Kind
    cause: str
    """Equal for errors of one cause, in whichever session."""
    message: str
    label: str = ""
    """What the message alone does not say: the linter's rule, or the program or tool that spoke."""


def errors_of(step: Step) -> list[Error]:
    """One for each cause. A call that a person declined, or that stallwatch turned away, has none."""
    if step.result.status in ("declined", "cancelled") or step.was_turned_away:
        return []
    if _has_stray_quote(step):
        return [Error("tool", "stray quote", 'A search found nothing, and its pattern ends in a stray quote (")')]
    runs_a_program = step.executes and not step.action.parts.isdisjoint(("run", "test", "install"))
    if not (step.result.failure or runs_a_program):
        return []
    lines = _lines(step.output)
    errors: list[Error] = []
    is_a_crash = bool(lines) and lines[0].lstrip().startswith(("Traceback (", 'File "'))
    if step.action.in_shell or runs_a_program or is_a_crash:
        errors += _diagnostics(lines)
        if step.result.failure:
            errors += [*_exceptions(lines, step.result.status == "error"), *_missing_programs(lines)]
            errors = errors or list(_failed_tests(lines))
    if step.result.failure and not errors:
        errors += _complaint(step, lines) if step.action.in_shell else _refusal(step, lines)
    by_cause = {error.cause: error for error in reversed(errors) if error.cause}
    return list(reversed(by_cause.values()))[:MOST_ERRORS]


def _has_stray_quote(step: Step) -> bool:
    """No error is shown, and the agent goes on to believe that there is nothing to find."""
    pattern = step.action.pattern or step.action.subject
    is_empty_search = step.operation == "search" and step.result.empty and not step.action.in_shell
    return is_empty_search and pattern.endswith('"') and pattern.count('"') % 2 == 1


def _lines(output: str) -> list[str]:
    lines = []
    for line in _COLOUR.sub("", output).splitlines():
        label = _TASK_LABEL.match(line)
        bare = line[label.end() if label else 0 :][:LINE_KEPT].rstrip()
        if bare:
            lines.append(bare)
    return lines


def _quoted(message: str) -> str:
    return excerpt(message, MESSAGE_KEPT)


def _diagnostics(lines: Sequence[str]) -> list[Error]:
    errors = []
    counted_rules = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if found := _DIAGNOSTIC.match(line):
            if not _NO_ERROR.match(found["message"]):
                errors.append(_diagnostic(found["message"]))
        elif found := _ESLINT.match(line):
            errors.append(_finding(found["rule"], found["message"]))
        elif _POINTER.match(following) and (found := _POINTED_AT.match(line)):
            code = found["code"]
            errors.append(_coded(code, found["message"]) if code else _diagnostic(found["message"]))
        elif found := _RULE_COUNT.match(line):
            counted_rules.append(found["rule"])
    shown = {error.label.partition(" ")[0] for error in errors} | {_OF_THE_COMPILER}
    return errors + [_finding(rule, "") for rule in counted_rules if rule not in shown]


def _diagnostic(message: str) -> Error:
    message = message.removesuffix(f" ({_OF_THE_COMPILER})")
    if after := _RULE_AFTER.search(message):
        message = message[: after.start()].rstrip()
        part = _PART_OF_RULE.match(message)  # some linters are collections of rules
        if part:
            return _finding(f"{after['rule']} {part['part']}", message[part.end() :])
        return _finding(after["rule"], message)
    if before := _CODE_BEFORE.match(message):
        is_of_a_compiler = before["rule"].startswith(("TS", "CS"))
        return (_coded if is_of_a_compiler else _finding)(before["rule"], message[before.end() :])
    return Error("compile", kind_of_diagnostic(message), _quoted(message))


def _finding(rule: str, message: str) -> Error:
    return Error("lint", f"rule {rule}", _quoted(message), rule)


def _coded(code: str, message: str) -> Error:
    return Error("compile", f"code {code}", _quoted(message), code)


def _exceptions(lines: Sequence[str], is_flagged: bool) -> Iterator[Error]:
    frame: re.Match[str] | None = None
    for before, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith((" ", "\t", 'File "')):
            frame = _FRAME.match(line) or frame
            continue
        found = _EXCEPTION.match(line)
        is_handled = following.startswith("During handling of the above")
        if found and not is_handled:
            ends_traceback = frame is not None and before.startswith(" ")
            # A script may print an exception that it has caught and expects. It then has no stack.
            has_stack = found["mark"] or following.lstrip().startswith(("at ", "goroutine ", "panic", "[signal"))
            is_named = _NAMED_AS_EXCEPTION.search(found["type"]) or found["mark"]
            is_fatal = (is_flagged and not following) or found["type"] == "ModuleNotFoundError"
            if ends_traceback or (is_named and (has_stack or is_fatal)):
                yield _exception(found["type"], found["message"], frame)
        frame = None


def _exception(name: str, message: str, frame: re.Match[str] | None) -> Error:
    whole = _quoted(f"{name}: {first_sentence(message)}")
    if missing := _missing(message):
        return missing
    if name in ("IndentationError", "TabError", "SyntaxError"):
        place = "in an inline script" if frame and frame["file"] in _INLINE else ""
        kind = kind_of_diagnostic(message) if name == "SyntaxError" else ""
        return Error("compile", f"{name} {kind} {place}", whole, place)
    if name.startswith(_ASSERTIONS):
        return Error("exception", "", whole)  # a check has failed, as checks should
    cause = f"{name} {cause_in(message, keeps_files=True)}"
    if _OF_ANY_PROGRAM.match(name) and _BUILT_IN_TYPES.issuperset(names_in(message)):
        if frame is None or frame["function"] in (None, "<module>"):
            return Error("exception", "", whole)
        place = _quoted(f"in {frame['function']} of {frame['file'].rpartition('/')[2]}")
        return Error("exception", f"{cause} {place}", whole, place)
    return Error("exception", cause, whole)


def _missing(message: str) -> Error | None:
    """Python, Node and each shell have several ways of saying these."""
    if found := _MISSING_MODULE.search(message):
        name = found["name"].rstrip(".")
        words = "No module named" if found[0].startswith("No") else "Cannot find module"
        return Error("missing", f"module {name}", f"{words} '{name}'")
    if found := _MISSING_PROGRAM.search(message):
        name = _quoted(found["after"] or found["before"] or found["alone"])
        return Error("missing", f"program {name}", f"{name}: command not found")
    return None


def _missing_programs(lines: Sequence[str]) -> Iterator[Error]:
    for line in lines:
        if (shell := _SHELL.match(line)) and (missing := _missing(line[shell.end() :])):
            yield missing


def _failed_tests(lines: Sequence[str]) -> Iterator[Error]:
    for line in lines:
        if found := _FAILED_TEST.match(line):
            name = _quoted(next(filter(None, found.groups())))
            yield Error("test", f"test {name}", f"The test {name} fails")


def _complaint(step: Step, lines: Sequence[str]) -> list[Error]:
    """The first line in which the shell or a program says why it gave up."""
    command = main_command(step.action)
    ran = {"python", *(words[0] for words in step.action.commands)}
    if command and _TIMED_OUT.search(step.output[-LINE_KEPT:] + "\n" + step.output[:LINE_KEPT]):
        return [_said_by(command.name, "The command timed out")]
    # Tests print errors of all kinds on their way, also when they pass.
    is_talkative = "test" in step.action.parts and len(lines) > FEW_LINES
    for line in lines:
        shell = _SHELL.match(line)
        message = line[shell.end() :] if shell else line
        prefix = _PROGRAM.match(message)
        speaker = program_name(prefix["program"]) if prefix else ""
        if speaker in ran and (missing := _missing(message)):
            return [missing]
        if shell and _BAD_SHELL_SYNTAX.search(message):
            return [_said_by("the shell", message, "syntax " + kind_of_diagnostic(message))]
        if _ECHO.search(line) or speaker == "ls":  # `ls` is how one asks whether a file is there
            continue
        if prefix and (shell or speaker in ran) and _COMPLAINT.search(message):
            return [_said_by(speaker, message[prefix.end() :])]
        if shell:
            return [_said_by("the shell", message)]
        if _SEVERITY.match(line) and step.result.status != "ok" and not is_talkative:
            return [_missing(line) or _said_by(_program_behind(step), line)]
    if step.result.status == "blocked":
        return _refusal(step, lines)
    return []


def _program_behind(step: Step) -> str:
    """The one that is likeliest to have printed a line which does not name it."""
    command = main_command(step.action)
    return command.program if command else ""


def _said_by(speaker: str, message: str, cause: str = "") -> Error:
    if "no such file or directory" in message.lower():
        cause = "no such file"
    speaker = _quoted(speaker)
    return Error("command", f"{speaker}: {cause or cause_in(message)}", _quoted(first_sentence(message)), speaker)


def _refusal(step: Step, lines: Sequence[str]) -> list[Error]:
    """A tool says why in its first sentence, and goes on to quote the attempt."""
    if not lines:
        return []
    message = lines[0]
    if message.endswith(":") and (len(plain_words(message)) < FEWEST_WORDS or "following" in message):
        message = " ".join(lines[:2])
    label = _quoted(step.tool) if len(plain_words(message)) < FEWEST_WORDS else ""
    given = {path.rpartition("/")[2] for path in step.targets}
    cause = cause_in(" ".join(word for word in message.split() if word not in given))  # a path may be a plain word
    return [Error("tool", cause and f"{label} {cause}", _quoted(first_sentence(message)), label)]
