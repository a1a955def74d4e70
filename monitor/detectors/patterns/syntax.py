"""Reads a pattern's text into a tree, by recursive descent. The parser has a method for each of these rules.

pattern = choice ["within" number]
choice  = chain {"|" chain}
chain   = repeat {[","] repeat}
repeat  = "^" | "$" | term ["*" | "+" | "?" | count]
term    = ["!"] (name | "(" choice ")") {":" quality}
"""

import difflib
import re
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, NoReturn

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.steps.atoms import KINDS

DEEPEST = 20  # groups within groups


class Symbol(NamedTuple):
    """An atom without its step. There are few, so a term of a pattern is simply the set of those that it matches."""

    kind: str
    failed: bool
    repeated: bool


_EVERYTHING = frozenset(Symbol(*values) for values in product(KINDS, (False, True), (False, True)))
_NAMES: dict[str, tuple[str, ...]] = {kind: (kind,) for kind in KINDS} | {
    "look": ("list", "search", "read"),
    "write": ("edit", "create", "delete", "revert"),
    "any": KINDS,
}
_QUALITIES = {
    "failed": frozenset(symbol for symbol in _EVERYTHING if symbol.failed),
    "ok": frozenset(symbol for symbol in _EVERYTHING if not symbol.failed),
    "repeated": frozenset(symbol for symbol in _EVERYTHING if symbol.repeated),
}
_TOKEN = re.compile(r"\w+|\{[^{}]*\}|\S")
_COUNT = re.compile(r"\{\s*+([0-9]{1,6})?\s*+(,)?\s*+([0-9]{1,6})?\s*+\}")
_SHORT_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


@dataclass(frozen=True)
class Chain:
    """It matches its parts one after another."""

    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Alternatives:
    """It matches any one of its options."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    """It matches its part several times in a row."""

    part: "Node"
    least: int
    most: int | None
    """None if there is no limit."""


Anchor = Literal["^", "$"]
Node = frozenset[Symbol] | Anchor | Chain | Alternatives | Repeat


def parse(text: str) -> tuple[Node, int | None]:
    """The tree, and the step by which a match must be complete."""
    parser = _Parser(text)
    return parser.choice(depth=0), parser.ending()


class _Token(NamedTuple):
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [_Token(found[0].lower(), found.start()) for found in _TOKEN.finditer(text)]
        self._tokens.append(_Token("", len(text)))  # the end
        self._at = 0

    def choice(self, depth: int) -> Node:
        options = [self._chain(depth)]
        while self._takes("|"):
            options.append(self._chain(depth))
        sets = [option for option in options if isinstance(option, frozenset)]
        if len(sets) == len(options):
            return frozenset().union(*sets)
        return Alternatives(tuple(options)) if len(options) > 1 else options[0]

    def ending(self) -> int | None:
        within = None
        if self._takes("within"):
            if not re.fullmatch(r"[1-9][0-9]{0,8}", self._next):
                self._fail("`within` needs a number of steps")
            within = int(self._next)
            self._at += 1
        if self._next:
            self._fail("this `)` closes nothing" if self._next == ")" else "`within N` must come last")
        return within

    @property
    def _next(self) -> str:
        return self._tokens[self._at].text

    def _takes(self, token: str) -> bool:
        """Moves past the next token if it is this one."""
        if self._next != token:
            return False
        self._at += 1
        return True

    def _chain(self, depth: int) -> Node:
        parts = [self._repeat(depth)]
        while self._next not in ("", "|", ")", "within"):
            self._takes(",")
            parts.append(self._repeat(depth))
        return Chain(tuple(parts)) if len(parts) > 1 else parts[0]

    def _repeat(self, depth: int) -> Node:
        if self._takes("^"):
            return "^"
        if self._takes("$"):
            return "$"
        part = self._term(depth)
        if self._next not in _SHORT_COUNTS and not self._next.startswith("{"):
            return part
        least, most = _SHORT_COUNTS.get(self._next) or self._count()
        self._at += 1
        return Repeat(part, least, most)

    def _count(self) -> tuple[int, int | None]:
        count = _COUNT.fullmatch(self._next)
        match count.groups() if count else None:
            case str(exactly), None, None:
                least = most = int(exactly)
            case str(first), ",", None:
                return int(first), None
            case first, ",", str(last):
                least = int(first or 0)
                most = int(last)
            case _:
                self._fail("a count is written {3}, {3,}, {,3} or {3,5}")
        if most < max(least, 1):
            self._fail("the most must be 1 or more, and no less than the least")
        return least, most

    def _term(self, depth: int) -> Node:
        start = self._at
        is_negated = self._takes("!")
        term = self._group(depth) if self._next == "(" else self._name()
        while self._takes(":"):
            if self._next not in _QUALITIES:
                self._fail(f"after `:` comes one of {', '.join(_QUALITIES)}")
            term = self._single(term, start) & _QUALITIES[self._next]
            self._at += 1
        if is_negated:
            term = _EVERYTHING - self._single(term, start)
        if not term:
            self._fail("no step can match this", start)
        return term

    def _single(self, term: Node, start: int) -> frozenset[Symbol]:
        if not isinstance(term, frozenset):
            self._fail("`!` and `:` apply to one step, as in !test or !(test|run)", start)
        return term

    def _group(self, depth: int) -> Node:
        start = self._at
        self._at += 1
        if depth == DEEPEST:
            self._fail(f"groups may be {DEEPEST} deep at most", start)
        inner = self.choice(depth + 1)
        if not self._takes(")"):
            self._fail("this `(` is not closed", start)
        return inner

    def _name(self) -> frozenset[Symbol]:
        name = "any" if self._next == "." else self._next
        if name not in _NAMES:
            self._fail(_why_no_kind(name))
        self._at += 1
        return frozenset(symbol for symbol in _EVERYTHING if symbol.kind in _NAMES[name])

    def _fail(self, cause: str, token: int | None = None) -> NoReturn:
        place = self._tokens[self._at if token is None else token].start
        raise UserError(f"The pattern is wrong at character {place + 1}: {cause}.")


def _why_no_kind(token: str) -> str:
    if not token:
        return "a step is expected"
    if not token[0].isalnum() or token == "within":
        return f"a step is expected, not `{token[:20]}`"
    name = token[:40]
    near = difflib.get_close_matches(name, _NAMES, n=1)
    hint = f"the nearest is `{near[0]}`" if near else f"the kinds are {', '.join(_NAMES)}"
    return f"`{name}` is no kind of step; {hint}"
