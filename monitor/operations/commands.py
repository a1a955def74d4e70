"""What a shell script does: its wrappers, directories, pipes and redirections."""

import re
from itertools import dropwhile

from stallwatch.monitor.operations.action import Action, Effects, Read
from stallwatch.monitor.operations.catalogue import program_name
from stallwatch.monitor.operations.editing import save
from stallwatch.monitor.operations.invocation import Invocation, Stream, split_options
from stallwatch.monitor.operations.programs import run_program
from stallwatch.monitor.operations.shell import ShellCommand, is_assignment, parse
from stallwatch.monitor.text import digest

MOST_WRAPPERS = 4
# Programs that run another, and their options that take a value.
_WRAPPERS = {
    tuple(wrapper.split()): valued.split()
    for wrappers, valued in {
        "sudo": "u g",
        "env": "u",
        "time, nohup, setsid, exec, xvfb-run, bunx, bundle exec, npm exec, pnpm exec, pnpm dlx, yarn dlx": "",
        "python -m, poetry run, pipenv run, pdm run, pipx run, mise exec": "",
        "timeout, gtimeout": "s k",
        "nice, watch": "n",
        "stdbuf": "i o e",
        "xargs": "I n P d L",
        "npx": "p",
        "uv run, uvx": "p python with from extra group project directory package",
        "conda run, mamba run, micromamba run": "n p name prefix",
        "coverage run": "source rcfile include omit",
    }.items()
    for wrapper in wrappers.split(", ")
}
_SHELLS = ("bash", "sh", "zsh", "dash")
_PREAMBLE = re.compile(r"""(?:\s*+(?:\#[^\n]*+\n|cd\ (?:[^\s;&|'"]++|"[^"]*+"|'[^']*+')\ *+(?:&&|;|\n)))*+""")


def interpret_command(script: str, effects: Effects) -> Action:
    shell = _Shell(effects)
    subject = shell.run(script, 0)
    preamble = _PREAMBLE.match(subject)
    subject = subject[preamble.end() if preamble else 0 :].strip() or subject.strip()
    return effects.action(subject, shell.mark, in_shell=True)


class _Shell:
    def __init__(self, effects: Effects) -> None:
        self.mark = ""
        """A digest of the commands so far and their directories, without layout, comments and timeouts."""
        self._effects = effects
        self._last_directory = effects.directory

    def run(self, script: str, nesting: int) -> str:
        """Returns the script, or the inner one if it only hands that to a shell."""
        effects = self._effects
        commands, complete = parse(script)
        outer_directories = [effects.directory]  # where to return after this shell and each open subshell
        stream = Stream()
        inner = None
        for command in commands:
            while len(outer_directories) > command.depth + 1:
                effects.directory = outer_directories.pop()
            outer_directories += [effects.directory] * (command.depth + 1 - len(outer_directories))
            if command.text is not None or command.source:
                stream = Stream(command.text, (Read(command.source, 1),) if command.source else ())
            wrappers, words = _unwrapped(command.words)
            inner = self._inner_script(words, stream) if nesting < MOST_WRAPPERS else None
            if inner:
                inner, stream = self.run(inner, nesting + 1), Stream()
            elif words and words[0] in ("cd", "pushd", "popd"):
                self._change_directory(words, is_last=command is commands[-1])
            else:
                given = (command.text or command.source or "", command.then)
                self._note(effects.directory, *command.variables, *wrappers, *words, *given)
                stream = self._program(words, stream)
            stream = self._output(command, stream)
        if not complete:
            effects.does("run", executes=True)
            self._note(script)
        effects.directory = outer_directories[0]
        return inner if inner and len(commands) == 1 else script

    def _note(self, *parts: str) -> None:
        self.mark = digest(self.mark, *parts)

    def _inner_script(self, words: list[str], stdin: Stream) -> str | None:
        if not words or program_name(words[0]) not in _SHELLS:
            return None
        options, operands = split_options(words[1:], ("o",), leading=True)
        if not operands:
            return stdin.text
        return operands[0] if "c" in options else self._effects.take_text(operands[0])

    def _change_directory(self, words: list[str], is_last: bool) -> None:
        effects, before = self._effects, self._effects.directory
        if words[-1] in ("-", "popd"):
            effects.directory = self._last_directory
        else:
            effects.enter(words[-1] if words[1:] else "~")
        self._last_directory = before
        if is_last:  # otherwise the next command notes where it runs
            self._note(effects.directory)

    def _program(self, words: list[str], stdin: Stream) -> Stream:
        if not words:
            return Stream()
        name = program_name(words[0])
        self._effects.commands.append((name, *words[1:]))
        return run_program(Invocation(name, words[1:], stdin, self._effects, self.mark))

    def _output(self, command: ShellCommand, stream: Stream) -> Stream:
        """Sends it to a file or the screen, or returns it for the next command."""
        self._effects.mutates |= command.then == "&"
        if command.sink:
            save(stream, command.sink, command.appends, self.mark, self._effects)
            self._note(">>" if command.appends else ">", command.sink)
        elif command.then == "|":
            return stream
        else:
            for read in stream.reads:
                self._effects.read(read)
        return Stream()


def _unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The words of the wrappers, but for a timeout, and those of the program that they run."""
    wrappers: list[str] = []
    for _ in range(MOST_WRAPPERS):
        if len(words) < 2:
            break
        name = program_name(words[0])
        wrapper = (name, words[1]) if (name, words[1]) in _WRAPPERS else (name,)
        if wrapper not in _WRAPPERS:
            break
        rest = split_options(words[len(wrapper) :], _WRAPPERS[wrapper], leading=True)[1]
        is_timeout = name.endswith("timeout")
        rest = list(dropwhile(is_assignment, rest[1:] if is_timeout else rest))
        if not rest:
            break
        wrappers += [] if is_timeout else words[: -len(rest)]
        words = rest
    return wrappers, words
