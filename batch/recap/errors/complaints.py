"""The lines in which the shell, a program or a tool says why it gives up."""

import re
from collections.abc import Iterator, Sequence

from stallwatch.batch.recap.commands import INTERPRETERS, main_command
from stallwatch.batch.recap.errors.error import TO_LOOK, Error, no_such_path, no_such_program, not_installed, quoted
from stallwatch.batch.recap.messages import cause_in, first_sentence, plain_words
from stallwatch.monitor.operations.catalogue import program_name
from stallwatch.monitor.steps import Step

ENDS = 400  # characters at each end of an output, where a harness says that it has cut a command short
FEW_LINES = 12
FEWEST_WORDS = 4  # with which a tool's message is understood without the tool's name
SHELL = "the shell"

_FROM_THE_SHELL = re.compile(
    r"(?:/\w{1,9}){0,3}/?(?:bash|zsh|sh|dash|\(eval\)):(?: -c:| eval:)?(?: ?(?:line )?\d{1,7}:)? "
    r"|[\w./-]{0,120}[./][\w-]{1,60}: (?:line )?\d{1,7}: "  # in a script
)
_PROGRAM = re.compile(r"(?P<program>[\w./+-]{1,120}): (?=\S)")
_OF_A_TOOLCHAIN = re.compile(r"(?:error|fatal): |CONFLICT \(|npm (?:ERR!|error) | ?ERR_\w| ?! \[rejected\]|E: ")
_OF_ANY_SCRIPT = re.compile(r"(?i:error|fatal)(?: response from daemon)?[:!] |level=error |\w{1,20} ERROR ")
_COMPLAINT = re.compile(
    r"(?i)\b(?:error|fatal|failed|cannot|can't|could not|couldn't|unable to|denied|refused|not found|no such|invalid"
    r"|unknown|unrecognized|unterminated|unexpected|unmatched|no matches|not a|is a directory|extra characters"
    r"|malformed|bad substitution)\b"
)
_NO_SUCH_PATH = re.compile(
    r"(?i)no such file or directory(?!, \w{0,9}spawn)|can't cd to"
    r"|^(?:error:? )?(?:the )?(?:file|path|directory)\b.{0,300}(?:does not exist|not found)"
)
_BAD_SYNTAX = re.compile(r"syntax error|unexpected EOF|parse error|unmatched ['\"]")
_STRAY_OPERATOR = re.compile(r"near (?:unexpected token )?`(?:&&|\|\|?|;)'")
_TIMED_OUT = re.compile(r"(?i)(?:command|execution|['\]]) timed out|was cancelled because it took")
# These only say that something else has failed.
_ECHO = re.compile(
    r"(?i)task failed|command failed|exit (?:code|status)|exited with|build fail|tests? failed|failed to push some refs"
    r"|could not (?:apply|compile)|aborting due to|complete log of this run|^npm \S{1,9} (?:code|path|errno) "
    r"|: patch does not apply|^make.{0,9}: \*\*\* \["
)
_MIND_NO_ABSENCE = ("rm", "rmdir")  # they wanted it gone
_READING_PROGRAMS = ("ls", "cat", "nl", "head", "tail", "sed", "awk", "grep", "egrep", "rg", "find", "wc", "diff")
_BEGINS_AS_PROSE = re.compile(r"(?:[A-Z]{4,20}:?\n|[A-Z][a-z']{1,20},? [a-z]{1,20}[ ,'])")
_PATCH_ENVELOPE = "*** Begin Patch"
_REFUSES_THE_FORMAT = re.compile(r"(?i)patch: command not found|unrecognized input|no valid patches|only garbage")
_PASSED_ON = re.compile(r"/python[\d.]{0,5}: (?P<message>No module named \S{1,80})$")  # by a script, from its child
_ABSENT = "No such file or directory"
_USAGE = re.compile(r"(?i)usage: ")


def complaints(step: Step, lines: Sequence[str], is_explained: bool) -> Iterator[Error]:
    """Of a script. `is_explained`: errors of another shape have been found, which a last line may only sum up."""
    command = main_command(step.action)
    if command and step.result.failure and _TIMED_OUT.search(f"{step.output[:ENDS]}\n{step.output[-ENDS:]}"):
        yield _said_by(command.name, "The command timed out")
    if mistake := _taken_for_a_command(step, lines) or _patch_without_its_tool(step, lines):
        yield mistake
        return
    programs = {"python", *(words[0] for words in step.action.commands)}
    # Tests print errors of all kinds on their way, also when they pass.
    is_talkative = "test" in step.action.parts and len(lines) > FEW_LINES
    takes_unsigned = not is_talkative and not (is_explained and "vcs" not in step.action.parts)
    has_spoken: set[str] = set()  # what follows a program's first complaint is its detail
    for line in lines:
        error = _signed(step, line, programs)
        if error is None and takes_unsigned:
            error = _unsigned(step, line)
        if error and (error.kind != "command" or error.label not in has_spoken):
            has_spoken.add(error.label)
            yield error


