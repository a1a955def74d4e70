"""The commands of a script, each in the few words by which a person would name it."""

import re
import shlex
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from stallwatch.monitor.operations import Action, Operation, interpret
from stallwatch.monitor.operations.catalogue import is_test_script, program_name
from stallwatch.monitor.operations.shell import ShellCommand, parse

MOST_COMMANDS = 20  # of one script, the last
MOST_WORDS = 40  # of one command
INTERPRETERS = frozenset(["python", "node", "ruby", "php", "bash", "sh", "zsh"])
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,30}")
_SUBCOMMANDS_FOLLOW = frozenset(["run", "exec", "mod", "pr", "issue", "compose", "pip"])
_TAKE_NO_SUBCOMMAND = frozenset(["pytest", "grep", "rg", "sed", "cat", "ls", "find", "echo"])


@dataclass(frozen=True)
class Command:
    """One command of a script."""

    name: str
    """The program with its subcommand, module or script, as the agent wrote them: `python -m pytest`, `go test`."""
    program: str
    """Without its folder. For `python -m`, the module."""
    arguments: tuple[str, ...]
    """The words after its name."""
    operation: Operation
    executes: bool
    mutates: bool


def commands_of(action: Action) -> tuple[Command, ...]:
    """Without those that do nothing, and those that only filter another's output."""
    return _commands_in(action.subject) if action.in_shell else ()


def main_command(action: Action) -> Command | None:
    """The last that runs a program, or else the last."""
    commands = commands_of(action)
    running = [command for command in commands if command.executes] or commands
    return running[-1] if running else None


@lru_cache(maxsize=8)  # several questions are asked of each step
def _commands_in(script: str) -> tuple[Command, ...]:
    parsed, _ = parse(script)
    commands = []
    is_filter = False
    for one in parsed[-MOST_COMMANDS:]:
        if one.words and one.words[0] != "cd" and not is_filter:
            commands.append(_command(one))
        is_filter = one.then == "|"
    return tuple(command for command in commands if command.operation != "noop")


def _command(parsed: ShellCommand) -> Command:
    words = parsed.words[:MOST_WORDS]
    if words[0] == "timeout" and len(words) > 2:
        words = words[2:]
    program = program_name(words[0])
    length = 1 + _words_of_the_name(program, words[1:])
    action = interpret("bash", {"command": shlex.join(words)})
    name = " ".join([*parsed.variables, *words[:length]])
    if words[1:2] == ["-m"] and program == "python" and len(words) > 2:
        program = words[2]
    return Command(name, program, tuple(words[length:]), action.operation, action.executes, action.mutates)


def _words_of_the_name(program: str, arguments: list[str]) -> int:
    if program in INTERPRETERS:
        return 2 if arguments[:1] == ["-m"] else 1
    if program in _TAKE_NO_SUBCOMMAND or is_test_script(program):
        return 0
    subcommands = list(takewhile(_SUBCOMMAND.fullmatch, arguments[:2]))
    return len(subcommands) if subcommands and subcommands[0] in _SUBCOMMANDS_FOLLOW else len(subcommands[:1])
