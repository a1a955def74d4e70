"""Splits shell text into simple commands, in one pass. Control flow is flattened: every branch counts, once.

This is not tree-sitter-bash because that takes quadratic time to recover from some broken input.
"""

import re
from dataclasses import dataclass, field

DEEPEST = 20
LONGEST_VALUE = 256  # of a variable that is filled in; `a=$a$a` would otherwise double it again and again

_OPERATOR = re.compile(
    r"""(?:[ \t\r]|\\\r?\n)*+(?:\#[^\n]*+)?
        (?:(?P<redirect>(?:\d|&)?(?:<<<|<<-?|>>|>[&|]|<[&>]|[<>](?!\()))|(?P<separator>&&|\|[|&]?|;;?|[&\n()]))?""",
    re.VERBOSE,
)
_PLAIN_WORDS = re.compile(r"""(?:[^\s'"\\$`|&;<>()\#]++[ ]++)++""")
_PIECE = re.compile(
    r"""(?P<plain>[^ \t\r\n'"\\$`|&;<>()]++)|'(?P<single>[^']*+)'|\\(?P<escaped>.?)|\$'(?P<ansi>(?:[^'\\]|\\.)*+)'""",
    re.DOTALL,
)
_QUOTED_PIECE = re.compile(r"""(?P<plain>(?:[^"\\$`]|\\[^"\\$`\n])++)|\\(?P<escaped>.)""", re.DOTALL)
_EXPANSION = re.compile(r"\$\(\([^()]*+\)\)|(?P<opening>[$<>]\()|\$\{(?P<braced>[^{}\n]*+)\}|\$(?P<name>\w*)|`[^`]*+`")
_CONDITION = re.compile(r"\[\[ .{0,500}? \]\]")  # in which brackets, arrows and && mean something else
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_KEYWORDS = frozenset(["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!"])


@dataclass(slots=True)
class ShellCommand:
    depth: int
    """How many subshells it is in."""
    words: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    """The assignments before its name."""
    text: str | None = None
    """Its here-document or here-string."""
    source: str | None = None
    """The file after `<`."""
    sink: str | None = None
    """The file that takes its standard output."""
    appends: bool = False
    then: str = ";"
    """What joins it to the next: `;`, `&&`, `||`, `|` or `&`."""


class BrokenSyntax(Exception):
    pass


def parse(script: str) -> tuple[list[ShellCommand], bool]:
    """The commands, and whether that is all. Like a shell, it gives up at the line where a quote is left open.

    >>> [command.words for command in parse("f='a b.py'; cat \\"$f\\" 2>&1 | wc -l  # count")[0]]
    [[], ['cat', 'a b.py'], ['wc', '-l']]
    """
    parser = _Parser(script)
    try:
        parser.sequence(0)
    except BrokenSyntax:
        return parser.commands[: parser.on_whole_lines], False
    return parser.commands, True


def unescape(text: str) -> str:
    """The common backslash escapes of `$'…'`, `echo -e` and `printf`."""
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[0]), text)


def is_assignment(word: str) -> bool:
    return "=" in word and _ASSIGNMENT.match(word) is not None