def absent_paths(step: Step) -> list[Error]:
    """Of a script that only looks, and whose failure a pipe or `|| true` has hidden."""
    if _ABSENT not in step.output:
        return []
    programs = {words[0] for words in step.action.commands}
    errors = []
    for line in step.output.splitlines():
        speaker, _, said = line.partition(": ")
        if _ABSENT in line and speaker in programs and (error := _absent_for(speaker, said)):
            errors.append(error)
    return errors


def _taken_for_a_command(step: Step, lines: Sequence[str]) -> Error | None:
    """The agent's words have reached the shell. What it complains of then depends on their apostrophes."""
    if not _BEGINS_AS_PROSE.match(step.action.subject):
        return None
    for line in lines:
        if shell := _FROM_THE_SHELL.match(line):
            message = line[shell.end() :]
            wording = "syntax" if _BAD_SYNTAX.search(message) else "program"
            return Error("command", "prose", quoted(message), "in prose that was sent to the shell", wording)
    return None


def _patch_without_its_tool(step: Step, lines: Sequence[str]) -> Error | None:
    """Some models write patches in a format of their own, whichever program they give them to."""
    if _PATCH_ENVELOPE not in step.action.subject:
        return None
    for line in lines:
        if found := _REFUSES_THE_FORMAT.search(line):
            message = quoted(_FROM_THE_SHELL.sub("", line))
            return Error("command", "patch format", message, f"in a patch that has `{_PATCH_ENVELOPE}`", found[0])
    return None


def _signed(step: Step, line: str, programs: set[str]) -> Error | None:
    """A line that begins with the name of the shell, or of a program that was run."""
    if passed_on := _PASSED_ON.search(line):
        return not_installed(passed_on["message"])
    shell = _FROM_THE_SHELL.match(line)
    message = line[shell.end() :] if shell else line
    prefix = _PROGRAM.match(message)
    speaker = program_name(prefix["program"]) if prefix else ""
    if not (shell or speaker in programs):
        return None
    if missing := not_installed(message):
        return missing
    if shell and _BAD_SYNTAX.search(message):
        return _bad_syntax(message)
    said = message[prefix.end() :] if prefix else message
    if _NO_SUCH_PATH.search(said):
        return _absent_for_the_shell(step, message, programs) if shell else _absent_for(speaker, said)
    if _COMPLAINT.search(said) and not _ECHO.search(line) and not said.startswith("`"):
        return _said_by(speaker or SHELL, said)
    return None


def _absent_for_the_shell(step: Step, message: str, programs: set[str]) -> Error | None:
    path, _, words = message.partition(": ")
    if path == "cd":
        return no_such_path(message, path)
    if any(write.path.endswith(path.lstrip("./")) for write in step.action.writes):
        return no_such_path(message, SHELL, purpose="to write in")
    if program_name(path) in programs:
        return no_such_program(path, words)
    return None


def _absent_for(speaker: str, said: str) -> Error | None:
    if speaker in _MIND_NO_ABSENCE:
        return None
    if speaker in _READING_PROGRAMS:
        return no_such_path(said, speaker, speaker, TO_LOOK)
    return no_such_path(said, speaker, speaker, "to run" if speaker in INTERPRETERS else f"for {speaker}")


def _bad_syntax(message: str) -> Error:
    """Which token the shell stumbles over depends on what follows the quote that is wrong."""
    cause = "stray operator" if _STRAY_OPERATOR.search(message) else "quoting"
    return Error("command", f"shell syntax: {cause}", quoted(message), SHELL, " ".join(plain_words(message)[:3]))


def _unsigned(step: Step, line: str) -> Error | None:
    """A line that only calls itself an error. Which program of the script has printed it is a guess."""
    is_believed = _OF_A_TOOLCHAIN.match(line) or (_OF_ANY_SCRIPT.match(line) and step.result.status != "ok")
    if not is_believed or _ECHO.search(line) or (step.result.status is None and not step.result.failure):
        return None
    command = main_command(step.action)
    guess = quoted(command.program) if command else ""
    return not_installed(line) or Error("command", cause_in(line), quoted(first_sentence(line)), guess)


def _said_by(speaker: str, message: str) -> Error:
    return Error("command", f"{quoted(speaker)}: {cause_in(message)}", quoted(first_sentence(message)), quoted(speaker))


def refusal(step: Step, lines: Sequence[str]) -> list[Error]:
    """A tool says why in its first sentence, and goes on to quote the attempt."""
    if not lines:
        return []
    begins_with_usage = len(lines) > 1 and _USAGE.match(lines[0]) and _COMPLAINT.search(lines[1])
    message = lines[1] if begins_with_usage else lines[0]
    if message.endswith(":") and (len(plain_words(message)) < FEWEST_WORDS or "following" in message):
        message = " ".join(lines[:2])
    given = {path.rpartition("/")[2] for path in step.targets}
    cause = cause_in(" ".join(word for word in message.split() if word not in given))  # a path may be a plain word
    if _NO_SUCH_PATH.search(message):
        is_new_file = any(write.kind == "create" for write in step.action.writes)
        return [no_such_path(message, cause, purpose="to write in" if is_new_file else TO_LOOK)]
    label = quoted(step.tool) if len(plain_words(message)) < FEWEST_WORDS else ""
    return [Error("tool", cause and f"{label} {cause}", quoted(first_sentence(message)), label)]