class _Parser:
    def __init__(self, script: str) -> None:
        self.commands: list[ShellCommand] = []
        self.on_whole_lines = 0
        self._script = script
        self._at = 0
        self._values: dict[str, str] = {}
        self._awaiting_text: list[tuple[ShellCommand, str, bool]] = []

    def sequence(self, depth: int) -> None:
        """Reads to the end of the script or, in a subshell, past its closing bracket."""
        if depth > DEEPEST:
            raise BrokenSyntax
        command = ShellCommand(depth)
        cases = 0
        while True:
            token = self._operator()
            separator = token["separator"]
            if token["redirect"]:
                self._redirect(command, token["redirect"])
            elif separator == "(":
                self._brackets(command)
            elif separator or self._at == len(self._script):
                cases += command.words[:1] == ["case"]
                if separator == ")" and cases:  # it ends a pattern
                    command = ShellCommand(depth)
                    continue
                self._finish(command, separator)
                command = ShellCommand(depth)
                if separator == "\n":
                    self._here_documents()
                    if not depth:
                        self.on_whole_lines = len(self.commands)
                elif separator in (")", None):
                    if (separator == ")") != (depth > 0):
                        raise BrokenSyntax
                    return
            elif command.words and (run := _PLAIN_WORDS.match(self._script, self._at)):
                command.words += run[0].split()
                self._at = run.end()
            elif not command.words and (condition := _CONDITION.match(self._script, self._at)):
                command.words += ["[", condition[0]]
                self._at = condition.end()
            else:
                word = self._word(depth)
                if command.words or not (word in _KEYWORDS or is_assignment(word)):
                    command.words.append(word)
                elif word not in _KEYWORDS:
                    command.variables.append(word)
                elif word == "esac":
                    cases = 0

    def _operator(self) -> re.Match[str]:
        token = _OPERATOR.match(self._script, self._at)
        assert token  # every part of the pattern is optional
        self._at = token.end()
        return token

    def _brackets(self, command: ShellCommand) -> None:
        before = len(self.commands)
        is_arithmetic = self._script.startswith("(", self._at)
        self.sequence(command.depth + 1)
        if len(self.commands) == before:  # name() defines a function
            command.words.clear()
        elif command.words and command.words[0] not in ("for", "time"):
            raise BrokenSyntax
        elif command.words or command.variables or (is_arithmetic and self._script.endswith("))", 0, self._at)):
            del self.commands[before:]  # an expression or an array

    def _finish(self, command: ShellCommand, separator: str | None) -> None:
        if not (command.words or command.variables or command.sink):
            if separator == "&" and self.commands:
                self.commands[-1].then = "&"
            return
        command.then = "|" if separator == "|&" else separator if separator in ("&&", "||", "|", "&") else ";"
        self.commands.append(command)
        if command.words[:1] in ([], ["export"]):
            for assignment in command.variables + command.words[1:]:
                name, _, value = assignment.partition("=")
                self._values[name] = value if len(value) <= LONGEST_VALUE else f"${name}"

    def _redirect(self, command: ShellCommand, redirect: str) -> None:
        token = self._operator()
        if token.lastgroup or self._at == len(self._script):
            raise BrokenSyntax
        word = self._word(command.depth)
        arrow = redirect.lstrip("1&")
        if arrow in ("<<", "<<-"):
            self._awaiting_text.append((command, word, arrow == "<<-"))
        elif arrow == "<<<":
            command.text = word + "\n"
        elif arrow == "<":
            command.source = word
        elif arrow in (">", ">>", ">|"):
            command.sink, command.appends = word, arrow == ">>"

    def _here_documents(self) -> None:
        for command, mark, indented in self._awaiting_text:
            lines = []
            while self._at < len(self._script):
                end = self._script.find("\n", self._at) + 1 or len(self._script)
                line, self._at = self._script[self._at : end], end
                line = line.lstrip("\t") if indented else line
                if line.rstrip("\r\n") == mark:
                    break
                lines.append(line.removesuffix("\n") + "\n")
            command.text = "".join(lines)
        self._awaiting_text.clear()

    def _word(self, depth: int) -> str:
        pieces = []
        quoted = False
        while True:
            if piece := (_QUOTED_PIECE if quoted else _PIECE).match(self._script, self._at):
                self._at = piece.end()
                text = piece[piece.lastgroup or 0]
                if piece[0] != "\\\n":
                    pieces.append(unescape(text) if piece.lastgroup == "ansi" else text)
                continue
            following = self._script[self._at : self._at + 1]
            if following == '"':
                self._at += 1
                quoted = not quoted
            elif expansion := _EXPANSION.match(self._script, self._at):
                self._at = expansion.end()
                pieces.append(self._substitution(depth) if expansion["opening"] else self._value(expansion))
            elif quoted or following in ("'", "`"):
                raise BrokenSyntax
            else:
                return "".join(pieces)

    def _value(self, expansion: re.Match[str]) -> str:
        return self._values.get(expansion["name"] or expansion["braced"] or "$", expansion[0])

    def _substitution(self, depth: int) -> str:
        start, before = self._at - len("$("), len(self.commands)
        self.sequence(depth + 1)
        match self.commands[before:]:
            case [ShellCommand(words=["cat"], text=str(text), sink=None)]:
                self.commands.pop()
                return text.rstrip("\n")
        # Only the outermost keeps its text, or `sh -c "$(sh -c "$(…)")"` would be read again at every level.
        return "$(…)" if depth else self._script[start : self._at]
